"""A log of the answers in a project's companion, from which a lost companion is rebuilt."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import delete, select

from fewframes.detection.batches import batched
from fewframes.store.database import Database
from fewframes.store.tables import AnswerRow

_DELETE_BATCH_SIZE = 10_000


class Answer(NamedTuple):
    task_data: dict[str, Any]
    annotation: dict[str, Any]


class Journal:
    """Written only under the project's lease."""

    def __init__(self, database: Database, identity: str) -> None:
        self._database, self._identity = database, identity
        self._length = 0
        self._standing: dict[str, dict[int, Answer]] = defaultdict(dict)
        self.catch_up()

    def catch_up(self) -> None:
        """Read what other workers have added."""
        newer = select(AnswerRow).filter_by(identity=self._identity).where(AnswerRow.number >= self._length)
        with self._database() as session:
            self._take_in(session.scalars(newer.order_by(AnswerRow.number)))

    def standing(self, companion: str) -> Mapping[int, Answer]:
        """The answers that nobody has deleted, by annotation id."""
        return self._standing[companion]

    def lost(self, companion: str) -> dict[tuple[str, int], Answer]:
        """Those that stood in companions before this one, by companion and annotation id."""
        earlier = (item for item in self._standing.items() if item[0] != companion)
        return {(other, number): answer for other, answers in earlier for number, answer in answers.items()}

    def list_answers(self) -> list[Answer]:
        """Return the answers that nobody has deleted, of all companions."""
        return [answer for answers in self._standing.values() for answer in answers.values()]

    def record(self, changes: Mapping[tuple[str, int], Answer | None]) -> None:
        """None closes an answer: it was deleted, or lives on in a rebuilt companion."""
        self._append_rows(changes, ())

    def redact(self, redact_data: Callable[[dict[str, Any]], dict[str, Any] | None]) -> None:
        """Delete every row whose task data `redact_data` changes. None from it removes the answer.

        The redacted answers are appended, so that other workers read the change, and no row number is reused.
        """
        with self._database() as session:
            rows = session.execute(select(AnswerRow.number, AnswerRow.task_data).filter_by(identity=self._identity))
            numbers = [number for number, task_data in rows if redact_data(task_data) != task_data]
        changes = {
            (companion, annotation_id): None if task_data is None else Answer(task_data, answer.annotation)
            for companion, answers in self._standing.items()
            for annotation_id, answer in answers.items()
            if (task_data := redact_data(answer.task_data)) != answer.task_data
        }
        self._append_rows(changes, numbers)

    def _append_rows(self, changes: Mapping[tuple[str, int], Answer | None], deleted_numbers: Sequence[int]) -> None:
        rows = [
            AnswerRow(
                identity=self._identity,
                number=self._length + offset,
                companion=companion,
                annotation_id=annotation_id,
                task_data=answer.task_data if answer else {},
                annotation=answer.annotation if answer else None,
            )
            for offset, ((companion, annotation_id), answer) in enumerate(changes.items())
        ]
        with self._database.begin() as session:
            for batch in batched(deleted_numbers, _DELETE_BATCH_SIZE):
                session.execute(delete(AnswerRow).filter_by(identity=self._identity).where(AnswerRow.number.in_(batch)))
            session.add_all(rows)
        self._take_in(rows)

    def _take_in(self, rows: Iterable[AnswerRow]) -> None:
        for row in rows:
            self._length = row.number + 1
            if row.annotation is None:
                self._standing[row.companion].pop(row.annotation_id, None)
            else:
                self._standing[row.companion][row.annotation_id] = Answer(row.task_data, row.annotation)


def list_journal_identities(database: Database) -> list[str]:
    with database() as session:
        return list(session.scalars(select(AnswerRow.identity).distinct()))


def delete_journals(database: Database, project_identity: str) -> int:
    """Delete the journals of all of a project's companions, and return the number of rows."""
    statement = delete(AnswerRow).where(AnswerRow.identity.startswith(project_identity, autoescape=True))
    with database.begin() as session:
        return len(session.scalars(statement.returning(AnswerRow.number)).all())
