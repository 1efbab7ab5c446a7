"""One object's box on every frame: exact on human frames, and between them a blend of two guesses.

One guess is the detector's boxes, smoothed and shifted by the person's corrections. The other is the straight line
between the human boxes. The detector is followed as far as it leaves that line by more than its own error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import solveh_banded

from fewframes.boxes import Floats, Integers
from fewframes.selection.weights import distance_to_nearest
from fewframes.tracks.sightings import Sightings, centres, corners, sides
from fewframes.tracks.track import interpolate

_SURE = 0.8
"""The confidence of a detection that has the usual error."""
_USUAL_ERROR = np.array([0.05, 0.03, 0.1, 0.1])
"""In each state, relative to the box's size."""
_OUTLIER = 0.1
_CENTRE_SMOOTHING_S, _SIZE_SMOOTHING_S = 0.1, 0.2
_CORRECTION_REACH_S = 1.0
_LINE_REACH_S = 3.0
"""Between human frames this far apart, the line is trusted half as much."""


@dataclass(frozen=True, eq=False)
class Course:
    """From the object's first sighting to its last. States are (frames, 4): centre x and y, log width and height.

    anchors: the rows of the human frames. seen: the detector's confidence, 0 in gaps.
    followed: the corrected detections. straight: the line between the anchors, and `followed` beyond them.
    """

    frames: Integers
    anchors: Integers
    seen: Floats
    followed: Floats
    straight: Floats

    @property
    def departure(self) -> Floats:
        return _relative(self.followed - self.straight, self.followed)


def follow(rows: Integers, sightings: Sightings) -> Course:
    times = sightings.frames[rows] - sightings.frames[rows[0]]
    steps = np.arange(times[-1] + 1)
    states = np.hstack([centres(sightings.xyxy[rows]), np.log(sides(sightings.xyxy[rows]))])
    observed, seen = interpolate(steps, times, states), np.zeros(len(steps))
    seen[times] = sightings.confidence[rows]
    weights = (seen / _SURE).clip(max=1) ** 3
    followed = _smooth(observed, weights, sightings.rate)
    errors = _relative(observed - followed, followed) / [1, 1, 2, 2]
    followed = straight = _smooth(observed, weights / (1 + np.square(errors / _OUTLIER).sum(axis=1)), sightings.rate)
    anchors = times[sightings.is_human[rows]]
    if len(anchors):
        human = observed[anchors]
        distance_s = distance_to_nearest(np.isin(steps, anchors))[:, None] / sightings.rate
        corrections = interpolate(steps, anchors, human - followed[anchors])
        followed = followed + corrections * np.exp(-distance_s / _CORRECTION_REACH_S)
        is_between = (anchors[0] <= steps) & (steps <= anchors[-1])
        straight = np.where(is_between[:, None], interpolate(steps, anchors, human), followed)
    return Course(steps + sightings.frames[rows[0]], anchors, seen, followed, straight)


def typical_departure(courses: Sequence[Course]) -> Floats:
    """The mean square of each state's departure from the line, in the shot's typical stretch between human frames."""
    squares = [
        np.square(departure[start:end]).mean(axis=0)
        for course, departure in ((course, course.departure) for course in courses)
        for start, end in pairwise(course.anchors)
        if end > start + 1
    ]
    return np.asarray(np.median(squares, axis=0)) if squares else np.zeros(4)


def settle(course: Course, typical: Floats, rate: float) -> Floats:
    """(frames, 4) corners in the scene."""
    departure, trust = course.departure, np.zeros(course.followed.shape)
    for start, end in pairwise(course.anchors):
        signal = np.sqrt(0.7 * np.square(departure[start:end]).mean(axis=0) + 0.3 * typical)
        noise = _USUAL_ERROR * np.sqrt(_SURE / max(float(course.seen[start:end].mean()), 0.2))
        noise /= 1 + (end - start) / rate / _LINE_REACH_S
        trust[start:end] = signal**1.3 / (signal**1.3 + noise**1.3)
    states = course.straight + trust * (course.followed - course.straight)
    return corners(states[:, :2], np.exp(states[:, 2:]))


def _relative(change: Floats, states: Floats) -> Floats:
    return np.hstack([change[:, :2] / np.exp(states[:, 2:]), change[:, 2:]])


def _smooth(states: Floats, weights: Floats, rate: float) -> Floats:
    """Whittaker's smoother: centres resist bending, and sizes resist change."""
    centre = _penalised(states[:, :2], weights, [1, -2, 1], (0.75 + _CENTRE_SMOOTHING_S * rate) ** 4)
    return np.hstack([centre, _penalised(states[:, 2:], weights, [1, -1], (_SIZE_SMOOTHING_S * rate) ** 2)])


def _penalised(values: Floats, weights: Floats, difference: Sequence[int], stiffness: float) -> Floats:
    count, order = len(values), len(difference) - 1
    if count <= order:
        return values
    weights = weights + 1e-4
    bands = np.zeros((order + 1, count))
    bands[0] = weights
    for first, left in enumerate(difference):
        for second in range(first, order + 1):
            bands[second - first, first : count - order + first] += stiffness * left * difference[second]
    return np.asarray(solveh_banded(bands, weights[:, None] * values, lower=True))
