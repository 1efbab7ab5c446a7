"""How things move around a key frame, apart from the camera."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from fewframes.boxes import Floats, Picture

_SIZE = (128, 96)
_SPEEDS = np.geomspace(0.02, 1.28, 7)
"""In picture widths a second."""
_DIRECTIONS = 8
_GRID = (3, 3)
MOTION_SIZE = len(_SPEEDS) + _DIRECTIONS + _GRID[0] * _GRID[1] + 3


def motion_of(pictures: Sequence[Picture], times: Floats) -> Floats:
    """How much of the picture moves at each speed, in each direction and in each part, and how the camera moves."""
    grays = [cv2.resize(cv2.cvtColor(p, cv2.COLOR_RGB2GRAY), _SIZE, interpolation=cv2.INTER_AREA) for p in pictures]
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(1)
    rows = [
        _describe(flow.calc(before, after, None) / _SIZE[0] / seconds)  # type: ignore[call-overload]
        for (before, after), seconds in zip(pairwise(grays), np.diff(times), strict=True)
        if seconds > 0
    ]
    # Roots, so that a small figure that moves is not lost beside the shots where everything does.
    return np.asarray(np.sqrt(np.mean(rows, axis=0)) if rows else np.zeros(MOTION_SIZE))


def _describe(flow: Floats) -> Floats:
    camera = np.median(flow, axis=(0, 1))
    own = flow - camera
    speed = np.hypot(own[..., 0], own[..., 1])
    is_moving = speed > _SPEEDS[0]
    turns = np.rint(np.arctan2(own[..., 1], own[..., 0]) / (2 * np.pi) * _DIRECTIONS).astype(int) % _DIRECTIONS
    return np.concatenate(
        [
            (speed[..., None] > _SPEEDS).mean(axis=(0, 1)),
            np.bincount(turns[is_moving], minlength=_DIRECTIONS) / speed.size,
            cv2.resize(is_moving.astype(np.float32), _GRID, interpolation=cv2.INTER_AREA).ravel(),
            np.minimum(1, [*np.abs(camera), speed.mean()]),
        ]
    )
