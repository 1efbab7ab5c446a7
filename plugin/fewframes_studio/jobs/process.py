"""What lives as long as a worker process: its settings, its store and its models."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache

from sqlalchemy.exc import OperationalError

from fewframes.detection.catalogue import build_detector
from fewframes.errors import FewframesError
from fewframes.memo import Memo
from fewframes.settings import LoopSettings
from fewframes.store.chores import Lane
from fewframes.store.database import Database, open_database
from fewframes.store.schedule import Schedule
from fewframes_studio.jobs.chores import do_chore
from fewframes_studio.jobs.watchdog import exit_on_timeout
from fewframes_studio.settings import ServerSettings

logger = logging.getLogger(__name__)

_PROJECTS_KEPT = 8


@cache
def _context() -> tuple[ServerSettings, Database]:
    settings = ServerSettings.load()
    return settings, open_database(settings.database_url.get_secret_value(), settings.data_dir)


@lru_cache(maxsize=_PROJECTS_KEPT)
def _memo(project_id: int) -> Memo:
    return Memo()


def _round_runner() -> Callable[[ServerSettings, Database, int, Callable[[int], Memo]], None]:
    """Imported late, so that a process for chores starts without it."""
    from fewframes_studio.jobs.queue_refill import run_round_with_refills

    return run_round_with_refills


def warm_up() -> None:
    """Load the default detector now, so that the first project does not wait for it."""
    _give_way(10)
    _round_runner()
    try:
        with exit_on_timeout(*_context()):
            build_detector(["object"], LoopSettings(), _context()[0])
    except FewframesError as error:
        logger.warning("%s", error)
    logger.info("the worker is ready")


def round_job(project_id: int) -> None:
    with suppress(OperationalError):  # The round reports it.
        project = Schedule(_context()[1]).get(project_id)
        if project is not None and project.not_before > time.time():
            return  # The job was queued before the failure that started this backoff.
    with exit_on_timeout(*_context()):
        _round_runner()(*_context(), project_id, _memo)


def warm_up_for_chores() -> None:
    _give_way(19)


def chore_job(lane: Lane) -> None:
    try:
        with exit_on_timeout(*_context()):
            do_chore(*_context(), lane)
    except OperationalError as error:
        logger.error("cannot use the store: %s", error.orig)
        time.sleep(1)


def _give_way(niceness: int) -> None:
    """Annotators' requests come first where Label Studio shares the machine, then rounds. New threads inherit it."""
    if hasattr(os, "nice"):
        os.nice(max(0, niceness - os.nice(0)))
