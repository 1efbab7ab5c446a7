"""What the detections and human frames of one part say: its tracks, and how doubtful each frame is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fewframes.arrays import read_arrays, write_arrays
from fewframes.boxes import Boxes, Floats, Integers, Mask
from fewframes.loop.detections import Detections
from fewframes.selection.scores import score_frames
from fewframes.tracks.appearance import untangle
from fewframes.tracks.corrections import correct_detections, correct_tracks
from fewframes.tracks.doubt import doubt_of
from fewframes.tracks.filling import fill_tracks
from fewframes.tracks.track import Track, boxes_by_frame
from fewframes.video.shots import Shots


@dataclass(frozen=True, eq=False)
class Findings:
    """Frames count from the start of the part. stamps: of the labels, and of all that they were worked out from.

    signals: (5, frames, columns), the fields of Scores and then of Doubt. columns: as in Candidates.
    track_*: a row for each box, track after track; track_ends are where each stops, track_classes what it is.
    """

    stamps: tuple[str, str]
    human_frames: Integers
    is_seen: Mask
    columns: Integers
    signals: Floats
    track_ends: Integers
    track_classes: Integers
    track_frames: Integers
    track_rows: Floats

    @classmethod
    def work_out(
        cls,
        stamps: tuple[str, str],
        found: Detections,
        labels: Mapping[int, Boxes],
        shots: Shots,
        rate: float,
        class_count: int,
        corrected_tracks: Sequence[Track] = (),
    ) -> Findings:
        nothing = Boxes.empty(class_count)
        detections, is_seen = [boxes or nothing for boxes in found.boxes], found.versions != ""
        corrected = correct_detections(detections, corrected_tracks)
        tracks = untangle(fill_tracks(corrected, labels, shots, rate), detections, found.colours, rate)
        tracks = correct_tracks(tracks, corrected_tracks, labels)
        doubt = doubt_of(boxes_by_frame(tracks, len(detections), class_count), corrected, labels, is_seen)
        scores = score_frames(found.boxes, labels, shots.pieces, class_count)
        track_classes = np.array([track.class_id for track in tracks], int)
        columns, signals = _narrowed(np.stack([*vars(scores).values(), *vars(doubt).values()]), track_classes)
        return cls(
            stamps=stamps,
            human_frames=np.array(sorted(labels), int),
            is_seen=is_seen,
            columns=columns,
            signals=signals,
            track_ends=np.cumsum([len(track.frames) for track in tracks], dtype=int),
            track_classes=track_classes,
            track_frames=np.concatenate([np.zeros(0, int), *(track.frames for track in tracks)]),
            track_rows=np.concatenate([np.zeros((0, 5)), *(np.column_stack([t.xyxy, t.confidence]) for t in tracks)]),
        )

    @classmethod
    def blank(cls, stamps: tuple[str, str], frame_count: int, class_count: int) -> Findings:
        """Of a part that neither the detector nor a person has seen."""
        nothing, none = Boxes.empty(class_count), np.zeros(0, int)
        doubt = doubt_of([nothing], [nothing], {}, np.zeros(1, bool))
        columns, row = _narrowed(np.stack([*np.full((3, 1, class_count), np.nan), *vars(doubt).values()]), none)
        signals = row.repeat(frame_count, axis=1)
        return cls(stamps, none, np.zeros(frame_count, bool), columns, signals, none, none, none, np.zeros((0, 5)))

    @classmethod
    def read(cls, path: Path) -> Findings | None:
        saved: dict[str, Any] | None = read_arrays(path)
        return cls(tuple(saved.pop("stamps").tolist()), **saved) if saved else None

    def write(self, path: Path) -> None:
        write_arrays(path, vars(self))

    def tracks(self, start: int = 0) -> list[Track]:
        """`start` is added to the frames."""
        spans = (slice(*ends) for ends in pairwise([0, *self.track_ends.tolist()]))
        return [
            Track(class_id, start + self.track_frames[span], self.track_rows[span, :4], self.track_rows[span, 4])
            for class_id, span in zip(self.track_classes.tolist(), spans, strict=True)
        ]

    def boxes_on(self, frame: int) -> Boxes:
        rows = np.flatnonzero(self.track_frames == frame)
        class_ids = self.track_classes[np.searchsorted(self.track_ends, rows, side="right")]
        is_class = class_ids[:, None] == np.arange(self.columns[-1])
        return Boxes(self.track_rows[rows, :4], self.track_rows[rows, 4:] * is_class)

    def errors_on(self, frame: int) -> float:
        return float(self.signals[3, frame].sum())


def _narrowed(signals: Floats, track_classes: Integers) -> tuple[Integers, Floats]:
    """The classes that do not occur share one column, or a long list of labels would fill the memory."""
    occurs = np.asarray((signals[:3] > 0).any(axis=(0, 1)))
    occurs[track_classes] = True
    rest = signals[..., ~occurs].sum(axis=2, keepdims=True)
    return np.append(np.flatnonzero(occurs), len(occurs)), np.concatenate([signals[..., occurs], rest], axis=2)
