"""Making tracks say on the human frames exactly what the person did."""

from collections.abc import Mapping, Sequence

import numpy as np

from fewframes.boxes import SAME_OBJECT_IOU, UNKNOWN_CLASS, Boxes, Floats
from fewframes.matching import best_pairs, same_class_iou
from fewframes.tracks.track import Track, boxes_on

_MIN_REPLACEMENT_IOU = 0.1


def with_human_frames(tracks: Sequence[Track], labels: Mapping[int, Boxes]) -> list[Track]:
    """A person's box takes the place of the track's that it overlaps, or else is a track of one frame."""
    is_human = np.isin(np.arange(max((track.frames[-1] for track in tracks), default=0) + 1), list(labels))
    present: dict[int, list[tuple[int, Floats]]] = {frame: [] for frame in labels}
    for index, track in enumerate(tracks):
        for row in np.flatnonzero(is_human[track.frames]).tolist():
            present[int(track.frames[row])].append((index, track.xyxy[row]))
    placed: list[dict[int, Floats]] = [{} for _ in tracks]
    lone = []
    for frame, boxes in sorted(labels.items()):
        boxes, owners = _with_class(boxes), [index for index, _ in present[frame]]
        one_hot = np.equal.outer([tracks[index].class_id for index in owners], range(boxes.probabilities.shape[1]))
        shown = Boxes(np.reshape([xyxy for _, xyxy in present[frame]], (-1, 4)), one_hot.astype(float))
        pairs = dict(zip(*best_pairs(same_class_iou(boxes, shown), _MIN_REPLACEMENT_IOU), strict=True))
        for row, (xyxy, class_id) in enumerate(zip(boxes.xyxy, boxes.class_ids.tolist(), strict=True)):
            if row in pairs:
                placed[owners[pairs[row]]][frame] = xyxy
            else:
                lone.append(Track(class_id, np.array([frame]), xyxy[None], np.ones(1)))
    exact = []
    for track, human in zip(tracks, placed, strict=True):
        rows, xyxy, kept = np.searchsorted(track.frames, list(human)), track.xyxy.copy(), ~is_human[track.frames]
        xyxy[rows], kept[rows] = np.reshape(list(human.values()), (-1, 4)), True
        if kept.any():
            exact.append(Track(track.class_id, track.frames[kept], xyxy[kept], np.ones(kept.sum()), track.attributes))
    return exact + lone


def agrees(tracks: Sequence[Track], frame: int, boxes: Boxes) -> bool:
    """Whether the tracks show the objects of `boxes` on a frame, and no others."""
    boxes, shown = _with_class(boxes), boxes_on(tracks, frame, boxes.probabilities.shape[1])
    return len(boxes) == len(shown) == len(best_pairs(same_class_iou(boxes, shown), SAME_OBJECT_IOU)[0])


def _with_class(boxes: Boxes) -> Boxes:
    return boxes[boxes.class_ids != UNKNOWN_CLASS]
