"""Refills the queues of other projects from a worker that is busy with a training."""

import logging
import math
import time
from collections.abc import Callable

from fewframes.memo import Memo
from fewframes.store.database import Database
from fewframes.store.schedule import Schedule
from fewframes_studio.jobs.rounds import run_round
from fewframes_studio.labelstudio.round_options import RoundOptions
from fewframes_studio.settings import ServerSettings

logger = logging.getLogger(__name__)


def run_round_with_refills(
    settings: ServerSettings, database: Database, project_id: int, get_cache: Callable[[int], Memo]
) -> None:
    """Run a full round of `project_id`. Before and during its training, other due projects get queue-only rounds."""
    schedule = Schedule(database)
    refill_times: dict[int, float] = {}

    def refill_other_queues(include_polls: bool) -> None:
        # A successful queue-only round would reset the backoff of a failing project.
        rows = [row for row in schedule.get_due_projects() if row.id != project_id and not row.failures]
        # A project stays due after a queue-only round, so only a new hint or the poll interval repeats it.
        cutoff = time.monotonic() - settings.poll_s
        polled = [row for row in rows if include_polls and refill_times.get(row.id, -math.inf) <= cutoff]
        # One poll per call, so that hinted projects and the end of the training do not wait for all of them.
        for row in [row for row in rows if row.changed] or polled[:1]:
            refill_times[row.id] = time.monotonic()
            try:
                run_round(settings, database, row.id, get_cache(row.id), RoundOptions(queue_only=True))
                if row.changed:  # The hint is consumed, but its full round is still to come.
                    schedule.mark_overdue(row.id)
            except Exception:  # It is recorded with that project, and must not fail this one's training.
                logger.exception("project %d: refilling the queue failed", row.id)

    options = RoundOptions(refill_other_queues=refill_other_queues)
    run_round(settings, database, project_id, get_cache(project_id), options)
