"""The stretches of a video that get a key frame each, and the shots that they are ranked in."""

import math
from itertools import pairwise

import numpy as np

from fewframes.boxes import Floats, Integers

SHORTEST_SHOT_S = 2.0


def subshot_edges(cuts: Integers, times: Floats, longest_s: float) -> Integers:
    """The first frame of each subshot, and then the frame count. `times` has each frame's start, and then the end.

    One picture cannot stand for a long take, so that is divided evenly.
    """
    edges = [0]
    for start, stop in pairwise([0, *cuts.tolist(), len(times) - 1]):
        parts = max(1, math.ceil((times[stop] - times[start]) / longest_s - 1e-6))
        edges += [*np.searchsorted(times, np.linspace(times[start], times[stop], parts + 1)[1:-1]), stop]
    return np.unique(edges)


def shot_numbers(durations: Floats) -> Integers:
    """For each subshot, the shot that it is part of. Only a video that is itself too short has a short one."""
    numbers, number, length = np.zeros(len(durations), np.int64), 0, 0.0
    for index, duration in enumerate(durations):
        numbers[index], length = number, length + duration
        if length >= SHORTEST_SHOT_S - 1e-6:
            number, length = number + 1, 0.0
    return np.minimum(numbers, max(number - 1, 0))
