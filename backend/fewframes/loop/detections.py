"""The detector's boxes on the frames of a project's videos, kept on disk part by part."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewframes.arrays import read_arrays, write_arrays
from fewframes.boxes import CONFIDENT, Boxes, Floats
from fewframes.files import replacing
from fewframes.loop.fencing import LeaseCheck, lock_directory
from fewframes.loop.parts import Part
from fewframes.memo import Memo
from fewframes.tracks.appearance import COLOUR_SIZE


@dataclass(eq=False)
class Detections:
    """A row for each frame of a part. boxes: None on frames never seen. colours: of those boxes.

    versions: of the detector that saw each, and seen_at when; "" and 0 if none has.
    """

    boxes: list[Boxes | None]
    colours: list[Floats]
    versions: NDArray[np.str_]
    seen_at: Floats

    @classmethod
    def unseen(cls, count: int) -> "Detections":
        no_colours = np.zeros((0, COLOUR_SIZE), np.float16)
        return cls([None] * count, [no_colours] * count, np.zeros(count, "U20"), np.zeros(count))

    def record(self, row: int, boxes: Boxes, colours: Floats, version: str, seen_at: float) -> None:
        self.boxes[row], self.colours[row], self.versions[row], self.seen_at[row] = boxes, colours, version, seen_at

    def stale_rows(self, version: str) -> list[int]:
        """Longest unseen first, so that an interrupted pass is taken up where it stopped."""
        stale = np.flatnonzero(self.versions != version)
        return [int(row) for row in stale[np.argsort(self.seen_at[stale], kind="stable")]]


@dataclass(frozen=True)
class Coverage:
    """Of a part. versions: how many frames each has seen. since: when the earliest of those was seen."""

    versions: Mapping[str, int] = field(default_factory=Counter)
    since: float = 0
    has_objects: bool = False


class DetectionStore:
    """Other workers write to it too. `saved_at` is as of when it was opened, or the part was last loaded or saved."""

    def __init__(self, findings_folder: Path, class_count: int, memo: Memo | None = None) -> None:
        self._folder, self._class_count, self._memo = findings_folder / "detections", class_count, memo or Memo()
        self._version_path = findings_folder / "detector_version"
        self._folder.mkdir(parents=True, exist_ok=True)
        files = [file for file in os.scandir(self._folder) if not file.name.startswith(".")]
        self._saved_at = {file.name: file.stat().st_mtime_ns for file in files}

    def saved_at(self, part: Part) -> int:
        return self._saved_at.get(part.file_name, 0)

    def coverage(self, part: Part) -> Coverage:
        made_from = (self._folder, self.saved_at(part))
        return self._memo.get(("coverage", part), made_from, partial(self._read_coverage, part))

    def load(self, part: Part) -> Detections:
        with suppress(FileNotFoundError):
            self._saved_at[part.file_name] = (self._folder / part.file_name).stat().st_mtime_ns
        saved = read_arrays(self._folder / part.file_name)
        if saved is None:
            return Detections.unseen(len(part.frames))
        joined, versions = Boxes(saved["xyxy"], saved["probabilities"]), saved["versions"]
        spans = [slice(*ends) for ends in pairwise(saved["bounds"].tolist())]
        boxes = [joined[span] if version else None for span, version in zip(spans, versions.tolist(), strict=True)]
        return Detections(boxes, [saved["colours"][span] for span in spans], versions, saved["seen_at"])

    def save(self, part: Part, detections: Detections) -> None:
        nothing, path = Boxes.empty(self._class_count), self._folder / part.file_name
        rows = [boxes or nothing for boxes in detections.boxes]
        joined = Boxes.concatenate(rows)
        boxes = {"bounds": np.cumsum([0, *map(len, rows)]), "xyxy": joined.xyxy, "probabilities": joined.probabilities}
        sights = {"versions": detections.versions, "seen_at": detections.seen_at}
        write_arrays(path, {**boxes, "colours": np.concatenate(detections.colours), **sights})
        self._saved_at[part.file_name] = path.stat().st_mtime_ns

    def set_current_version(self, version: str, check_lease: LeaseCheck) -> None:
        """Make `merge_rows` refuse the detections of every other detector version."""
        if self._read_current_version() != version:
            with lock_directory(self._folder.parent, check_lease), replacing(self._version_path) as path:
                path.write_text(version)

    def is_outdated(self, version: str) -> bool:
        return self._read_current_version() not in (None, version)

    def merge_rows(self, part: Part, detections: Detections, rows: Sequence[int], version: str) -> None:
        """Save `rows` of `detections` unless `version` is outdated. Rows that other workers have saved are kept."""
        if not self._folder.exists():  # The project was deleted, or its classes changed.
            return
        with lock_directory(self._folder.parent):
            if self.is_outdated(version):
                return
            merged = self.load(part)
            for row in rows:
                if (boxes := detections.boxes[row]) is not None:
                    merged.record(row, boxes, detections.colours[row], version, detections.seen_at[row])
            self.save(part, merged)

    def _read_current_version(self) -> str | None:
        with suppress(FileNotFoundError):
            return self._version_path.read_text(errors="replace")
        return None

    def _read_coverage(self, part: Part) -> Coverage:
        saved = read_arrays(self._folder / part.file_name)
        if saved is None or not (is_seen := saved["versions"] != "").any():
            return Coverage()
        has_objects = bool((saved["probabilities"].sum(axis=1) >= CONFIDENT).any())
        return Coverage(Counter(saved["versions"][is_seen].tolist()), saved["seen_at"][is_seen].min(), has_objects)
