"""Finding the tasks that have changed in Label Studio, without listing all of a large project."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

from fewframes.digest import digest
from fewframes.memo import Memo
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.protocol import Json

if TYPE_CHECKING:
    from fewframes_studio.labelstudio.tasks import Task

# Ids are reused, and not every change moves `updated_at`.
_STAMPED = ("id", "created_at", "updated_at", "total_annotations", "cancelled_annotations", "total_predictions")
_WHOLE_UP_TO = 300
_LATEST_FIRST = json.dumps({"ordering": ["tasks:-updated_at"]})
_LATEST_PAGE = 50
_SWEEP_EVERY_S = 10


def stamp_of(task: Json) -> str:
    return digest(*(task[key] for key in _STAMPED))


@dataclass
class _Sweep:
    page: int = 0
    at: float = 0


class Listing:
    """`known` is brought up to date between the two calls."""

    def __init__(self, client: Client, project_id: int, known: Mapping[int, Task], memo: Memo) -> None:
        self._client, self._project_id, self._known = client, project_id, known
        self._sweep = memo.get(("sweep", project_id), None, _Sweep)
        self._totals: Json | None = None

    def changed(self) -> set[int]:
        """In a large project, from the latest change back to where nothing is new."""
        if len(self._known) <= _WHOLE_UP_TO:
            return self._all_changed()
        changed: set[int] = set()
        for page in count(1):
            reply = self._page(page, _LATEST_PAGE, query=_LATEST_FIRST)
            if page == 1 and self._holds_more_than(reply):
                self._totals = reply
            changed |= self._differing(reply["tasks"])
            if not self._differing(reply["tasks"][-_LATEST_PAGE // 5 :]):
                break
            if len(changed) > _WHOLE_UP_TO:
                return self._all_changed()
        # Bulk actions leave `updated_at` alone, so the project is also gone through, a page now and then.
        if time.monotonic() > self._sweep.at + _SWEEP_EVERY_S:
            swept = self._page(self._sweep.page + 1, _WHOLE_UP_TO)["tasks"]
            self._sweep.page, self._sweep.at = self._sweep.page + 1 if swept else 0, time.monotonic()
            changed |= self._differing(swept)
        return changed

    def missed(self) -> set[int]:
        """Something was deleted that the latest changes did not explain."""
        return self._all_changed() if self._totals and self._holds_more_than(self._totals) else set()

    def _all_changed(self) -> set[int]:
        self._totals, options = None, {"project": self._project_id, "include": ",".join(_STAMPED)}
        listed = list(self._client.pages("/api/tasks", "tasks", 1000, **options))
        # A task can slip between two pages, so those that seem gone are asked for too.
        return self._differing(listed) | self._known.keys() - {task["id"] for task in listed}

    def _page(self, page: int, size: int, **query: str) -> Json:
        options = {"project": self._project_id, "include": ",".join(_STAMPED), **query}
        nothing = {"tasks": [], "total": 0, "total_annotations": 0, "total_predictions": 0}
        return self._client.find("/api/tasks", page=page, page_size=size, **options) or nothing

    def _differing(self, listed: Iterable[Json]) -> set[int]:
        return {task["id"] for task in listed if getattr(self._known.get(task["id"]), "stamp", "") != stamp_of(task)}

    def _holds_more_than(self, totals: Json) -> bool:
        tasks = self._known.values()
        return bool(
            len(tasks) > totals["total"]
            or sum(not a["was_cancelled"] for task in tasks for a in task.annotations) > totals["total_annotations"]
            or sum(len(task.predictions) for task in tasks) > totals["total_predictions"]
        )
