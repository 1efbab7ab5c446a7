"""What a project's folder holds on one video, and keeping that up to date."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from fewframes.boxes import Boxes
from fewframes.digest import digest
from fewframes.loop.analysis import Analysis
from fewframes.loop.detections import DetectionStore
from fewframes.loop.findings import Findings
from fewframes.loop.parts import Part, parts_of
from fewframes.loop.platform import Footage
from fewframes.tracks.corrections import Correction, correct_detections, slice_corrections
from fewframes.tracks.filling import fill_tracks
from fewframes.tracks.track import boxes_by_frame

_LEARNED_BY_HEART_S = 0.1
"""This near to a frame that it was trained on, the detector repeats the answer, right or wrong."""


class Dossier:
    def __init__(self, folder: Path, footage: Footage, store: DetectionStore, class_count: int) -> None:
        self._folder, self.footage, self.store, self.class_count = folder, footage, store, class_count
        self.parts, self.is_scanned = parts_of(footage.video), footage.indexed.is_scanned
        self._findings: dict[Part, Findings | None] = {}
        self._analysis: Analysis | None = None

    @cached_property
    def labels_stamp(self) -> str:
        return _stamp_of(self.footage.labels.items(), self.footage.corrections)

    @property
    def stamp(self) -> str:
        """Changes whenever the findings may have."""
        return digest(self.labels_stamp, self.is_scanned, [self.store.saved_at(part) for part in self.parts])

    def part_of(self, frame: int) -> Part:
        return next(part for part in self.parts if frame < part.stop)

    def labels_in(self, part: Part) -> dict[int, Boxes]:
        """Counted from its start."""
        return {frame - part.start: boxes for frame, boxes in self.footage.labels.items() if frame in part.frames}

    def saved_findings(self, part: Part) -> Findings | None:
        """However old."""
        if part not in self._findings:
            self._findings[part] = Findings.read(self._folder / part.file_name)
        return self._findings[part]

    def outdated_parts(self) -> list[Part]:
        return [part for part in self.parts if self._findings_or_blank(part).stamps != self.stamps_of(part)]

    def is_current(self, part: Part, version: str) -> bool:
        """Whether this version of the detector has seen all of it, and the findings have taken that in."""
        is_seen = self.store.coverage(part).versions[version] == len(part.frames)
        return is_seen and self.is_scanned and self._findings_or_blank(part).stamps == self.stamps_of(part)

    def refresh(self, part: Part) -> Findings:
        shots, rate = self.footage.indexed.shots.within(part.frames), self.footage.video.rate
        found, labels = self.store.load(part), self.labels_in(part)
        corrected = slice_corrections(self.footage.corrections, part.frames)
        findings = Findings.work_out(self.stamps_of(part), found, labels, shots, rate, self.class_count, corrected)
        findings.write(self._folder / part.file_name)
        self._findings[part], self._analysis = findings, None
        return findings

    def analysis(self) -> Analysis:
        """With every label, though the detections of outdated parts may be older ones."""
        if self._analysis is None:
            findings = {part: self._findings_or_blank(part) for part in self.parts}
            for part in self.parts:
                if findings[part].stamps[0] != self.stamps_of(part)[0]:
                    findings[part] = self.refresh(part)
            self._analysis = Analysis(self.footage, findings)
        return self._analysis

    def release(self) -> None:
        """Frees the memory. A round may go through any number of videos."""
        self._findings, self._analysis = {}, None

    def detections(self) -> list[Boxes]:
        nothing = Boxes.empty(self.class_count)
        return [boxes or nothing for part in self.parts for boxes in self.store.load(part).boxes]

    def filled_without(self, part: Part, frames: set[int]) -> list[Boxes]:
        """The tracks' boxes in a part, had nobody answered these frames of it and the detector not seen them."""
        rate, nothing = self.footage.video.rate, Boxes.empty(self.class_count)
        reach = round(_LEARNED_BY_HEART_S * rate)
        blind = {frame + step for frame in frames for step in range(-reach, reach + 1)}
        found = [
            boxes if boxes and row not in blind else nothing for row, boxes in enumerate(self.store.load(part).boxes)
        ]
        labels = {frame: boxes for frame, boxes in self.labels_in(part).items() if frame not in frames}
        corrected = correct_detections(found, slice_corrections(self.footage.corrections, part.frames))
        tracks = fill_tracks(corrected, labels, self.footage.indexed.shots.within(part.frames), rate)
        return boxes_by_frame(tracks, len(found), self.class_count)

    def stamps_of(self, part: Part) -> tuple[str, str]:
        labels, saved_at = self.labels_in(part), self.store.saved_at(part)
        if not labels and not saved_at:
            return _UNTOUCHED
        corrections = [
            correction
            for correction in self.footage.corrections
            if correction.track.frames[0] < part.stop and correction.track.frames[-1] >= part.start
        ]
        return (stamp := _stamp_of(labels.items(), corrections)), digest(stamp, saved_at, self.is_scanned)

    def _findings_or_blank(self, part: Part) -> Findings:
        return self.saved_findings(part) or Findings.blank(_UNTOUCHED, len(part.frames), self.class_count)


def _stamp_of(labels: Iterable[tuple[int, Boxes]], corrections: Sequence[Correction] = ()) -> str:
    checksums = [correction.checksum for correction in corrections]
    return digest(sorted((frame, boxes.digest()) for frame, boxes in labels), *checksums)


_UNTOUCHED = _stamp_of([]), ""
