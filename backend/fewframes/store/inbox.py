"""Answers as webhooks brought them, until a round has read them from the platform and put them in the journal.

Without these, the latest answers would go with a companion project that is deleted while a round is busy.
"""

import time
import uuid
from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, select

from fewframes.store.database import Database
from fewframes.store.tables import HeardRow

_DROPPED_AT_ONCE = 10_000


class Inbox:
    def __init__(self, database: Database, project_id: int) -> None:
        self._database, self._project_id = database, project_id

    def add(
        self, companion: str, annotation_id: int, task_data: dict[str, Any], annotation: dict[str, Any] | None
    ) -> None:
        """None stands for a deletion."""
        content = {"task_data": task_data, "annotation": annotation}
        with self._database.begin() as session:
            key = {"project_id": self._project_id, "key": uuid.uuid4().hex}
            session.add(HeardRow(**key, at=time.time(), companion=companion, annotation_id=annotation_id, **content))

    def read(self) -> Sequence[HeardRow]:
        """Oldest first."""
        with self._database() as session:
            return session.scalars(select(HeardRow).filter_by(project_id=self._project_id).order_by(HeardRow.at)).all()

    def drop(self, rows: Sequence[HeardRow]) -> None:
        if rows:
            with self._database.begin() as session:
                ours = delete(HeardRow).filter_by(project_id=self._project_id)
                session.execute(ours.where(HeardRow.key.in_([row.key for row in rows[:_DROPPED_AT_ONCE]])))
