"""Slow work on single files, which rounds hand out so that they never wait for it. Any worker may take a chore."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import delete, func, insert, select, tuple_, update
from sqlalchemy.exc import OperationalError

from fewframes.digest import digest
from fewframes.repeating import repeating
from fewframes.store.database import Database
from fewframes.store.lease_owners import create_owner_id
from fewframes.store.schedule import Schedule
from fewframes.store.tables import ChoreRow

Kind = Literal["fetch", "index", "score"]
Lane = Literal["index", "spare", "score"]
"""Who takes chores. `index` fetches too. `spare` does either while `index` is busy with other work."""

_LONGEST_BACK_OFF_S = 60
_ROUND_WITHIN_S = 5
"""A round for each short video or batch of images would take longer than the chore."""
_DIED = "the process that was working on it died, perhaps for lack of memory"


@dataclass
class Attempt:
    """The holder sets `error`, or clears `is_done`, to keep the chore."""

    order: dict[str, Any]
    error: str = ""
    is_done: bool = True


class Chores:
    def __init__(self, database: Database) -> None:
        self._database = database

    def post(self, project_id: int, kind: Kind, orders: Sequence[dict[str, Any]]) -> bool:
        """Under the project's lease, make these its chores of a kind. Return whether that changed any.

        New ones line up in the order given, behind those that stay.
        """
        wanted, ours = {key_of(order): order for order in orders}, {"project_id": project_id, "kind": kind}
        with self._database() as session:
            known = dict(session.execute(select(ChoreRow.key, ChoreRow.place).filter_by(**ours)).all())
        if known.keys() == wanted.keys():
            return False
        first = max((place + 1 for key, place in known.items() if key in wanted), default=0)
        new = enumerate((key for key in wanted if key not in known), first)
        with self._database.begin() as session:
            session.execute(delete(ChoreRow).filter_by(**ours).where(ChoreRow.key.in_(known.keys() - wanted.keys())))
            if rows := [{**ours, "key": key, "place": place, "content": wanted[key]} for place, key in new]:
                session.execute(insert(ChoreRow), rows)
        return True

    def of(self, project_id: int) -> Sequence[ChoreRow]:
        with self._database() as session:
            return session.scalars(select(ChoreRow).filter_by(project_id=project_id).order_by(ChoreRow.key)).all()

    def due(self) -> dict[Lane, Counter[tuple[int, str]]]:
        """How many each lane could take, by project and kind."""
        now, groups = time.time(), (ChoreRow.project_id, ChoreRow.kind)
        is_due, is_held = ChoreRow.not_before < now, (ChoreRow.not_before >= now) & (ChoreRow.holder != "")
        counts = select(*groups, func.count().filter(is_due), func.count().filter(is_held)).group_by(*groups)
        with self._database() as session:
            rows = session.execute(counts).all()
        lanes: dict[Lane, Counter[tuple[int, str]]] = {"index": Counter(), "spare": Counter(), "score": Counter()}
        is_indexing = any(held for _, kind, _, held in rows if kind != "score")
        for project_id, kind, due, held in rows:
            lanes["score" if kind == "score" else "index"][project_id, kind] = due
            lanes["spare"][project_id, kind] = due * (kind != "score" and is_indexing and not held)
        return lanes

    def next_due(self, lane: Lane) -> ChoreRow | None:
        """Fetching comes before indexing, projects take turns, and what has failed goes last."""
        is_for_lane = tuple_(ChoreRow.project_id, ChoreRow.kind).in_(list(+self.due()[lane]))
        due = select(ChoreRow).where(is_for_lane, ChoreRow.not_before < time.time())
        with self._database() as session:
            return session.scalars(due.order_by(ChoreRow.failures, ChoreRow.kind, ChoreRow.place).limit(1)).first()

    @contextmanager
    def taken(self, project_id: int, key: str, lease_s: float, request_round: bool = False) -> Iterator[Attempt | None]:
        """None if it is gone or not due, as when another worker was quicker.

        The row is deleted only if the block completes. With `request_round`, the transaction that records the outcome
        also requests a round of the project.
        """
        chore, holder = {"project_id": project_id, "key": key}, create_owner_id()
        with self._database() as session:
            row = session.scalar(select(ChoreRow).filter_by(**chore).where(ChoreRow.not_before < time.time()))
        as_read = {**chore, "holder": row and row.holder, "not_before": row and row.not_before}
        if row is not None and row.holder:
            self._write(as_read, **_failure(row, _DIED))
        if row is None or row.holder or not self._write(as_read, holder=holder, not_before=time.time() + lease_s):
            yield None
            return
        attempt, ours = Attempt(row.content), {**chore, "holder": holder}

        def renew() -> None:
            with suppress(OperationalError):
                self._write(ours, not_before=time.time() + lease_s)

        try:
            with repeating(renew, lease_s / 10):
                yield attempt
        except BaseException as error:
            attempt.is_done = False
            if isinstance(error, Exception):  # SystemExit and GeneratorExit interrupt a job that has not failed.
                attempt.error = repr(error)
            raise
        finally:
            self._record_outcome(row, holder, attempt, request_round)

    def _record_outcome(self, row: ChoreRow, owner_id: str, attempt: Attempt, request_round: bool) -> None:
        own_row = {"project_id": row.project_id, "key": row.key, "holder": owner_id}
        pending_keys = select(ChoreRow.key).filter_by(project_id=row.project_id, kind=row.kind, error="")
        with self._database.kw["bind"].begin() as connection:
            schedule = Schedule(Database(connection))  # Its writes join this transaction.
            if request_round:
                # This locks the project's row, so of two jobs that finish together, one sees that it is the last.
                schedule.hint_within(row.project_id, _ROUND_WITHIN_S)
            if attempt.error:
                connection.execute(update(ChoreRow).filter_by(**own_row).values(_failure(row, attempt.error)))
            elif not attempt.is_done:
                connection.execute(update(ChoreRow).filter_by(**own_row).values(holder="", not_before=0))
            else:
                connection.execute(delete(ChoreRow).filter_by(**own_row))
            if request_round and connection.scalar(pending_keys.limit(1)) is None:
                schedule.hint_within(row.project_id, 0)

    def _write(self, only_if: dict[str, Any], **values: Any) -> bool:
        with self._database.begin() as session:
            return (
                session.scalar(update(ChoreRow).filter_by(**only_if).values(values).returning(ChoreRow.key)) is not None
            )


def key_of(order: dict[str, Any]) -> str:
    return digest(order)


def _failure(row: ChoreRow, error: str) -> dict[str, Any]:
    pause = min(_LONGEST_BACK_OFF_S, 2 ** min(row.failures, 10))
    return {"holder": "", "error": error, "failures": row.failures + 1, "not_before": time.time() + pause}
