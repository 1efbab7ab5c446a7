"""A round's side of the chores."""

import time
from collections.abc import Generator, Iterable, Mapping, Sequence
from itertools import islice
from typing import get_args

from pydantic import BaseModel

from fewframes.loop.learner import Model
from fewframes.loop.platform import Stretch
from fewframes.store.chores import Chores, Kind, key_of
from fewframes.store.reports import Reports
from fewframes.store.step import Step
from fewframes_studio.labelstudio.companion import identity_of
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.orders import ScoringOrder

_MOST_CHORES, _MOST_STRETCHES = 256, 64


class Handout:
    """in_hand: the keys of the project's chores when the round began. given_up: tasks whose chore keeps failing."""

    def __init__(self, link: Link) -> None:
        self._link, self._project_id, self._chores = link, link.source["id"], Chores(link.database)
        rows = self._chores.of(self._project_id)
        self.in_hand, self.given_up = [row.key for row in rows], set[int]()
        for row in filter(lambda row: row.error, rows):
            tasks = list(map(int, row.content.get("media", ())))
            link.report(*(("indexing", f"task {tasks[0]}: {row.error}") if tasks else ("scoring", row.error)))
            self.given_up.update(tasks if row.failures > 2 else ())

    def index(self, orders: Mapping[Kind, Iterable[BaseModel]], left: int, total: int) -> bool:
        """Make these the project's chores, and return whether that changed any. `left` and `total` count tasks.

        Scoring chores stay only if `orders` does not name that kind.
        """
        contents = {
            kind: [order.model_dump(mode="json") for order in islice(orders.get(kind, ()), _MOST_CHORES)]
            for kind in get_args(Kind)
            if kind != "score" or kind in orders
        }
        changes = [self._chores.post(self._project_id, kind, listed) for kind, listed in contents.items()]
        reports, is_busy = Reports(self._link.database, self._project_id), any(contents.values())
        self.step = reports.read(Step)
        if is_busy or self.step.name:
            self.step = self.step.advanced("Indexing", total - left if is_busy else total, total, time.time())
            reports.write(self.step)
        return any(changes)

    def share(self, stretches: Sequence[Stretch], model: Model) -> Generator[Stretch]:
        """The round takes these chores as any other worker does."""
        if not self._link.server.redis_url.get_secret_value():
            self._chores.post(self._project_id, "score", [])
            yield from stretches
            return
        identity = identity_of(self._link.source)
        orders = [
            ScoringOrder(identity=identity, model=model, stretch=stretch).model_dump(mode="json")
            for stretch in stretches[:_MOST_STRETCHES]
        ]
        self._chores.post(self._project_id, "score", orders)
        for stretch, order in zip(stretches, orders, strict=False):
            with self._chores.taken(self._project_id, key_of(order), self._link.server.lease_s) as attempt:
                if attempt:
                    yield stretch
