"""Finding out what was missed while the server was down, or its store was gone, and what no round notices."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from sqlalchemy.exc import OperationalError

from fewframes.errors import FewframesError
from fewframes.repeating import repeating
from fewframes.store.database import Database
from fewframes.store.incidents import Incidents
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.instance import Instance, fetch_instance_id
from fewframes_studio.labelstudio.manifests import parse_project_id
from fewframes_studio.labelstudio.protocol import MODEL_VERSION
from fewframes_studio.labelstudio.purging import purge_deleted_disconnected_projects
from fewframes_studio.labelstudio.shared_media import remove_orphaned_media
from fewframes_studio.settings import ServerSettings

logger = logging.getLogger(__name__)

_CHECK_EVERY_S = 5
_ORPHAN_SWEEP_INTERVAL_S = 600


@contextmanager
def catching_up(settings: ServerSettings, database: Database) -> Iterator[None]:
    schedule, marker = Schedule(database), settings.data_dir / "projects-found"
    for row in schedule.all():
        Incidents(database, row.id).note("server", "it was stopped, and has started again")
        schedule.update(row.id, changed=True, not_before=0)
    is_marker_checked = False

    def find_projects() -> None:
        """Listing a project's backends makes Label Studio call /setup, and so only our own projects come to us."""
        nonlocal is_marker_checked
        if is_marker_checked and marker.exists():
            return
        with suppress(FewframesError, OSError, OperationalError), closing(Client.of(settings)) as client:
            Instance(client, database, settings).verify()
            instance_id = fetch_instance_id(client).encode()
            if not marker.exists() or marker.read_bytes() != instance_id:
                known = {number for row in schedule.all() for number in (row.id, row.companion_id)}
                for project in client.pages("/api/projects", "results", 100, include="id,model_version"):
                    if project["model_version"] == MODEL_VERSION and project["id"] not in known:
                        client.get("/api/ml", project=project["id"])
                marker.write_bytes(instance_id)
            is_marker_checked = True

    with (
        repeating(find_projects, _CHECK_EVERY_S),
        repeating(partial(_purge_deleted_projects, settings, database), settings.poll_s),
        repeating(partial(_remove_orphaned_files, settings, database), _ORPHAN_SWEEP_INTERVAL_S),
    ):
        yield


def _purge_deleted_projects(settings: ServerSettings, database: Database) -> None:
    with suppress(FewframesError, OSError, OperationalError), closing(Client.of(settings)) as client:
        for identity in purge_deleted_disconnected_projects(settings, database, client):
            logger.info("project %d was deleted in Label Studio, and its data is removed", parse_project_id(identity))


def _remove_orphaned_files(settings: ServerSettings, database: Database) -> None:
    with suppress(OSError, OperationalError):
        remove_orphaned_media(settings, database)
