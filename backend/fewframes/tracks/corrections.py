"""Human corrections of predicted tracks. Unlike a human frame, a correction labels one object and nothing else."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fewframes.boxes import SAME_OBJECT_IOU, UNKNOWN_CLASS, Boxes, Floats, Integers, Mask, intersection, iou
from fewframes.tracks.track import Track

BACKGROUND_CLASS = -2
"""The `class_id` of a correction whose boxes contain no object."""
TRAINING_FRAMES_PER_CORRECTION = 3
_UNCORRECTED = -3
_IGNORE_GRID_SIZE = 16


@dataclass(frozen=True, eq=False)
class Correction:
    """The class that a person assigned to the boxes of a predicted track.

    Attributes:
        track: The boxes. Its `class_id` is BACKGROUND_CLASS where the person removed them.
        context_xyxy: For each training frame, the (n, 4) boxes of the other tracks, which must not become background.
    """

    track: Track
    context_xyxy: Mapping[int, Floats]

    @classmethod
    def from_track(cls, track: Track, other_tracks: Sequence[Track]) -> Correction:
        """Build a correction that trains on the middle frame of each of a few equal sections of `track`."""
        fractions = (np.arange(TRAINING_FRAMES_PER_CORRECTION) + 0.5) / TRAINING_FRAMES_PER_CORRECTION
        context_xyxy = {}
        for frame in track.frames[(fractions * len(track.frames)).astype(int)].tolist():
            spanning = (other for other in other_tracks if other.frames[0] <= frame <= other.frames[-1])
            boxes = [other.xyxy[other.frames == frame] for other in spanning]
            context_xyxy[frame] = np.concatenate([np.zeros((0, 4)), *boxes])
        return cls(track, context_xyxy)

    @cached_property
    def checksum(self) -> str:
        content = np.column_stack([self.track.frames, np.rint(self.track.xyxy * 10_000)]).astype(np.int64)
        return f"{self.track.class_id}:{hashlib.sha256(content.tobytes()).hexdigest()[:16]}"


def slice_corrections(corrections: Iterable[Correction], frames: range) -> list[Track]:
    """Return the corrected boxes within `frames`, with frame indices relative to `frames.start`."""
    tracks = []
    for correction in corrections:
        track = correction.track
        if (is_inside := (track.frames >= frames.start) & (track.frames < frames.stop)).any():
            tracks.append(replace(track.select_rows(is_inside), frames=track.frames[is_inside] - frames.start))
    return tracks


def correct_boxes(boxes: Boxes, frame: int, corrected_tracks: Sequence[Track]) -> Boxes:
    """Remove or reclassify the boxes that a correction overlaps. The last of `corrected_tracks` has priority."""
    class_ids = _match_corrections(np.full(len(boxes), frame), boxes.xyxy, corrected_tracks)
    return _assign_classes(boxes, class_ids)


def correct_detections(detections: Sequence[Boxes], corrected_tracks: Sequence[Track]) -> Sequence[Boxes]:
    """Apply `correct_boxes` to the detections of every frame."""
    if not corrected_tracks:
        return detections
    counts = [len(boxes) for boxes in detections]
    frames = np.repeat(np.arange(len(detections)), counts)
    class_ids = _match_corrections(frames, Boxes.concatenate(detections).xyxy, corrected_tracks)
    return list(map(_assign_classes, detections, np.split(class_ids, np.cumsum(counts)[:-1])))


def correct_tracks(
    tracks: Sequence[Track], corrected_tracks: Sequence[Track], human_frames: Collection[int]
) -> list[Track]:
    """Enforce corrections on interpolated boxes too, splitting a track by class. Human frames stay unchanged."""
    if not corrected_tracks:
        return list(tracks)
    result = []
    for track in tracks:
        class_ids = _match_corrections(track.frames, track.xyxy, corrected_tracks)
        class_ids[(class_ids == _UNCORRECTED) | np.isin(track.frames, list(human_frames))] = track.class_id
        for class_id in np.unique(class_ids[class_ids >= 0]).tolist():
            result.append(replace(track.select_rows(class_ids == class_id), class_id=class_id))
    return result


def build_partial_labels(corrections: Sequence[Correction], class_count: int) -> dict[int, Boxes]:
    """Build training labels in which everything but the corrected boxes is covered by boxes without a class."""
    if not corrections:
        return {}
    by_frame = defaultdict(list)
    for correction in corrections:
        for frame in correction.context_xyxy:
            by_frame[frame].append(correction)
    cells = _build_grid_cells()
    labels = {}
    for frame, on_frame in by_frame.items():
        xyxy = np.concatenate([one.track.xyxy[one.track.frames == frame] for one in on_frame])
        class_ids = _match_corrections(np.full(len(xyxy), frame), xyxy, [one.track for one in corrections])
        is_object = class_ids >= 0
        objects = Boxes.certain(xyxy[is_object], class_ids[is_object], class_count).distinct()
        context = np.concatenate([one.context_xyxy[frame] for one in on_frame])
        context = context[(iou(context[:, None], xyxy) < SAME_OBJECT_IOU).all(axis=1)]
        ignored = np.concatenate([np.unique(context, axis=0), cells[~intersection(cells[:, None], xyxy).any(axis=1)]])
        labels[frame] = Boxes.concatenate(
            [objects, Boxes.certain(ignored, [UNKNOWN_CLASS] * len(ignored), class_count)]
        )
    return labels


def find_overlapping_rows(frames: Integers, xyxy: Floats, track: Track) -> Mask:
    """Return which of the boxes `xyxy`, on the ascending `frames`, show the same object as `track`."""
    is_overlapping = np.zeros(len(frames), bool)
    rows = slice(*frames.searchsorted([track.frames[0], track.frames[-1] + 1]))
    if rows.start < rows.stop:
        track_rows = track.frames.searchsorted(frames[rows])
        is_visible = track.frames[track_rows] == frames[rows]
        is_overlapping[rows] = is_visible & (iou(xyxy[rows], track.xyxy[track_rows]) >= SAME_OBJECT_IOU)
    return is_overlapping


def _match_corrections(frames: Integers, xyxy: Floats, corrected_tracks: Sequence[Track]) -> Integers:
    class_ids = np.full(len(frames), _UNCORRECTED)
    for track in corrected_tracks:
        class_ids[find_overlapping_rows(frames, xyxy, track)] = track.class_id
    return class_ids


def _assign_classes(boxes: Boxes, class_ids: Integers) -> Boxes:
    if (class_ids == _UNCORRECTED).all():
        return boxes
    one_hot = class_ids[:, None] == np.arange(boxes.probabilities.shape[1])
    probabilities = np.where(class_ids[:, None] >= 0, one_hot * boxes.confidence[:, None], boxes.probabilities)
    return Boxes(boxes.xyxy, probabilities)[class_ids != BACKGROUND_CLASS]


def _build_grid_cells() -> Floats:
    """Return (cells, 4) small boxes that tile the image, as augmentation drops a box that a crop mostly cuts off."""
    top_left = np.indices((_IGNORE_GRID_SIZE, _IGNORE_GRID_SIZE)).reshape(2, -1).T
    return np.hstack([top_left, top_left + 1]) / _IGNORE_GRID_SIZE
