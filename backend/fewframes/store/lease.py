"""The right to run a project's round. It expires soon after its holder dies."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import ColumnElement, select, true, update
from sqlalchemy.exc import OperationalError

from fewframes.errors import FewframesError
from fewframes.repeating import repeating
from fewframes.store.database import Database
from fewframes.store.incidents import Incidents
from fewframes.store.lease_owners import create_owner_id
from fewframes.store.step import Step
from fewframes.store.tables import ProjectRow

_LONGEST_BACK_OFF_S = 60
_DEATHS_FORGIVEN = 3


class LeaseLostError(FewframesError):
    """Another worker may have taken over, so this one must stop writing."""


class Lease:
    """project: the row as it was when the round began. is_poll: it was due without any hint."""

    def __init__(self, database: Database, project: ProjectRow, seconds: float, is_poll: bool) -> None:
        self._database, self._seconds, self.is_poll = database, seconds, is_poll
        self.project, self._incidents = project, Incidents(database, project.id)
        self._step = Step(paces=Step.model_validate(project.progress).paces)

    def note_progress(self, step: str, done: int, total: int) -> None:
        """Shown to admins. Within a step it goes out with the heartbeat, so this may be called for every frame."""
        before, self._step = self._step, self._step.advanced(step, done, total, time.time())
        if self._step.name != before.name:
            # A round that gets through a step is not one that always fails.
            self.project.failures *= done < total
            self._write(progress=self._step.model_dump(), failures=self.project.failures)

    def renew(self) -> None:
        if not self._write(lease_until=time.time() + self._seconds, progress=self._step.model_dump()):
            raise LeaseLostError("another worker took this project over")

    def succeed(self, next_in_s: float, problems: dict[str, str]) -> None:
        retrains = ProjectRow.retrains - self.project.retrains
        if self._write(due_at=time.time() + next_in_s, failures=0, retrains=retrains, problems=problems):
            self._incidents.record(problems, are_all=True)

    def fail(self, problems: dict[str, str]) -> None:
        pause = _pause_after(self.project.failures)
        if self._write(not_before=time.time() + pause, failures=ProjectRow.failures + 1, problems=problems):
            self._incidents.record(problems, are_all=False)

    def release(self) -> None:
        self._write(lease_owner="", lease_until=0, progress=Step(paces=self._step.paces).model_dump())

    def _write(self, **values: Any) -> bool:
        held = ProjectRow.lease_owner == self.project.lease_owner
        return _update(self._database, self.project.id, held, values) is not None


@contextmanager
def leased(database: Database, project_id: int, seconds: float) -> Iterator[Lease | None]:
    """None when someone else holds it. Hints are cleared, and the project stays due until the round succeeds."""
    now = time.time()
    taking = {"lease_owner": create_owner_id(), "lease_until": now + seconds, "due_at": now}
    cleared = {"changed": False, "urgent": False, "answers": 0}
    with database() as session:
        is_hinted = session.scalar(select(ProjectRow.changed).filter_by(id=project_id))
    is_resting = _rests_after_death(database, project_id, now)
    project = None if is_resting else _update(database, project_id, ProjectRow.lease_owner == "", taking | cleared)
    if project is None:
        yield None
        return
    lease = Lease(database, project, seconds, is_poll=not is_hinted)

    def keep_alive() -> None:
        with suppress(LeaseLostError, OperationalError):  # The round itself finds out before its next write.
            lease.renew()

    try:
        with repeating(keep_alive, seconds / 10):
            yield lease
    finally:
        lease.release()


def _rests_after_death(database: Database, project_id: int, now: float) -> bool:
    """A round that ends, well or badly, gives its lease back. One that kills every worker must back off too."""
    is_abandoned = (ProjectRow.lease_owner != "") & (ProjectRow.lease_until < now)
    if row := _update(database, project_id, is_abandoned, {"lease_owner": "", "failures": ProjectRow.failures + 1}):
        step = Step.model_validate(row.progress).name or "syncing"
        Incidents(database, project_id).record({"worker": f"the worker stopped while {step.lower()}"}, are_all=False)
        if row.failures > _DEATHS_FORGIVEN:
            _update(database, project_id, true(), {"not_before": now + _pause_after(row.failures - 1)})
            return True
    return False


def _pause_after(earlier_failures: int) -> int:
    return min(_LONGEST_BACK_OFF_S, 1 << min(earlier_failures, 10))


def _update(
    database: Database, project_id: int, only_if: ColumnElement[bool], values: dict[str, Any]
) -> ProjectRow | None:
    with database.begin() as session:
        statement = update(ProjectRow).where(ProjectRow.id == project_id, only_if).values(values)
        return session.scalar(statement.returning(ProjectRow))
