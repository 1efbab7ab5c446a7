"""The replacement for webhooks in projects that are connected by polling."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from sqlalchemy.exc import OperationalError

from fewframes.errors import FewframesError
from fewframes.repeating import repeating
from fewframes.store.database import Database
from fewframes.store.reports import Reports
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.polling import ConnectionMode, read_polled_backend
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.settings import ServerSettings

_POLL_INTERVAL_S = 2
_PAGE_SIZE = 100
_ANNOTATION_COUNTS = ("total_annotations_number", "skipped_annotations_number")
_SOURCE_FIELDS = ("id", "description", "label_config", "task_number", *_ANNOTATION_COUNTS)


class Poller:
    """Reads the counters of all polled projects in one request, and requests a round where they have changed."""

    def __init__(self, client: Client, database: Database, settings: ServerSettings) -> None:
        self._client = client
        self._database = database
        self._settings = settings
        self._schedule = Schedule(database)
        self._previous_projects: dict[int, Json] = {}
        self._next_discovery_at = 0.0

    def poll_projects(self) -> None:
        # The rounds report an unreachable Label Studio or database.
        with suppress(FewframesError, OSError, OperationalError):
            if time.monotonic() >= self._next_discovery_at:
                self._next_discovery_at = time.monotonic() + self._settings.poll_s
                self._discover_projects()
            self._detect_changes()

    def _discover_projects(self) -> None:
        """Add the projects that were connected from another machine, or before the database was lost."""
        for project in self._client.pages("/api/projects", "results", _PAGE_SIZE, include="id,created_at,description"):
            backend = read_polled_backend(project)
            if backend and backend["url"] == self._settings.backend_url and self._schedule.get(project["id"]) is None:
                self._schedule.hint(project["id"], urgent=True)

    def _detect_changes(self) -> None:
        rows = [row for row in self._schedule.all() if Reports(self._database, row.id).read(ConnectionMode).is_polled]
        companion_ids = {row.companion_id for row in rows if row.companion_id}
        projects = self._fetch_projects({row.id for row in rows} | companion_ids)
        for project_id, project in projects.items():
            previous = self._previous_projects.get(project_id)
            if previous is None:  # It may have changed since the last round read it.
                self._schedule.hint(project_id)
                continue
            answer_count = sum(abs(project[key] - previous[key]) for key in _ANNOTATION_COUNTS)
            is_urgent = project_id not in companion_ids and project != previous
            if answer_count or is_urgent:
                self._schedule.hint(project_id, answers=answer_count, urgent=is_urgent)
        self._previous_projects = projects

    def _fetch_projects(self, project_ids: set[int]) -> dict[int, Json]:
        if not project_ids:
            return {}
        query = {"ids": ",".join(map(str, sorted(project_ids))), "include": ",".join(_SOURCE_FIELDS)}
        projects = self._client.pages("/api/projects", "results", _PAGE_SIZE, **query)
        return {project["id"]: project for project in projects}


@contextmanager
def run_poller(settings: ServerSettings, database: Database) -> Iterator[None]:
    with (
        closing(Client.of(settings)) as client,
        repeating(Poller(client, database, settings).poll_projects, _POLL_INTERVAL_S),
    ):
        yield
