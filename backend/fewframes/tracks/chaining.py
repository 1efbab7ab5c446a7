"""Chains of boxes that plainly follow each other, frame by frame. Doubtful joins are left to the linking."""

import numpy as np

from fewframes.boxes import CONFIDENT, Integers, pairwise_iou
from fewframes.matching import best_pairs
from fewframes.tracks.sightings import Sightings, centres, corners, sides

_LEAST_IOU = 0.45
_LEAD_OVER_RIVALS = 0.1


def chain(sightings: Sightings) -> list[Integers]:
    """The rows of each chain. Every row is in one."""
    bounds = np.searchsorted(sightings.frames, [*sightings.piece, sightings.piece.stop]).tolist()
    probabilities, centre = sightings.probabilities, centres(sightings.xyxy)
    # Small, quick objects overlap their next box only with a margin.
    grown, places = corners(centre, sides(sightings.xyxy) * 1.3), np.tile(centre, 2)
    strength, is_confident = np.sqrt(sightings.confidence), (sightings.confidence >= CONFIDENT).astype(float)
    owners, velocity = np.arange(len(grown)), np.zeros(grown.shape)
    for start, middle, stop in zip(bounds, bounds[1:], bounds[2:], strict=False):
        if not start < middle < stop:
            continue
        before, after = slice(start, middle), slice(middle, stop)
        overlap = pairwise_iou(grown[before] + velocity[before], grown[after])
        overlap *= probabilities[before].dot(probabilities[after].T) > 0
        # A confident box has the first claim on a chain, so that faint doubles beside it do not break it up.
        claims = overlap * (overlap >= _LEAST_IOU) * strength[before, None] * strength[after]
        rows, columns = best_pairs(claims, 1e-6)
        rivals = overlap * is_confident[before, None] * is_confident[after]
        rivals[rows, columns] = 0
        rival = np.maximum(rivals.max(axis=1)[rows], rivals.max(axis=0)[columns])
        clear = overlap[rows, columns] >= rival + _LEAD_OVER_RIVALS
        rows, columns = start + rows[clear], middle + columns[clear]
        owners[columns] = owners[rows]
        velocity[columns] = 0.7 * velocity.take(rows, 0) + 0.3 * (places.take(columns, 0) - places.take(rows, 0))
    order = np.argsort(owners, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(order) else []
