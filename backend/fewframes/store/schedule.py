"""Which projects need a round. Any number of hints between two rounds cause exactly one."""

import time
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, case, delete, or_, select, update
from sqlalchemy.exc import IntegrityError

from fewframes.store.database import Database
from fewframes.store.tables import ProjectRow

_PATIENCE_S = 30
"""How long a project's poll may be overdue before other work makes way for it."""
_FLOOD_RATE, _BURST_S = 20, 0.6
"""More hints a second than this, beyond a short burst, wait for their end or for the poll."""


class Schedule:
    def __init__(self, database: Database) -> None:
        self._database = database

    def hint(self, project_id: int, answers: int = 0, urgent: bool = False, retrain: bool = False) -> None:
        """Something may have changed in a project or in its companion."""
        source = self.source_of(project_id) or self.get(project_id)
        if source is None:
            with suppress(IntegrityError), self._database.begin() as session:
                session.add(ProjectRow(id=project_id))
        earliest, latest = time.time() - _BURST_S, time.time() + _BURST_S
        calm_at = case((ProjectRow.calm_at < earliest, earliest), else_=ProjectRow.calm_at) + 1 / _FLOOD_RATE
        values: dict[str, Any] = {
            "calm_at": case((calm_at > latest, latest), else_=calm_at),
            "answers": ProjectRow.answers + int(answers),
            "retrains": ProjectRow.retrains + int(retrain),
        }
        if urgent or retrain:
            values |= {"urgent": True, "not_before": 0}
        self.update(source.id if source else project_id, changed=True, **values)

    def hint_within(self, project_id: int, seconds: float) -> None:
        """Of news that can wait. It never puts off a round that is wanted sooner."""
        latest = time.time() + seconds
        calm_at = case((ProjectRow.changed & (ProjectRow.calm_at < latest), ProjectRow.calm_at), else_=latest)
        self.update(project_id, changed=True, calm_at=calm_at)

    def mark_overdue(self, project_id: int) -> None:
        """Make `others_wait` count a project that is due without a hint, so that scoring yields to it."""
        now = time.time()
        due_at = case((ProjectRow.due_at.between(now - _PATIENCE_S, now), now - _PATIENCE_S), else_=ProjectRow.due_at)
        self.update(project_id, due_at=due_at)

    def is_flooded(self, project_id: int) -> bool:
        """Whether answers have come, and their round waits for more to stop coming."""
        row = self.get(project_id)
        return row is not None and row.answers > 0 and row.calm_at > time.time()

    def due(self) -> list[int]:
        """Longest-waiting first."""
        with self._database() as session:
            return list(session.scalars(select(ProjectRow.id).where(_is_due(0)).order_by(ProjectRow.due_at)))

    def get_due_projects(self) -> list[ProjectRow]:
        """Return the rows of the projects in `due`."""
        with self._database() as session:
            return list(session.scalars(select(ProjectRow).where(_is_due(0)).order_by(ProjectRow.due_at)))

    def others_wait(self) -> bool:
        with self._database() as session:
            return session.scalar(select(ProjectRow.id).where(_is_due(_PATIENCE_S)).limit(1)) is not None

    def get(self, project_id: int) -> ProjectRow | None:
        with self._database() as session:
            return session.get(ProjectRow, project_id)

    def source_of(self, companion_id: int) -> ProjectRow | None:
        with self._database() as session:
            return session.scalars(select(ProjectRow).where(ProjectRow.companion_id == companion_id)).first()

    def all(self) -> list[ProjectRow]:
        with self._database() as session:
            return list(session.scalars(select(ProjectRow).order_by(ProjectRow.id)))

    def update(self, project_id: int, **values: Any) -> None:
        with self._database.begin() as session:
            session.execute(update(ProjectRow).where(ProjectRow.id == project_id).values(values))

    def forget(self, project_id: int) -> None:
        """Drop a project with its copies of tasks. A hint that came meanwhile is kept."""
        with self._database.begin() as session:
            gone = delete(ProjectRow).where(ProjectRow.id == project_id).returning(ProjectRow.changed)
            if session.scalar(gone):
                session.add(ProjectRow(id=project_id, changed=True))


def _is_due(overdue_s: float) -> ColumnElement[bool]:
    now = time.time()
    wanted = or_(ProjectRow.changed & (ProjectRow.calm_at <= now), ProjectRow.due_at <= now - overdue_s)
    return wanted & (ProjectRow.lease_until < now) & (ProjectRow.not_before <= now)
