"""Ends a process whose job hangs. A blocked thread cannot be interrupted, and would have its lease renewed for ever.

Detectors report no progress during a training, so progress is inferred from CPU time and network reads.
"""

import faulthandler
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

import psutil

from fewframes.repeating import get_periodic_cpu_time, repeating
from fewframes.store.database import Database
from fewframes.store.lease_owners import fail_thread_leases
from fewframes_studio.settings import ServerSettings

logger = logging.getLogger(__name__)

_CHECKS_PER_TIMEOUT = 20
_MIN_CPU_FRACTION = 0.005
"""Of one core. Idle thread pools and polling loops use less, and a job at nice 19 on a busy core gets about 1.5%."""
_MODULES_WITH_TIMEOUTS = ("huggingface_hub", "fewframes_studio.remote")
"""They wait for a download in native threads, or for another backend's training, and enforce their own timeouts."""
_STDERR_DESCRIPTOR = 2


@contextmanager
def exit_on_timeout(settings: ServerSettings, database: Database) -> Iterator[None]:
    """Exit with status 1 if the block makes no progress for `stall_timeout_s`, or runs for `job_timeout_s`.

    The block's leases are first released with an error, so that other projects get the replacement process.
    """
    monitor = ProgressMonitor(settings.stall_timeout_s)
    deadline = time.monotonic() + settings.job_timeout_s

    def restart_native_timer() -> None:
        """Cover native code that holds the GIL, which blocks `check_timeouts` too."""
        faulthandler.dump_traceback_later(2 * settings.stall_timeout_s, exit=True, file=_STDERR_DESCRIPTOR)

    def check_timeouts() -> None:
        restart_native_timer()
        if time.monotonic() > deadline:
            cause = f"the job was stopped after {settings.job_timeout_s:g} s (FEWFRAMES_JOB_TIMEOUT_S)"
        elif monitor.count_idle_samples() >= _CHECKS_PER_TIMEOUT:
            cause = f"the job made no progress for {settings.stall_timeout_s:g} s (FEWFRAMES_STALL_TIMEOUT_S)"
        else:
            return
        try:
            logger.error("%s, at:\n%s", cause, "".join(traceback.format_stack(monitor.get_frame())).rstrip())
            fail_thread_leases(database, monitor.thread_id, cause, settings.stall_timeout_s)
        finally:
            os._exit(1)

    restart_native_timer()
    try:
        with repeating(check_timeouts, settings.stall_timeout_s / _CHECKS_PER_TIMEOUT):
            yield
    finally:
        faulthandler.cancel_dump_traceback_later()


class ProgressMonitor:
    """Observes the thread that creates it, and the CPU time of its process."""

    def __init__(self, timeout_s: float) -> None:
        self.thread_id = threading.get_ident()
        self._min_cpu_s = timeout_s * _MIN_CPU_FRACTION
        self._idle_sample_count = 0
        self._cpu_s_at_progress = 0.0
        self._last_frame: FrameType | None = None

    def get_frame(self) -> FrameType:
        return sys._current_frames()[self.thread_id]

    def count_idle_samples(self) -> int:
        """Take a sample, and return how many in a row have shown no progress. A suspended process takes none."""
        cpu_s = _measure_job_cpu_time()
        self._idle_sample_count += 1
        # The sum decreases when a subprocess is orphaned.
        if self._is_using_network() or abs(cpu_s - self._cpu_s_at_progress) >= self._min_cpu_s:
            self._idle_sample_count = 0
            self._cpu_s_at_progress = cpu_s
        return self._idle_sample_count

    def _is_using_network(self) -> bool:
        previous_frame = self._last_frame
        self._last_frame = self.get_frame()
        modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(self._last_frame)]
        # Each socket read has its own frame object, so a new one means that the previous read has returned.
        is_new_read = modules[0] in ("socket", "ssl") and self._last_frame is not previous_frame
        return is_new_read or any(module.startswith(_MODULES_WITH_TIMEOUTS) for module in modules)


def _measure_job_cpu_time() -> float:
    """Return the CPU seconds of this process and its descendants, without lease renewals and the watchdog."""
    cpu_s = time.process_time() - get_periodic_cpu_time()
    own_times = os.times()
    cpu_s += own_times.children_user + own_times.children_system
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            times = child.cpu_times()
            cpu_s += times.user + times.system + times.children_user + times.children_system
    return cpu_s
