"""A project's problems, with when each began and ended."""

import time
from collections.abc import Mapping
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from fewframes.store.database import Database
from fewframes.store.tables import IncidentRow

_MOST_ENDED = 100
_SAME_FOR_S = 120


class Incidents:
    def __init__(self, database: Database, project_id: int) -> None:
        self._database, self._project_id = database, project_id
        self._rows = select(IncidentRow).filter_by(project_id=project_id)

    def record(self, problems: Mapping[str, str], are_all: bool) -> None:
        """Causes by subject. A round that failed did not get to see them all, so the others are not over."""
        now, new = time.time(), dict(problems)
        with self._database.begin() as session:
            for row in session.scalars(self._rows.filter_by(ended_at=None)).all():
                if problems.get(row.subject) == row.cause:
                    new.pop(row.subject, None)
                elif are_all or row.subject in problems:
                    row.ended_at = now
            session.add_all(
                IncidentRow(project_id=self._project_id, began_at=now, subject=subject, cause=cause)
                for subject, cause in new.items()
            )
            ended = self._rows.where(IncidentRow.ended_at.is_not(None)).order_by(IncidentRow.ended_at.desc())
            for row in session.scalars(ended.offset(_MOST_ENDED)).all():
                session.delete(row)

    def note(self, subject: str, cause: str) -> None:
        """Something that is over already. A quick repeat counts as the same."""
        now, same = time.time(), self._rows.filter_by(subject=subject, cause=cause)
        with suppress(IntegrityError), self._database.begin() as session:
            row = session.scalars(same.where(IncidentRow.ended_at > now - _SAME_FOR_S)).first()
            session.add(
                row := row or IncidentRow(project_id=self._project_id, began_at=now, subject=subject, cause=cause)
            )
            row.ended_at = now

    def latest(self, count: int, skip: int = 0) -> list[IncidentRow]:
        """Those that go on come first, then the ones that ended last."""
        order = (IncidentRow.ended_at.desc().nulls_first(), IncidentRow.began_at.desc(), IncidentRow.subject)
        with self._database() as session:
            return list(session.scalars(self._rows.order_by(*order).offset(skip).limit(count)))
