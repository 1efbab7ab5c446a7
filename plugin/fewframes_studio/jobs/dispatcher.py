"""Hands the rounds and chores that are due to whatever runs jobs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Protocol

from sqlalchemy.exc import OperationalError

from fewframes.errors import FewframesError
from fewframes.repeating import PeriodicTask, repeating
from fewframes.store.chores import Chores, Lane
from fewframes.store.database import Database
from fewframes.store.incidents import Incidents
from fewframes.store.schedule import Schedule

_TICK_S = 0.25
_PAUSE_AFTER_ERROR_S = 2


class Runner(Protocol):
    def check(self) -> None:
        """Raises if jobs cannot be started, or some have been lost."""

    def submit_round(self, project_id: int) -> None:
        """Unless one is waiting already."""

    def submit_chores(self, lane: Lane, due: int) -> None:
        """Keep jobs waiting for as many. A job takes whichever chore is most urgent when it starts."""

    def close(self) -> None: ...


@contextmanager
def dispatching(database: Database, runner: Runner) -> Iterator[PeriodicTask]:
    """After an error the work stays due, so nothing is lost by waiting."""

    def dispatch() -> None:
        try:
            runner.check()
            for project_id in Schedule(database).due():
                runner.submit_round(project_id)
            for lane, counts in Chores(database).due().items():
                runner.submit_chores(lane, counts.total())
        except OperationalError as error:
            raise FewframesError(f"cannot start jobs: {error.orig}") from error
        except FewframesError as error:
            with suppress(OperationalError):
                for row in Schedule(database).all():
                    Incidents(database, row.id).note("jobs", str(error))
            raise FewframesError(f"cannot start jobs: {error}") from error

    with closing(runner), repeating(dispatch, _TICK_S, _PAUSE_AFTER_ERROR_S) as task:
        yield task
