"""Doing something at intervals, beside other work."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from fewframes.errors import FewframesError

logger = logging.getLogger(__name__)

_cpu_time_lock = threading.Lock()
_periodic_cpu_s = 0.0


@dataclass
class PeriodicTask:
    """succeeded_at: the `time.monotonic()` at which the action last returned, or at which the thread started."""

    succeeded_at: float = field(default_factory=time.monotonic)

    def has_succeeded_within(self, max_age_s: float) -> bool:
        """Return False if the action has been failing or blocked for `max_age_s`."""
        return time.monotonic() - self.succeeded_at < max_age_s


@contextmanager
def repeating(action: Callable[[], object], every_s: float, retry_delay_s: float = 0) -> Iterator[PeriodicTask]:
    """From a thread, first after `every_s`.

    If `action` raises, the error is logged and the next call is delayed by a further `retry_delay_s`. Consecutive
    identical errors are logged once.
    """
    stopped = threading.Event()
    task = PeriodicTask()

    def repeat() -> None:
        last_error = ""
        recorded_cpu_s = 0.0
        while not stopped.wait(every_s + (retry_delay_s if last_error else 0)):
            try:
                action()
            except Exception as error:
                if repr(error) != last_error:
                    logger.error("%s", error, exc_info=not isinstance(error, FewframesError))
                last_error = repr(error)
            else:
                last_error = ""
                task.succeeded_at = time.monotonic()
            thread_cpu_s = time.thread_time()
            _add_periodic_cpu_time(thread_cpu_s - recorded_cpu_s)
            recorded_cpu_s = thread_cpu_s

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield task
    finally:
        stopped.set()
        thread.join()


def get_periodic_cpu_time() -> float:
    """Return the CPU seconds that all `repeating` threads of this process have used."""
    return _periodic_cpu_s


def _add_periodic_cpu_time(cpu_s: float) -> None:
    global _periodic_cpu_s
    with _cpu_time_lock:
        _periodic_cpu_s += cpu_s
