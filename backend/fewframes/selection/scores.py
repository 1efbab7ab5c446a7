"""How doubtful each frame's boxes are, class by class: C, Δn and ΔH."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from fewframes.boxes import CONFIDENT, Boxes, Floats, Integers, Mask
from fewframes.overlaps import covered_areas, objects_on


@dataclass(frozen=True, eq=False)
class Scores:
    """Each is (frames, classes), from 0 to 1, and NaN on frames that the detector has not seen."""

    entropy: Floats
    count_change: Floats
    mask_change: Floats

    @property
    def localization(self) -> Floats:
        return np.maximum(self.count_change, self.mask_change)


def score_frames(
    detections: Sequence[Boxes | None], labels: Mapping[int, Boxes], pieces: Sequence[range], class_count: int
) -> Scores:
    """On the labelled ("guiding") frames, the human boxes stand in for the detections."""
    entropy, count_change, mask_change = np.full((3, len(detections), class_count), np.nan)
    seen = {f: boxes for f, found in enumerate(detections) if (boxes := labels.get(f, found)) is not None}
    if not seen:
        return Scores(entropy, count_change, mask_change)
    frames = np.array(list(seen))
    on, boxes = objects_on(list(seen), list(seen.values()), labels, CONFIDENT)
    # A cell is one class on one of the seen frames.
    cells, shape = np.searchsorted(frames, on) * class_count + boxes.class_ids, (len(frames), class_count)
    highest = np.zeros(shape)
    np.maximum.at(highest.reshape(-1), cells, _entropy(boxes))
    entropy[frames] = highest
    counts, is_guiding = np.bincount(cells, minlength=highest.size).reshape(shape), np.isin(frames, list(labels))
    for piece in pieces:
        rows = slice(*np.searchsorted(frames, (piece.start, piece.stop)))
        count_change[frames[rows]] = _count_change(frames[rows], counts[rows], is_guiding[rows])
    follows = (np.diff(frames, prepend=-2) == 1) & ~np.isin(frames, [piece.start for piece in pieces])
    change = (1 - _agreement(boxes.xyxy, cells, shape)) * follows[:, None]
    neighbours = follows.astype(int) + np.roll(follows, -1)
    mask_change[frames] = (change + np.roll(change, -1, axis=0)) / neighbours.clip(min=1)[:, None]
    return Scores(entropy, count_change, mask_change)


def _entropy(boxes: Boxes) -> Floats:
    """Of each box. "Not an object" is one of the outcomes, so that a single class has an entropy too."""
    outcomes = np.column_stack([boxes.probabilities, (1 - boxes.confidence).clip(min=0)])
    return np.asarray(entr(outcomes).sum(axis=1) / np.log(outcomes.shape[1]))


def _agreement(xyxy: Floats, cells: Integers, shape: tuple[int, int]) -> Floats:
    """The IoU of the area that each cell's boxes cover with that of the frame before. Two empty masks agree."""
    count, step = shape[0] * shape[1], shape[1]
    own = covered_areas(xyxy, cells, count)
    union = covered_areas(np.vstack([xyxy, xyxy]), np.append(cells, cells + step), count + step)[:count]
    shared = own + np.append(np.zeros(step), own[:-step]) - union
    return np.asarray(np.divide(shared, union, out=np.ones(count), where=union > 0).clip(0, 1).reshape(shape))


def _count_change(frames: Integers, counts: Integers, is_guiding: Mask) -> Floats:
    if not is_guiding.any():
        return np.zeros(counts.shape)
    expected = np.column_stack([np.interp(frames, frames[is_guiding], column[is_guiding]) for column in counts.T])
    return np.asarray(np.minimum(1, np.abs(counts - expected) / np.maximum(expected, 1)))
