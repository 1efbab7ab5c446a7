"""One file for each stored project, with its Label Studio instance and its media.

A manifest outlives the project's row, so that the data of a disconnected project can be found and removed.
"""

import re
import uuid
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field
from sqlalchemy import select

from fewframes.arrays import read_arrays
from fewframes.concepts.results import Results
from fewframes.files import read_record, write_record
from fewframes.store.database import Database
from fewframes.store.journal import list_journal_identities
from fewframes.store.tables import ProjectRow
from fewframes_studio.settings import ServerSettings

FINGERPRINT_PATTERN = re.compile(r"\b[0-9a-f]{32}\b")
_IDENTITY_PATTERN = re.compile(r"\d+-[0-9a-f]{12}")


class Manifest(BaseModel):
    """What the data directory holds for a project.

    Attributes:
        generation: Changes when the project is purged and connected again, which invalidates the workers' caches.
        instance_id: The Label Studio instance in which the project was last seen. Empty if none is recorded.
        instance_url: The URL at which it was last seen.
        media: The fingerprint of each task's file, by the digest of its URL.
        has_unresolved_media: Whether a task has a file whose fingerprint is not known yet.
        released: Fingerprints that no task refers to any longer, and whose data has yet to be removed.
        inherited: Fingerprints in project files that are older than the manifest, not yet matched to a task.
        deleted: Fingerprints whose data was removed. Their answers are kept out of the journal.
    """

    generation: str = Field(default_factory=lambda: uuid.uuid4().hex)
    instance_id: str = ""
    instance_url: str = ""
    media: dict[str, str] = {}
    has_unresolved_media: bool = True
    released: frozenset[str] = frozenset()
    inherited: frozenset[str] = frozenset()
    deleted: frozenset[str] = frozenset()

    @property
    def referenced_fingerprints(self) -> frozenset[str]:
        return self.inherited.union(self.media.values())

    def with_media(self, url_digests: set[str], downloads: Mapping[str, str]) -> Manifest:
        """Return a copy for the tasks' present `url_digests`. `downloads` has fingerprints by URL digest."""
        media = {key: fingerprint for key, fingerprint in {**self.media, **downloads}.items() if key in url_digests}
        in_use = set(media.values())
        changes = {
            "media": media,
            "has_unresolved_media": len(media) < len(url_digests),
            "released": self.released.union(self.media.values(), downloads.values()) - in_use,
            "inherited": self.inherited - in_use,
            "deleted": self.deleted - in_use,
        }
        return self.model_copy(update=changes)


def get_manifest_path(settings: ServerSettings, identity: str) -> Path:
    return settings.data_dir / "manifests" / f"{identity}.json"


def read_manifest(settings: ServerSettings, identity: str) -> Manifest:
    """Read a project's manifest. A missing one is derived from the project's files."""
    path = get_manifest_path(settings, identity)
    if path.exists():
        return read_record(path, Manifest)
    directory = settings.project_folder(identity)
    fingerprints = {match for file in directory.rglob("[!.]*") for match in FINGERPRINT_PATTERN.findall(file.name)}
    if catalogue := read_arrays(Results(directory).catalogue_path):
        fingerprints.update(catalogue["fingerprints"].tolist())
    return Manifest(inherited=frozenset(fingerprints))


def write_manifest(settings: ServerSettings, identity: str, manifest: Manifest) -> None:
    write_record(get_manifest_path(settings, identity), manifest)


def list_stored_identities(settings: ServerSettings, database: Database) -> set[str]:
    """Return the identities of all projects that have any data here: connected, disconnected or deleted."""
    with database() as session:
        names = [*session.scalars(select(ProjectRow.identity)), *list_journal_identities(database)]
    names += [path.name for name in ("projects", "manifests") for path in (settings.data_dir / name).glob("*")]
    return {match[0] for name in names if (match := _IDENTITY_PATTERN.match(name))}


def parse_project_id(identity: str) -> int:
    return int(identity.partition("-")[0])
