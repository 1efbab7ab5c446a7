"""Removing everything that is stored for a project."""

import shutil
import time
from pathlib import Path

from sqlalchemy import delete, func, select

from fewframes.store.database import Database
from fewframes.store.journal import delete_journals
from fewframes.store.schedule import Schedule
from fewframes.store.tables import ChoreRow, TaskRow
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.instance import Instance
from fewframes_studio.labelstudio.manifests import (
    get_manifest_path,
    list_stored_identities,
    parse_project_id,
    read_manifest,
    write_manifest,
)
from fewframes_studio.labelstudio.shared_media import RemovalReport, list_downloaded_fingerprints, remove_shared_media
from fewframes_studio.settings import ServerSettings

_PROJECT_FILE_NOUNS = {"model": "model file", "findings": "detection file", "downloads": "prepared download"}
"""By the first word of an entry in the project's directory."""


def cancel_pending_jobs(database: Database, project_id: int) -> bool:
    """Delete the project's jobs that are not running. Return whether none is running, and so may still write."""
    is_running = (ChoreRow.holder != "") & (ChoreRow.not_before >= time.time())
    with database.begin() as session:
        session.execute(delete(ChoreRow).filter_by(project_id=project_id).where(~is_running))
        return session.scalar(select(ChoreRow.key).filter_by(project_id=project_id).limit(1)) is None


def purge_project(settings: ServerSettings, database: Database, identity: str, report: RemovalReport) -> None:
    """Remove a project's rows and files. If it has a row, the caller holds its lease, and no job is running.

    The manifest is removed last, so that an interrupted purge can be repeated.
    """
    manifest = read_manifest(settings, identity)
    manifest.released |= manifest.referenced_fingerprints
    row = Schedule(database).get(parse_project_id(identity))
    if row is not None and row.identity == identity:
        manifest.released |= list_downloaded_fingerprints(database, project_id=row.id)
        write_manifest(settings, identity, manifest)
        with database() as session:
            task_count = session.scalar(select(func.count()).select_from(TaskRow).filter_by(project_id=row.id))
        report.counts["cached task"] += task_count or 0
        Schedule(database).forget(row.id)
    report.counts["journal record"] += delete_journals(database, identity)
    remove_shared_media(settings, database, identity, manifest.released, report)
    _remove_project_directory(settings.project_folder(identity), report)
    get_manifest_path(settings, identity).unlink(missing_ok=True)


def purge_deleted_disconnected_projects(settings: ServerSettings, database: Database, client: Client) -> list[str]:
    """Purge the deleted projects that have no rounds to notice it, and return their identities."""
    identities = list_stored_identities(settings, database) - {row.identity for row in Schedule(database).all()}
    deleted = sorted(Instance(client, database, settings).find_deleted_projects(identities)) if identities else []
    for identity in deleted:
        purge_project(settings, database, identity, RemovalReport())
    return deleted


def _remove_project_directory(directory: Path, report: RemovalReport) -> None:
    for parent, _, names in directory.walk():
        for path in map(parent.joinpath, names):
            entry = path.relative_to(directory).parts[0]
            report.remove_file(_PROJECT_FILE_NOUNS.get(entry.partition("-")[0], "other project file"), path)
    if directory.exists():
        shutil.rmtree(directory)
