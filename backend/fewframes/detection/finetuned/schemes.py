"""How much a round trains, on which frames, and how fast."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fewframes.detection.batches import batched
from fewframes.detection.detector import LabelledFrame
from fewframes.detection.health import LEAST_F1

_FIRST_STEPS, _LATER_STEPS = 300, 150
_BATCH = 4
_RATE = 2e-4
_WARM_UP = 0.1

_PAPER_EPOCHS = 10
_PAPER_NEW_FRAMES = 10
_PAPER_RATE = 1e-3

Frames = Sequence[LabelledFrame]


@dataclass(frozen=True, eq=False)
class Step:
    frames: Frames
    rate: float


@dataclass(frozen=True, eq=False)
class Plan:
    """flips: whether pictures are mirrored at random. least_f1: what the result must reach on its training frames."""

    steps: Sequence[Step]
    flips: bool
    least_f1: float


class Scheme(Protocol):
    def __call__(
        self, new: Frames, earlier: Frames, is_first: bool, effort: float, random: np.random.Generator
    ) -> Plan: ...


def thorough(new: Frames, earlier: Frames, is_first: bool, effort: float, random: np.random.Generator) -> Plan:
    """New frames make up at least half of what is seen."""
    frames, count = [*new, *earlier], round((_FIRST_STEPS if is_first else _LATER_STEPS) * effort)
    chances = np.ones(len(frames))
    chances[: len(new)] = max(1, len(earlier) / max(len(new), 1))
    steps = []
    for number, batch in enumerate(random.choice(len(frames), (count, _BATCH), p=chances / chances.sum())):
        share = min((number + 1) / count / _WARM_UP, (1 + math.cos(math.pi * number / count)) / 2)
        steps.append(Step([frames[index] for index in batch], _RATE * share))
    return Plan(steps, flips=True, least_f1=LEAST_F1)


def as_in_paper(new: Frames, earlier: Frames, is_first: bool, effort: float, random: np.random.Generator) -> Plan:
    """So few steps find little at first. Such a model is kept all the same, or later rounds could not build on it."""
    if not new:
        new, earlier = _sample(earlier, _PAPER_NEW_FRAMES, random), []
    steps = [
        Step([*batch, *_sample(earlier, len(batch), random)], _PAPER_RATE)
        for _ in range(math.ceil(_PAPER_EPOCHS * effort))
        for batch in batched(_sample(new, len(new), random), _PAPER_NEW_FRAMES)
    ]
    return Plan(steps, flips=False, least_f1=0)


def _sample(frames: Frames, most: int, random: np.random.Generator) -> Frames:
    return [frames[index] for index in random.permutation(len(frames))[:most].tolist()]
