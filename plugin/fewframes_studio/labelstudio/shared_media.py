"""Removing the files that projects share by fingerprint: media, indexes, thumbnails, embeddings and features."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import select

from fewframes.store.database import Database
from fewframes.store.tables import DownloadRow
from fewframes_studio.labelstudio.manifests import FINGERPRINT_PATTERN, list_stored_identities, read_manifest
from fewframes_studio.settings import ServerSettings

_MIN_ORPHAN_AGE_S = 3600
"""A younger file may be one that a worker has not recorded yet."""
_PRETRAINED_PREDICTIONS = "features/*/*-guesses-*"
"""These cache entries are keyed by a hash of the features, so they cannot be attributed to a video."""
_SHARED_FILES = {
    "media file": "videos/*",
    "index file": "indexes/*",
    "thumbnail archive": "embeddings/*/*.zip",
    "embedding file": "embeddings/*/*.npz",
    "feature cache file": "features/*/*",
}


@dataclass
class RemovalReport:
    """counts: by singular noun. shared_count: media that another project uses, and that were kept."""

    counts: Counter[str] = field(default_factory=Counter)
    byte_count: int = 0
    shared_count: int = 0

    def remove_file(self, noun: str, path: Path) -> None:
        with suppress(FileNotFoundError):  # Another process may remove it too.
            size = path.lstat().st_size
            path.unlink()
            self.counts[noun] += 1
            self.byte_count += size


def list_downloaded_fingerprints(database: Database, *, project_id: int | None = None) -> set[str]:
    """Return the fingerprints of one connected project's files, or of all."""
    query = select(DownloadRow.fingerprint).where(DownloadRow.fingerprint != "")
    with database() as session:
        return set(session.scalars(query if project_id is None else query.filter_by(project_id=project_id)))


def remove_shared_media(
    settings: ServerSettings, database: Database, identity: str, fingerprints: Set[str], report: RemovalReport
) -> None:
    """Remove the files of `fingerprints`, which project `identity` has given up, unless another project uses them."""
    unused = fingerprints - _list_referenced_fingerprints(settings, database, excluded={identity})
    report.shared_count += len(fingerprints) - len(unused)
    feature_count = report.counts["feature cache file"]
    for noun, pattern in _SHARED_FILES.items() if unused else ():
        for path in settings.data_dir.glob(pattern):
            if not unused.isdisjoint(FINGERPRINT_PATTERN.findall(path.name)):
                report.remove_file(noun, path)
    if report.counts["feature cache file"] > feature_count:
        for path in settings.data_dir.glob(_PRETRAINED_PREDICTIONS):
            report.remove_file("feature cache file", path)


def remove_orphaned_media(settings: ServerSettings, database: Database) -> None:
    """Remove old shared files that no project refers to, such as those that a job wrote after its task was deleted.

    A disconnected project keeps its embeddings and features, which are slow to compute, but not its media.
    """
    downloaded = list_downloaded_fingerprints(database)
    for path in _list_old_files(settings.data_dir, "videos/*"):
        if path.name not in downloaded:
            for file in (*settings.data_dir.glob(f"indexes/{path.name}.*"), path):
                file.unlink(missing_ok=True)
    referenced = _list_referenced_fingerprints(settings, database)
    for pattern in ("embeddings/*/*", "features/*/*"):
        for path in _list_old_files(settings.data_dir, pattern):
            fingerprints = FINGERPRINT_PATTERN.findall(path.name)
            if fingerprints and referenced.isdisjoint(fingerprints) and not path.match(_PRETRAINED_PREDICTIONS):
                path.unlink(missing_ok=True)


def _list_referenced_fingerprints(
    settings: ServerSettings, database: Database, excluded: Collection[str] = ()
) -> set[str]:
    identities = list_stored_identities(settings, database).difference(excluded)
    manifests = (read_manifest(settings, identity) for identity in identities)
    return list_downloaded_fingerprints(database).union(*(manifest.referenced_fingerprints for manifest in manifests))


def _list_old_files(directory: Path, pattern: str) -> Iterator[Path]:
    for path in directory.glob(pattern):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - _MIN_ORPHAN_AGE_S:
                yield path
