"""Removing what is stored for the media of deleted tasks, at the end of a round."""

import shutil
from collections.abc import Set
from functools import partial

from sqlalchemy import delete

from fewframes.concepts.results import Results
from fewframes.store.chores import Chores
from fewframes.store.inbox import Inbox
from fewframes.store.reports import Reports
from fewframes.store.step import Step
from fewframes.store.tables import TaskRow, VideoRow, WishRow
from fewframes_studio.labelstudio import companion
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.manifests import FINGERPRINT_PATTERN, Manifest, read_manifest, write_manifest
from fewframes_studio.labelstudio.redaction import list_task_fingerprints, redact_task_data
from fewframes_studio.labelstudio.shared_media import RemovalReport, remove_shared_media

_COMPANION_KINDS = (companion.FRAMES, companion.CONCEPTS)


def remove_deleted_media(link: Link) -> None:
    """Remove the data of the files that no task of the project refers to. Changes nothing in Label Studio."""
    identity = companion.identity_of(link.source)
    manifest = read_manifest(link.server, identity)
    fingerprints = _find_unused_fingerprints(link, manifest)
    if not fingerprints:
        return
    link.lease.renew()
    _remove_rows(link, fingerprints)
    directory = link.server.project_folder(identity)
    for path in directory.rglob("*"):
        # A prepared download has all of the project's videos.
        if path.match("downloads/*.zip") or not fingerprints.isdisjoint(FINGERPRINT_PATTERN.findall(path.name)):
            path.unlink(missing_ok=True)
    if not manifest.media:
        # No round rewrites the results of a concept project that has no media.
        shutil.rmtree(Results(directory).folder, ignore_errors=True)
    remove_shared_media(link.server, link.database, identity, fingerprints, RemovalReport())
    manifest.released -= fingerprints
    manifest.inherited -= fingerprints
    manifest.deleted |= fingerprints
    write_manifest(link.server, identity, manifest)


def _find_unused_fingerprints(link: Link, manifest: Manifest) -> Set[str]:
    if manifest.has_unresolved_media:
        # A file that is being fetched may have the same content under another URL.
        return frozenset() if manifest.released and _is_fetching(link) else manifest.released
    journaled = link.memo.get("journaled fingerprints", manifest.media, partial(_list_journaled_fingerprints, link))
    return manifest.released | manifest.inherited | journaled.difference(manifest.media.values(), manifest.deleted)


def _is_fetching(link: Link) -> bool:
    jobs = [job for job in Chores(link.database).of(link.source["id"]) if job.kind != "score"]
    are_all_failing = bool(jobs) and all(job.error for job in jobs)
    return bool(Reports(link.database, link.source["id"]).read(Step).name) and not are_all_failing


def _list_journaled_fingerprints(link: Link) -> set[str]:
    answers = (answer for kind in _COMPANION_KINDS for answer in link.journal(kind).list_answers())
    return {fingerprint for answer in answers for fingerprint in list_task_fingerprints(answer.task_data)}


def _remove_rows(link: Link, fingerprints: Set[str]) -> None:
    project_id = link.source["id"]
    for kind in _COMPANION_KINDS:
        link.journal(kind).redact(partial(redact_task_data, fingerprints=fingerprints))
    inbox = Inbox(link.database, project_id)
    inbox.drop([row for row in inbox.read() if redact_task_data(row.task_data, fingerprints) is None])
    row = link.schedule.get(project_id)
    listed_in = [project_id, row.companion_id if row and row.companion_id else project_id]
    with link.database.begin() as session:
        # The task copies of a deleted companion contain its answers.
        session.execute(delete(TaskRow).filter_by(project_id=project_id).where(TaskRow.listed_in.not_in(listed_in)))
        for table in (VideoRow, WishRow):
            session.execute(delete(table).filter_by(project_id=project_id).where(table.fingerprint.in_(fingerprints)))
