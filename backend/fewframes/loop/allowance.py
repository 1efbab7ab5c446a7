"""Time for work that can wait."""

import time
from collections.abc import Callable

_CHECK_EVERY_S = 0.5


class Allowance:
    """Ends after `most_s`, or when something is waiting. `least_s` keeps quick annotators from starving the work."""

    def __init__(self, least_s: float, most_s: float, is_waiting: Callable[[], bool]) -> None:
        self._check_at, self._ends_at = time.monotonic() + least_s, time.monotonic() + most_s
        self._is_waiting, self.is_used_up = is_waiting, False

    def go_on(self) -> bool:
        if not self.is_used_up and (now := time.monotonic()) >= min(self._check_at, self._ends_at):
            self._check_at, self.is_used_up = now + _CHECK_EVERY_S, now >= self._ends_at or self._is_waiting()
        return not self.is_used_up
