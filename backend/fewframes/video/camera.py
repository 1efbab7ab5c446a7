"""How far the whole picture shifts from one frame to the next."""

import cv2
import numpy as np

from fewframes.boxes import Floats, Picture

_GRID, _SAMPLES = (12, 9), (96, 72)
_LEAST_POINTS = 20
"""Of the grid, with enough texture to follow. Fewer might all lie on a moving object."""
_STILL_PIXELS = 0.05


def camera_shift(before: Picture, after: Picture) -> Floats:
    """x and y as fractions of the picture, between two small gray pictures. Zero where it cannot be told."""
    if _is_plainly_still(before, after):
        return np.zeros(2)
    size = np.array(before.shape[::-1])
    points = ((np.indices(_GRID).reshape(2, -1).T + 0.5) / _GRID * size).astype(np.float32)
    moved, is_found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(13, 13), maxLevel=2, minEigThreshold=1e-3
    )
    shifts = (moved - points)[is_found.ravel() == 1]
    if len(shifts) < _LEAST_POINTS:
        return np.zeros(2)
    shift = np.median(shifts, axis=0)
    return np.asarray(shift / size * (np.hypot(*shift) > _STILL_PIXELS))


def _is_plainly_still(before: Picture, after: Picture) -> bool:
    """A shift changes each part of a picture by about the shift times its slope. That is far cheaper than flow."""
    pairs = ((before, after), (before[1:], before[:-1]), (before[:, 1:], before[:, :-1]))
    samples = (cv2.resize(cv2.absdiff(*pair), _SAMPLES, interpolation=cv2.INTER_NEAREST) for pair in pairs)
    change, down, across = (cv2.resize(s.astype(np.float32), _GRID, interpolation=cv2.INTER_AREA) for s in samples)
    slope = np.minimum(down, across)
    is_textured = slope > 1
    still_parts = np.count_nonzero(is_textured & (change < 1.5 * _STILL_PIXELS * slope))
    return bool(still_parts >= _LEAST_POINTS and 2 * still_parts > np.count_nonzero(is_textured))
