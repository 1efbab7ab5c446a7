"""Videos with their shots, indexed once and then remembered on disk by fingerprint."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewframes.arrays import read_arrays, write_arrays
from fewframes.files import make_private_directory
from fewframes.video.shots import Shots
from fewframes.video.video import Video, fingerprint_of

_SCANNED_AT_ONCE = 2e9
"""Pixels in all of a video's frames. Decoding so many takes a few seconds."""
_SHOTS_KEPT = 64


@dataclass(frozen=True, eq=False)
class Indexed:
    """look: of one frame, which stands for all of them until the video has been scanned."""

    video: Video
    look: NDArray[np.uint8]
    shots_path: Path

    @property
    def is_scanned(self) -> bool:
        return self.shots_path.exists()

    @property
    def shots(self) -> Shots:
        """Read when needed, as they take 17 MB an hour. A video that is not scanned is one shot."""
        try:
            return _read_shots(self.shots_path, self.shots_path.stat().st_mtime_ns)
        except FileNotFoundError:
            count = len(self.video)
            return Shots(np.zeros(0, int), np.broadcast_to(self.look, (count, len(self.look))), np.zeros((count, 2)))


class Library:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "indexes"

    def find(self, path: Path, fingerprint: str) -> Indexed | None:
        """Without opening the video."""
        saved = read_arrays(self._folder / f"{fingerprint}.npz")
        if saved is None:
            return None
        return Indexed(Video.restore(saved, path, fingerprint), saved["look"], self._shots_path(fingerprint))

    def open(self, path: Path, fingerprint: str | None = None) -> Indexed:
        """Leaves a long video unscanned."""
        fingerprint = fingerprint or fingerprint_of(path)
        make_private_directory(self._folder.parent)
        if indexed := self.find(path, fingerprint):
            return indexed
        video = Video.open(path, fingerprint)
        middle = video.keyframes[len(video.keyframes) // 2] if len(video.keyframes) else 0
        indexed = Indexed(video, Shots.look_of(video, int(middle)), self._shots_path(fingerprint))
        if len(video) * video.width * video.height <= _SCANNED_AT_ONCE:
            _scan(indexed)
        shape = [video.width, video.height, video.quarter_turns, *video.time_base.as_integer_ratio()]
        timing = {"pts": video.pts, "keyframes": video.keyframes, "duration": video.duration}
        write_arrays(self._folder / f"{fingerprint}.npz", {"shape": shape, **timing, "look": indexed.look})
        return indexed

    def index(self, path: Path, fingerprint: str | None = None) -> Indexed:
        """Scanned, however long that takes."""
        indexed = self.open(path, fingerprint)
        if read_arrays(indexed.shots_path) is None:
            _scan(indexed)
        return indexed

    def _shots_path(self, fingerprint: str) -> Path:
        return self._folder / f"{fingerprint}.shots.npz"


def _scan(indexed: Indexed) -> None:
    write_arrays(indexed.shots_path, vars(Shots.scan(indexed.video)))
    if not indexed.video.path.exists():  # Its task was deleted during the scan.
        indexed.shots_path.unlink(missing_ok=True)


@lru_cache(maxsize=_SHOTS_KEPT)
def _read_shots(path: Path, written_at: int) -> Shots:
    if (saved := read_arrays(path)) is None:
        raise FileNotFoundError(path)
    return Shots(**saved)
