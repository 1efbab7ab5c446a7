"""One object through time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from fewframes.boxes import Boxes, Floats, Integers, Mask


@dataclass(frozen=True, eq=False)
class Track:
    """A box on each of `frames`, which ascend. The object is hidden on the frames that they skip.

    xyxy: (n, 4) as in Boxes. confidence: (n,), 1 on human frames. attributes: per-region values, by name.
    """

    class_id: int
    frames: Integers
    xyxy: Floats
    confidence: Floats
    attributes: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        count = len(self.frames)
        if not count or self.xyxy.shape != (count, 4) or self.confidence.shape != (count,):
            raise ValueError(f"a track of {count} frames with boxes of shape {self.xyxy.shape}")
        if (np.diff(self.frames) <= 0).any():
            raise ValueError("the frames of a track must ascend")

    def boxes(self, class_count: int) -> Boxes:
        """A row for each of its frames."""
        return Boxes(self.xyxy, np.outer(self.confidence, np.arange(class_count) == self.class_id))

    def select_rows(self, mask: Mask) -> Track:
        return replace(self, frames=self.frames[mask], xyxy=self.xyxy[mask], confidence=self.confidence[mask])

    def runs(self) -> list[Integers]:
        """The rows of each stretch on which the object stays visible."""
        return np.split(np.arange(len(self.frames)), np.flatnonzero(np.diff(self.frames) > 1) + 1)


def interpolate(frames: Integers, known_frames: Integers, values: Floats) -> Floats:
    """Rows of `values` (n, k) at `frames`: linear between the known frames, and held beyond them."""
    return np.column_stack([np.interp(frames, known_frames, column) for column in values.T])


def boxes_on(tracks: Sequence[Track], frame: int, class_count: int) -> Boxes:
    spanning = (track for track in tracks if track.frames[0] <= frame <= track.frames[-1])
    return Boxes.concatenate([Boxes.empty(class_count), *(t.boxes(class_count)[t.frames == frame] for t in spanning)])


def boxes_by_frame(tracks: Sequence[Track], frame_count: int, class_count: int) -> list[Boxes]:
    parts = [track.boxes(class_count) for track in tracks]
    frames = np.concatenate([np.zeros(0, int), *(track.frames for track in tracks)])
    boxes = Boxes.concatenate([Boxes.empty(class_count), *parts])[np.argsort(frames, kind="stable")]
    return [boxes[start:stop] for start, stop in pairwise(np.searchsorted(np.sort(frames), np.arange(frame_count + 1)))]
