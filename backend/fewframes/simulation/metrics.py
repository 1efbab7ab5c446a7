"""How good boxes and tracks are, against the ground truth."""

from collections.abc import Sequence

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from scipy.optimize import linear_sum_assignment

from fewframes.boxes import UNKNOWN_CLASS, Boxes, Floats, iou
from fewframes.matching import without_ignored
from fewframes.mot import BoxFile
from fewframes.tracks.track import Track

_SCALE = 1000


def average_precision(found: Sequence[Boxes], truth: Sequence[Boxes]) -> float:
    """COCO's AP over IoU .50:.95, from 0 to 1. Boxes found on ignore boxes are dropped."""
    objects: list[dict[str, object]] = []
    results: list[dict[str, object]] = []
    for image, pair in enumerate(zip(found, truth, strict=True)):
        for boxes, rows in zip(without_ignored(*pair), (results, objects), strict=True):
            for xyxy, class_id, score in zip(boxes.xyxy, boxes.class_ids, boxes.confidence, strict=True):
                row = {"id": len(rows) + 1, "image_id": image, "category_id": int(class_id), "score": float(score)}
                rows.append({**row, "bbox": _coco_box(xyxy), "area": 1.0, "iscrowd": 0})
    if not objects or not results:
        return float(len(objects) == len(results))
    images = [{"id": image} for image in range(len(truth))]
    categories = [{"id": class_id} for class_id in range(truth[0].probabilities.shape[1])]
    reference = COCO({"images": images, "annotations": objects, "categories": categories})
    evaluation = COCOeval_faster(reference, reference.loadRes(results), "bbox", print_function=lambda *_: None)
    evaluation.run()
    return float(evaluation.stats[0])


def identity_f1(tracks: Sequence[Track], truth: BoxFile) -> float:
    """IDF1 at IoU 0.5, over all frames."""
    is_object = truth.class_ids != UNKNOWN_CLASS
    identities = np.unique(truth.identities, return_inverse=True)[1]
    shared, predicted = np.zeros((len(tracks), identities.max(initial=0) + 1)), 0
    for index, track in enumerate(tracks):
        rows = np.flatnonzero(np.isin(truth.frames, track.frames))
        hits = rows[
            iou(track.xyxy[np.searchsorted(track.frames, truth.frames[rows])], truth.xyxy[rows].clip(0, 1)) >= 0.5
        ]
        np.add.at(shared[index], identities[hits[is_object[hits]]], 1)
        predicted += len(track.frames) - len(np.setdiff1d(truth.frames[hits], truth.frames[hits[is_object[hits]]]))
    total = predicted + is_object.sum()
    return float(2 * shared[linear_sum_assignment(shared, maximize=True)].sum() / total) if total else 1.0


def _coco_box(xyxy: Floats) -> list[float]:
    return [_SCALE * float(value) for value in (*xyxy[:2], *(xyxy[2:] - xyxy[:2]))]
