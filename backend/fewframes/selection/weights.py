"""Weights that keep picks away from the frames that are labelled already. Each works on one piece."""

import numpy as np

from fewframes.boxes import Floats, Mask
from fewframes.settings import Spacing, Strategy


def weight_curve(guiding: Mask) -> Floats:
    """The paper's w: 0 on guiding frames and 1 midway between two. Beyond the outer ones it rises to 1 at the end."""
    zeros = np.flatnonzero(guiding)
    if not len(zeros):
        return np.ones(len(guiding))
    peaks = np.setdiff1d([0, *(zeros[:-1] + zeros[1:]) / 2, len(guiding) - 1], zeros)
    points = np.concatenate([zeros, peaks])
    order = points.argsort()
    frames = np.arange(len(guiding))
    sorted_points = points[order]
    point_values = (order >= len(zeros)).astype(float)
    return np.asarray(np.interp(frames, sorted_points, point_values))


def distance_to_nearest(taken: Mask) -> Floats:
    """In frames. With nothing taken it peaks in the middle at the piece's length, as one label there serves it all."""
    if not taken.any():
        return 2 * gap_depth(taken)
    frames = np.arange(len(taken))
    before = np.maximum.accumulate(np.where(taken, frames, -np.inf))
    after = np.minimum.accumulate(np.where(taken, frames, np.inf)[::-1])[::-1]
    backward_distances = frames - before
    forward_distances = after - frames
    return np.asarray(np.minimum(backward_distances, forward_distances))


def gap_depth(taken: Mask) -> Floats:
    """The distance to the nearest taken frame or cut. It is highest in the middle of the widest gap."""
    return distance_to_nearest(np.pad(taken, 1, constant_values=True))[1:-1]


def spacing_weights(labelled: Mask, taken: Mask, strategy: Strategy, spacing: Spacing) -> Floats:
    """What a frame's score is multiplied by. `taken` includes the labelled frames."""
    if strategy == "uniform":
        return gap_depth(taken)
    if strategy == "random" or spacing == "none":
        return np.ones(len(taken))
    return distance_to_nearest(taken) if spacing == "greedy" else weight_curve(labelled)
