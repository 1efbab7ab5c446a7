"""Each newly answered frame tests what was predicted for it. That tells how good the tracks are, and the answer."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from fewframes.boxes import Boxes
from fewframes.files import read_record, write_record
from fewframes.loop.dossier import Dossier
from fewframes.loop.fencing import LeaseCheck
from fewframes.loop.parts import Part
from fewframes.loop.standing import USUAL_TARGET, Standing
from fewframes.loop.versions import generation_of
from fewframes.selection.strategies import need_of
from fewframes.tracks.quality import Trial, estimate_f1, frames_needed
from fewframes.tracks.suspicion import STRONG, suspicion

_LATEST_TRIALS = 30
_MOST_SECOND_LOOKS = 0.15


class _Forecast(BaseModel):
    """Boxes are rows of corners and probabilities.

    expected_errors: 0 makes it no trial. A pretrained model's confidence says nothing about a trained one's.
    """

    tracks: list[list[float]]
    detections: list[list[float]]
    expected_errors: float


class _Record(BaseModel):
    """forecasts: oldest first. None where there was none, or the model already knew the answer.

    suspicions: by the stamp of the part that they are of.
    """

    forecasts: dict[int, _Forecast | None] = {}
    suspicions: dict[str, dict[int, float]] = {}


class Review:
    def __init__(self, folder: Path, dossier: Dossier, check_lease: LeaseCheck) -> None:
        self._check_lease = check_lease
        self._path, self._dossier = folder / f"{dossier.footage.video.fingerprint}.json", dossier
        self._labels, self._record = dossier.footage.labels, read_record(self._path, _Record)

    def note_new_answers(self, has_learned: Callable[[int], bool]) -> None:
        """Call this before training, and before the findings take in the answers."""
        new = defaultdict(list)
        for frame in (frame for frame in self._labels if frame not in self._record.forecasts):
            self._record.forecasts[frame] = None
            new[self._dossier.part_of(frame)].append(frame)
        for part, frames in new.items():
            if (before := self._dossier.saved_findings(part)) is None:
                continue
            detections = self._dossier.store.load(part).boxes
            is_trained = all(map(generation_of, self._dossier.store.coverage(part).versions))
            for frame in frames:
                row = frame - part.start
                is_a_test = before.is_seen[row] and row not in before.human_frames and not has_learned(frame)
                if is_a_test and (found := detections[row]) is not None:
                    self._record.forecasts[frame] = _Forecast(
                        tracks=_rows(before.boxes_on(row)),
                        detections=_rows(found),
                        expected_errors=before.errors_on(row) if is_trained else 0,
                    )
        if new:
            self._save_record()

    def standing(self, target: float | None) -> Standing:
        dossier, count, target = self._dossier, len(self._labels), target or USUAL_TARGET
        versions = {version for part in dossier.parts for version in dossier.store.coverage(part).versions}
        analysis, is_trained = dossier.analysis(), all(map(generation_of, versions))
        is_scored = dossier.is_scanned and bool(analysis.is_seen.all()) and (is_trained or count > 0)
        f1 = estimate_f1(analysis.doubt, self._trials()) if is_scored and is_trained and count else None
        unlabelled = len(analysis.is_seen) - count
        return Standing(
            human_frames=count,
            is_scored=is_scored,
            need=need_of(analysis.candidates()),
            f1=f1,
            target=target,
            frames_needed=None if f1 is None else min(frames_needed(f1, target, count), unlabelled),
        )

    def suspicions(self) -> dict[int, float]:
        parts = {self._dossier.stamps_of(part)[1]: part for part in self._dossier.parts}
        known = self._record.suspicions
        if parts.keys() != known.keys():
            self._record.suspicions = {stamp: known.get(stamp) or self._test(part) for stamp, part in parts.items()}
            self._save_record()
        return {frame: value for part in self._record.suspicions.values() for frame, value in part.items()}

    def second_looks(self) -> list[int]:
        suspicions, confirmed = self.suspicions(), self._dossier.footage.confirmed
        strong = [frame for frame, value in suspicions.items() if value >= STRONG and frame not in confirmed]
        return sorted(strong, key=lambda frame: -suspicions[frame])[: round(_MOST_SECOND_LOOKS * len(suspicions) + 0.4)]

    def _save_record(self) -> None:
        self._check_lease()
        write_record(self._path, self._record)

    def _test(self, part: Part) -> dict[int, float]:
        """Every other human frame is left out at a time, so that two fillings test them all."""
        rows, found = sorted(self._dossier.labels_in(part)), {}
        for half in filter(None, (rows[::2], rows[1::2])):
            filled = self._dossier.filled_without(part, set(half))
            for row in half:
                forecast = self._record.forecasts.get(frame := part.start + row)
                model_said = self._boxes(forecast.detections if forecast else [])
                found[frame] = suspicion(self._labels[frame], filled[row], model_said)
        return found

    def _trials(self) -> list[Trial]:
        tested = [
            (frame, forecast)
            for frame, forecast in self._record.forecasts.items()
            if forecast and forecast.expected_errors and frame in self._labels
        ]
        return [
            Trial(self._boxes(forecast.tracks), forecast.expected_errors, self._labels[frame])
            for frame, forecast in tested[-_LATEST_TRIALS:]
        ]

    def _boxes(self, rows: list[list[float]]) -> Boxes:
        table = np.array(rows).reshape(-1, 4 + self._dossier.class_count)
        return Boxes(table[:, :4], table[:, 4:])


def _rows(boxes: Boxes) -> list[list[float]]:
    return list(np.hstack([boxes.xyxy, boxes.probabilities]).astype(float).round(4).tolist())
