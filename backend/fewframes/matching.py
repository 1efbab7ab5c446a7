"""Pairing two sets of boxes one to one."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from fewframes.boxes import UNKNOWN_CLASS, Boxes, Floats, Integers, pairwise_iou


def best_pairs(similarity: Floats, least: float) -> tuple[Integers, Integers]:
    """Rows and columns of the pairs with the highest total similarity, none of them below `least`."""
    rows, columns = linear_sum_assignment(np.where(similarity >= least, similarity, 0), maximize=True)
    good = similarity[rows, columns] >= least
    return rows[good], columns[good]


def same_class_iou(first: Boxes, second: Boxes) -> Floats:
    return np.asarray(pairwise_iou(first.xyxy, second.xyxy) * (first.class_ids[:, None] == second.class_ids))


def without_ignored(found: Boxes, labels: Boxes) -> tuple[Boxes, Boxes]:
    """Drop the labels that have no class, and the found boxes that lie on them and on no real object."""
    ignored = labels.class_ids == UNKNOWN_CLASS
    overlap = pairwise_iou(found.xyxy, labels.xyxy) >= 0.5
    return found[overlap[:, ~ignored].any(axis=1) | ~overlap[:, ignored].any(axis=1)], labels[~ignored]


def f1_score(found: Sequence[Boxes], labels: Sequence[Boxes]) -> float:
    """Over several frames, at IoU 0.5. Nothing found where there is nothing is perfect."""
    hits = total = 0
    for pair in zip(found, labels, strict=True):
        boxes, truth = without_ignored(*pair)
        hits += len(best_pairs(same_class_iou(boxes, truth), 0.5)[0])
        total += len(boxes) + len(truth)
    return 2 * hits / total if total else 1.0
