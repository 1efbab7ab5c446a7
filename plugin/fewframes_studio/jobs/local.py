"""Jobs in child processes, for a machine without Redis: one for rounds, and one for each lane that has chores."""

import logging
import multiprocessing
import time
import uuid
from collections.abc import Hashable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from sqlalchemy.exc import OperationalError

from fewframes.store.chores import Lane
from fewframes.store.database import Database
from fewframes.store.lease_owners import expire_leases, release_leases
from fewframes_studio.jobs.children import LINGER_S, SPAWNING, call_by_name, prepare_child

logger = logging.getLogger(__name__)

_CHORES_WAITING = 4
"""So that short ones do not wait for the dispatcher."""


class LocalRunner:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._rounds = _Child(database, "warm_up")
        self._lanes: dict[Lane, _Child] = {}

    def check(self) -> None:
        """Expire the leases of each child that has died. It is replaced when it is next needed."""
        for child in (self._rounds, *self._lanes.values()):
            child.expire_leases_if_dead()

    def submit_round(self, project_id: int) -> None:
        self._rounds.submit(project_id, "round_job", project_id)

    def submit_chores(self, lane: Lane, due: int) -> None:
        if due and lane not in self._lanes:
            self._lanes[lane] = _Child(self._database, "warm_up_for_chores")
        for number in range(min(due, _CHORES_WAITING)):
            self._lanes[lane].submit(number, "chore_job", lane)
        if lane in self._lanes and self._lanes[lane].idle_s() > LINGER_S:
            self._lanes.pop(lane).close()

    def close(self) -> None:
        """Jobs are safe to kill at any point."""
        children = [self._rounds, *self._lanes.values()]
        for child in children:
            child.close()
        for process in multiprocessing.active_children():
            process.kill()
        with suppress(OperationalError, OSError):  # The leases then expire.
            for child in children:
                release_leases(self._database, child.process_uid)


class _Child:
    def __init__(self, database: Database, first_job: str) -> None:
        self._database = database
        self._first_job, self._busy_at = first_job, time.monotonic()
        self._jobs: dict[Hashable, Future[None]] = {}
        self._start()

    def submit(self, name: Hashable, function: str, argument: int | str) -> None:
        """Unless a job of this name is waiting or running."""
        if name in self._jobs and not self._jobs[name].done():
            return
        try:
            self._jobs[name] = self._pool.submit(call_by_name, function, argument)
            self._jobs[name].add_done_callback(_log_failure)
            self._busy_at = time.monotonic()
        except BrokenProcessPool:
            logger.warning("the worker died; starting another")
            expire_leases(self._database, self.process_uid)
            self._jobs.clear()
            self._start()

    def expire_leases_if_dead(self) -> None:
        if any(job.done() and isinstance(job.exception(), BrokenProcessPool) for job in self._jobs.values()):
            expire_leases(self._database, self.process_uid)
            self._jobs.clear()

    def idle_s(self) -> float:
        if not all(job.done() for job in self._jobs.values()):
            self._busy_at = time.monotonic()
        return time.monotonic() - self._busy_at

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _start(self) -> None:
        self.process_uid = uuid.uuid4().hex
        self._pool = ProcessPoolExecutor(1, SPAWNING, prepare_child, (self.process_uid,))
        self._pool.submit(call_by_name, self._first_job).add_done_callback(_log_failure)


def _log_failure(job: Future[None]) -> None:
    if not job.cancelled() and (error := job.exception()) and not isinstance(error, BrokenProcessPool):
        logger.error("a job failed", exc_info=error)
