"""The job: one round of one project."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from logging.handlers import BufferingHandler

from sqlalchemy.exc import OperationalError

from fewframes.damage import DAMAGE_LOG
from fewframes.errors import FewframesError
from fewframes.memo import Memo
from fewframes.store.database import Database
from fewframes.store.incidents import Incidents
from fewframes.store.lease import Lease, leased
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio import companion, connection
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.concepts.platform import ConceptPlatform
from fewframes_studio.labelstudio.deleted_tasks import remove_deleted_media
from fewframes_studio.labelstudio.extra_params import ConceptProjectSettings
from fewframes_studio.labelstudio.instance import Instance
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.manifests import Manifest, read_manifest
from fewframes_studio.labelstudio.platform import BoxPlatform
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.purging import cancel_pending_jobs, purge_project
from fewframes_studio.labelstudio.round_options import DEFAULT_ROUND_OPTIONS, RoundOptions
from fewframes_studio.labelstudio.shared_media import RemovalReport
from fewframes_studio.settings import ServerSettings

logger = logging.getLogger(__name__)

_PAUSE_WITHOUT_STORE_S = 2
_RUNNING_JOB_POLL_S = 2
_unrecorded: dict[int, str] = {}


def run_round(
    settings: ServerSettings,
    database: Database,
    project_id: int,
    memo: Memo,
    options: RoundOptions = DEFAULT_ROUND_OPTIONS,
) -> None:
    try:
        with leased(database, project_id, settings.lease_s) as lease, closing(Client.of(settings)) as client:
            if lease is not None:
                with _noting_damage(Incidents(database, project_id)):
                    _Job(settings, database, client, lease, memo).run(options)
    except OperationalError as error:
        # With nowhere to record it, the cause waits here, and the pause stands in for backing off.
        _unrecorded[project_id] = f"it could not be used ({type(error.orig).__name__}: {error.orig})".splitlines()[0]
        logger.error("project %d, store: %s", project_id, _unrecorded[project_id])
        memo.clear()
        time.sleep(_PAUSE_WITHOUT_STORE_S)


@contextmanager
def _noting_damage(incidents: Incidents) -> Iterator[None]:
    handler = BufferingHandler(capacity=sys.maxsize)
    DAMAGE_LOG.addHandler(handler)
    try:
        yield
    finally:
        DAMAGE_LOG.removeHandler(handler)
    for cause in {record.getMessage() for record in handler.buffer}:
        incidents.note("damaged file", cause)


class _Job:
    def __init__(self, settings: ServerSettings, database: Database, client: Client, lease: Lease, memo: Memo) -> None:
        self._settings, self._database, self._client, self._lease = settings, database, client, lease
        self._schedule, self._row = Schedule(database), lease.project
        self._memo = memo
        self._instance = Instance(client, database, settings)
        self._problems: dict[str, str] = {}
        self._steps: dict[str, None] = {}

    def run(self, options: RoundOptions) -> None:
        self._options = options
        if options.queue_only:  # The full round consumes the requests to retrain, and decides which problems are over.
            self._row.retrains = 0
            self._problems.update(self._row.problems)
        started = time.monotonic()
        if cause := _unrecorded.pop(self._row.id, None):
            Incidents(self._database, self._row.id).note("store", cause)
        if not self._row.identity:
            self._memo.clear()  # The store may be a new one.
        try:
            next_in_s = self._reconcile()
        except Exception as error:
            is_foreseen = isinstance(error, FewframesError | OSError)
            self._report("round", str(error) if is_foreseen else repr(error))
            self._memo.clear()  # It may hold changes that never reached Label Studio.
            self._lease.fail(self._problems)
            if not is_foreseen:
                raise
        else:
            # A refused model stays a problem until the next training.
            if "Training" not in self._steps and "model" in self._row.problems:
                self._problems.setdefault("model", self._row.problems["model"])
            # A round makes way for new answers, so in a flood the work that it left would restart it without end.
            if next_in_s is None or self._schedule.is_flooded(self._row.id):
                next_in_s = self._settings.poll_s
            self._lease.succeed(next_in_s, self._problems)
            if self._steps:
                logger.info(
                    "project %d: %s in %.1f s", self._row.id, ", ".join(self._steps), time.monotonic() - started
                )

    def _reconcile(self) -> float | None:
        """Return in how many seconds another round is due, if work is left."""
        project = self._client.find(f"/api/projects/{self._row.id}")
        if project is None or self._row.identity != companion.identity_of(project):
            if self._row.identity:
                return self._purge_deleted_project(is_id_reused=project is not None)
            self._instance.verify()
        if project is None:
            self._schedule.forget(self._row.id)
            return None
        if (source_id := companion.source_id_of(project)) is not None:
            self._schedule.forget(self._row.id)
            self._schedule.hint(source_id)
            return None
        backend = connection.find_backend(self._client, project["id"])
        if backend is None:
            self._disconnect(project)
            return None
        identity = companion.identity_of(project)
        memo = self._memo.get("project", (identity, self._record_instance(identity).generation), Memo)
        self._schedule.update(project["id"], identity=identity, title=project["title"] or "")
        link = Link(self._client, self._database, self._settings, self._lease, project, backend, self._report, memo)
        folder = self._settings.project_folder(identity)
        if isinstance(link.settings, ConceptProjectSettings):
            next_in_s = ConceptPlatform(link, link.settings, self._progress).run_round(folder, self._options.queue_only)
        else:
            next_in_s = BoxPlatform(link, link.settings, folder).run_round(self._progress, self._options)
        if not self._options.queue_only:
            remove_deleted_media(link)
        return next_in_s

    def _record_instance(self, identity: str) -> Manifest:
        """Record where the project is, unless the manifest has it. Return the manifest."""
        manifest = read_manifest(self._settings, identity)
        if manifest.instance_url == self._client.url:
            return manifest
        self._instance.record_projects({identity})
        return read_manifest(self._settings, identity)

    def _purge_deleted_project(self, is_id_reused: bool) -> float | None:
        """Raise an error, and keep all data, unless the project is certainly deleted."""
        has_running_jobs = not cancel_pending_jobs(self._database, self._row.id)
        self._instance.confirm_deletion(self._row.identity)
        if has_running_jobs:
            return _RUNNING_JOB_POLL_S
        purge_project(self._settings, self._database, self._row.identity, RemovalReport())
        logger.info("project %d was deleted in Label Studio, and its data is removed", self._row.id)
        self._memo.clear()
        if is_id_reused:
            self._schedule.hint(self._row.id)
        return None

    def _disconnect(self, project: Json) -> None:
        """The backend was removed in Label Studio, or by the command while a round was still writing."""
        if self._row.identity or connection.is_marked(self._client, project["id"]):
            connection.disconnect(self._client, project, None, self._row.own_settings)
            logger.info("project %d is disconnected", project["id"])
        self._schedule.forget(self._row.id)

    def _report(self, subject: str, cause: str) -> None:
        if cause not in (self._problems.get(subject), self._row.problems.get(subject)):
            logger.warning("project %d, %s: %s", self._row.id, subject, cause)
        self._problems[subject] = cause

    def _progress(self, step: str, done: int, total: int) -> None:
        self._steps[step] = None
        self._lease.note_progress(step, done, total)
