"""The work of `fewframes purge`."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import humanize

from fewframes.errors import FewframesError, InputError
from fewframes.store.database import Database
from fewframes.store.lease import leased
from fewframes.store.schedule import Schedule
from fewframes_studio.database import connect_database
from fewframes_studio.labelstudio import companion, connection
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.manifests import list_stored_identities, parse_project_id
from fewframes_studio.labelstudio.purging import cancel_pending_jobs, purge_project
from fewframes_studio.labelstudio.shared_media import RemovalReport
from fewframes_studio.reports.wording import counted
from fewframes_studio.settings import ServerSettings

_POLL_INTERVAL_S = 0.1


def run_purge(settings: ServerSettings, project_id: int) -> None:
    """Purge every stored project that has or had the id `project_id`, and print what was removed."""
    report = RemovalReport()
    with connect_database(settings) as database, _lock_project(settings, database, project_id):
        stored = list_stored_identities(settings, database)
        identities = {identity for identity in stored if parse_project_id(identity) == project_id}
        if not identities:
            if source := Schedule(database).source_of(project_id):
                raise InputError(f"that is the companion of project {source.id}: give that number instead")
            print(f"Nothing is stored for project {project_id} in {settings.data_dir}.")
            return
        _disconnect_project(settings, project_id, identities)
        for identity in identities:
            purge_project(settings, database, identity, report)
        with database() as session:
            if session.get_bind().dialect.name == "sqlite":  # Its write-ahead log has copies of the deleted rows.
                session.connection().exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    print(f"Removed the data of project {project_id} ({humanize.naturalsize(report.byte_count)}):")
    for noun, count in (+report.counts).items():
        print(f"  {counted(count, noun)}")
    if report.shared_count:
        print(f"Kept {counted(report.shared_count, 'media file')} that another project uses.")


@contextmanager
def _lock_project(settings: ServerSettings, database: Database, project_id: int) -> Iterator[None]:
    """Hold the project's lease, if it has a row, once its round and its running jobs have ended."""
    schedule = Schedule(database)
    if (row := schedule.get(project_id)) and (row.lease_owner or not cancel_pending_jobs(database, project_id)):
        print(f"Waiting for the running jobs of project {project_id} to end.", file=sys.stderr)
    while schedule.get(project_id) is not None:
        with leased(database, project_id, settings.lease_s) as lease:
            if lease is not None:
                while not cancel_pending_jobs(database, project_id):
                    time.sleep(_POLL_INTERVAL_S)
                yield
                return
        # The round ends early, and `not_before` keeps the workers from starting the next one first.
        schedule.update(project_id, urgent=True, not_before=time.time() + settings.lease_s)
        time.sleep(_POLL_INTERVAL_S)
    yield


def _disconnect_project(settings: ServerSettings, project_id: int, identities: set[str]) -> None:
    """The next round of a connected project would fetch everything again."""
    try:
        with closing(Client.of(settings)) as client:
            project = client.find(f"/api/projects/{project_id}")
            if project is None or companion.identity_of(project) not in identities:
                return
            backend = connection.find_backend(client, project_id)
            if backend is not None or connection.is_marked(client, project_id):
                connection.disconnect(client, project, backend, {})
                print(f"Disconnected “{project['title']}”.")
    except FewframesError as error:
        advice = f"If it is still connected, run `fewframes disconnect {project_id}`, or its data is fetched again"
        print(f"Project {project_id} could not be disconnected: {error}. {advice}.", file=sys.stderr)
