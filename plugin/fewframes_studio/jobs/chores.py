"""The job: one chore."""

import logging
from contextlib import closing

from fewframes.errors import FewframesError
from fewframes.store.chores import Attempt, Chores, Lane
from fewframes.store.database import Database
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.orders import read_order
from fewframes_studio.settings import ServerSettings

logger = logging.getLogger(__name__)


def do_chore(settings: ServerSettings, database: Database, lane: Lane) -> None:
    chores, schedule = Chores(database), Schedule(database)
    # Scoring runs where rounds do.
    if (chore := chores.next_due(lane)) is None or (lane == "score" and schedule.due()):
        return
    with chores.taken(chore.project_id, chore.key, settings.lease_s, request_round=True) as attempt:
        if attempt is not None:
            _carry_out(attempt, chore.project_id, settings, database)


def _carry_out(attempt: Attempt, project_id: int, settings: ServerSettings, database: Database) -> None:
    try:
        with closing(Client.of(settings)) as client:
            attempt.is_done = read_order(attempt.order).fill(project_id, client, database, settings)
    except Exception as error:
        attempt.error = str(error) if isinstance(error, FewframesError) else repr(error)
        if not isinstance(error, FewframesError) and Schedule(database).get(project_id):
            logger.exception("project %d: a chore failed", project_id)
