"""Results that a worker keeps from one round of a project to the next. All of them can be worked out again."""

from collections.abc import Callable, Hashable
from typing import Any


class Memo:
    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[object, Any]] = {}

    def get[Value](self, name: Hashable, made_from: object, make: Callable[[], Value]) -> Value:
        """The value kept under `name`, for as long as `made_from` stays equal."""
        if (kept := self._kept.get(name)) is None or kept[0] != made_from:
            kept = self._kept[name] = made_from, make()
        value: Value = kept[1]
        return value

    def forget(self, name: Hashable) -> None:
        self._kept.pop(name, None)

    def clear(self) -> None:
        self._kept.clear()
