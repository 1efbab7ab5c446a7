"""Small JPEGs of the key frames, for pages that show many at once. A zip file for each video or image."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from fewframes.files import replacing


class Thumbnails:
    """`version` is the indexer's."""

    def __init__(self, data_dir: Path, version: str) -> None:
        self.folder = data_dir / "embeddings" / version

    def save(self, fingerprint: str, jpegs: Mapping[int, bytes]) -> None:
        """By key frame."""
        with replacing(self.folder / f"{fingerprint}.zip") as path, ZipFile(path, "w") as archive:
            for frame, jpeg in jpegs.items():
                archive.writestr(f"{frame}.jpg", jpeg)

    def load(self, fingerprint: str, frame: int) -> bytes | None:
        try:
            with ZipFile(self.folder / f"{fingerprint}.zip") as archive:
                return archive.read(f"{frame}.jpg")
        except (OSError, BadZipFile, KeyError):
            return None
