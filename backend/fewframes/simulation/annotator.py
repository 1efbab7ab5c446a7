"""A simulated person who corrects a prefilled frame from the ground truth, and what that costs them."""

from dataclasses import dataclass

import numpy as np

from fewframes.boxes import UNKNOWN_CLASS, Boxes
from fewframes.matching import best_pairs, same_class_iou, without_ignored

FRAME_S, CHECK_S, ADJUST_S, DELETE_S, DRAW_S = 2.0, 1.8, 3.5, 1.0, 7.0
_GOOD_ENOUGH, _WORTH_ADJUSTING = 0.8, 0.3


@dataclass(frozen=True)
class Correction:
    """touched: boxes adjusted, deleted or drawn. real: how many of the `prefilled` have IoU ≥ 0.5 with an object."""

    boxes: Boxes
    seconds: float
    touched: int
    prefilled: int
    real: int


def correct(prefill: Boxes, truth: Boxes, accept_iou: float | None) -> Correction:
    """Answers are exact, unless a prefilled box reaches `accept_iou`: it then stays as it was predicted."""
    objects = truth[truth.class_ids != UNKNOWN_CLASS]
    overlap = same_class_iou(prefill, objects)
    rows, columns = best_pairs(overlap, _WORTH_ADJUSTING)
    accepted = overlap[rows, columns] >= (accept_iou or _GOOD_ENOUGH)
    adjusted, deleted, drawn = int((~accepted).sum()), len(prefill) - len(rows), len(objects) - len(rows)
    xyxy = objects.xyxy.copy()
    if accept_iou is not None:
        xyxy[columns[accepted]] = prefill.xyxy[rows[accepted]]
    counted, _ = without_ignored(prefill, truth)
    return Correction(
        boxes=Boxes.certain(xyxy, objects.class_ids, truth.probabilities.shape[1]),
        seconds=FRAME_S + CHECK_S * len(prefill) + ADJUST_S * adjusted + DELETE_S * deleted + DRAW_S * drawn,
        touched=adjusted + deleted + drawn,
        prefilled=len(counted),
        real=len(best_pairs(same_class_iou(counted, objects), 0.5)[0]),
    )


def with_slip(boxes: Boxes, random: np.random.Generator) -> Boxes:
    """One box is left out or, where there are several classes, as likely given a wrong one."""
    row, class_count, class_ids = random.integers(len(boxes)), boxes.probabilities.shape[1], boxes.class_ids
    if class_count == 1 or random.random() < 0.5:
        return boxes[np.arange(len(boxes)) != row]
    class_ids[row] = (class_ids[row] + random.integers(1, class_count)) % class_count
    return Boxes.certain(boxes.xyxy, class_ids, class_count)


def seconds_from_nothing(truth: Boxes) -> float:
    return FRAME_S + DRAW_S * int(np.sum(truth.class_ids != UNKNOWN_CLASS))
