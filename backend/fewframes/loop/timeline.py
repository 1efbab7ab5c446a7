"""A video frame by frame, on disk, in a form that a page can read without working anything out."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewframes.arrays import read_arrays, write_arrays
from fewframes.boxes import Floats, Integers, Mask
from fewframes.files import replacing
from fewframes.tracks.track import Track

_SIGNALS, _BOXES, _SCORES = "signals.npz", "boxes.npy", "scores.npz"
_BOX_ROW = np.dtype([("frame", "i4"), ("xyxy", "f2", 4), ("class_id", "i2"), ("confidence", "f2")])


@dataclass(frozen=True, eq=False)
class Timeline:
    """All but `cuts` are (frames,). C, Δn and ΔH are those of the highest class, and NaN on unseen frames.

    numbers: what the platform's editor calls each frame.
    """

    entropy: Floats
    count_change: Floats
    mask_change: Floats
    askable: Mask
    timestamps: Floats
    numbers: Integers
    cuts: Integers


class ShownBox(NamedTuple):
    xyxy: list[float]
    class_id: int
    confidence: float


class Timelines:
    """Of one project. Reading gives nothing for a file that is missing or damaged."""

    def __init__(self, project_folder: Path) -> None:
        self._folder = project_folder / "timelines"

    def fingerprints(self) -> set[str]:
        """Of the videos that have all their files."""
        counts = Counter(path.name.partition(".")[0] for path in self._folder.glob("[!.]*"))
        return {fingerprint for fingerprint, count in counts.items() if count == len((_SIGNALS, _BOXES, _SCORES))}

    def write(self, fingerprint: str, timeline: Timeline, tracks: Sequence[Track]) -> None:
        write_arrays(self._path(fingerprint, _SIGNALS), vars(timeline))
        rows, start = np.empty(sum(len(track.frames) for track in tracks), _BOX_ROW), 0
        for track in tracks:
            own, start = rows[start : start + len(track.frames)], start + len(track.frames)
            own["frame"], own["xyxy"], own["confidence"] = track.frames, track.xyxy, track.confidence
            own["class_id"] = track.class_id
        with replacing(self._path(fingerprint, _BOXES)) as path:
            np.save(path, rows[np.argsort(rows["frame"], kind="stable")])

    def write_scores(self, fingerprint: str, scores: Floats) -> None:
        """The strategy's, which depend on the other videos too."""
        write_arrays(self._path(fingerprint, _SCORES), {"scores": scores.astype(np.float32)})

    def read(self, fingerprint: str) -> Timeline | None:
        arrays = read_arrays(self._path(fingerprint, _SIGNALS))
        return Timeline(**arrays) if arrays else None

    def scores(self, fingerprint: str) -> Floats | None:
        return (read_arrays(self._path(fingerprint, _SCORES)) or {}).get("scores")

    def boxes_on(self, fingerprint: str, frame: int) -> list[ShownBox]:
        """An hour has a million boxes, so the file is searched and not loaded."""
        try:
            rows = np.load(self._path(fingerprint, _BOXES), mmap_mode="r")
        except (OSError, ValueError, EOFError):
            return []
        shown = rows[bisect_left(rows["frame"], frame) : bisect_left(rows["frame"], frame + 1)]
        return [ShownBox(row["xyxy"].tolist(), int(row["class_id"]), float(row["confidence"])) for row in shown]

    def remove(self, fingerprint: str) -> None:
        for path in self._folder.glob(f"{fingerprint}.*"):
            path.unlink()

    def _path(self, fingerprint: str, part: str) -> Path:
        return self._folder / f"{fingerprint}.{part}"
