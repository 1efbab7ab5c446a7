"""How boxes overlap, for all the frames of a video at once: on one frame, calling NumPy costs more than the work."""

from collections.abc import Mapping, Sequence

import numpy as np

from fewframes.boxes import CONFIDENT, SAME_OBJECT_IOU, Boxes, Floats, Integers, iou
from fewframes.ragged import batches, spread


def overlapping(
    first: Floats, second: Floats, starts: Integers, stops: Integers, least: float
) -> tuple[Integers, Integers, Floats]:
    """The rows and the IoU of the pairs above `least`. Each of `first` meets `second` from its start to its stop."""
    first, second = np.ascontiguousarray(first.T), np.ascontiguousarray(second.T)
    found = [(starts[:0], starts[:0], first[0, :0])]
    for batch in batches(stops - starts):
        rows, others = spread(starts[batch], stops[batch])
        rows = rows + batch.start
        overlap = iou(first.take(rows, axis=1).T, second.take(others, axis=1).T)
        close = np.flatnonzero(overlap > least)
        found.append((rows[close], others[close], overlap[close]))
    rows, others, overlap = map(np.concatenate, zip(*found, strict=True))
    return rows, others, overlap


def overlapping_earlier(xyxy: Floats, frames: Integers, least: float) -> tuple[Integers, Integers, Floats]:
    """As `overlapping`, for each box and those before it on its frame. `frames` ascend."""
    return overlapping(xyxy, xyxy, np.searchsorted(frames, frames), np.arange(len(frames)), least)


def objects_on(
    frames: Sequence[int], detections: Sequence[Boxes], labels: Mapping[int, Boxes], least_confidence: float
) -> tuple[Integers, Boxes]:
    """The person's boxes, or else the `distinct` detections, with the frame of each. `detections` go with `frames`."""
    parts = [labels.get(frame, found) for frame, found in zip(frames, detections, strict=True)]
    boxes, counts = Boxes.concatenate(parts), [len(part) for part in parts]
    on, is_human = np.repeat(frames, counts), np.repeat([frame in labels for frame in frames], counts)
    confidence = boxes.confidence
    rows = np.flatnonzero(np.where(is_human, confidence >= CONFIDENT, confidence >= least_confidence))
    rows = rows[np.lexsort((-confidence[rows], on[rows]))]
    doubles = overlapping_earlier(boxes.xyxy[rows], on[rows], SAME_OBJECT_IOU)[0]
    duplicate_rows: Integers = rows[doubles]
    is_predicted = ~is_human[duplicate_rows]
    removed_indices: Integers = doubles[is_predicted]
    rows = np.delete(rows, removed_indices)
    return on[rows], boxes[rows]


def covered_areas(xyxy: Floats, groups: Integers, count: int) -> Floats:
    """The area that the boxes of each group cover: exact, from the strips between their left and right edges."""
    areas, order = np.zeros(count), np.argsort(groups, kind="stable")
    bounds = np.searchsorted(groups[order], np.arange(count + 1))
    for batch in batches(np.diff(bounds)):
        rows = order[bounds[batch.start] : bounds[batch.stop]]
        rows = rows[np.argsort(xyxy[rows, 1])]
        (left, top, right, bottom), owners = xyxy[rows].T.astype(float), np.tile(groups[rows] - batch.start, 2)
        xs = np.append(left, right)
        by_x = np.argsort(xs)
        by_x = by_x[np.argsort(owners[by_x], kind="stable")]
        places = np.empty_like(by_x)
        places[by_x] = np.arange(len(xs))
        boxes, strips = spread(*places.reshape(2, -1))
        downwards = np.argsort(strips, kind="stable")
        boxes, strips = boxes[downwards], strips[downwards]
        # Complex numbers are ordered by their real part first, so the lowest edge so far starts anew in each strip.
        lowest = np.maximum.accumulate(np.append(-1, strips + 1j * bottom[boxes]))[:-1]
        covered_to = np.where(lowest.real == strips, lowest.imag, -np.inf)
        heights = np.maximum(bottom[boxes] - np.maximum(top[boxes], covered_to), 0)
        areas[batch] = np.bincount(owners[boxes], heights * np.diff(xs[by_x])[strips], batch.stop - batch.start)
    return areas
