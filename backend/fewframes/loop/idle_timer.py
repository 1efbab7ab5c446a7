"""Decides when annotators have stopped, so that their last answers are trained on."""

import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from pydantic import BaseModel

from fewframes.files import read_record, write_record
from fewframes.loop.fencing import LeaseCheck

_HISTORY_LENGTH = 10
_INTERVAL_FACTOR = 3
"""A pause counts as idle after this many median intervals, or slow annotators would start a training per answer."""
_MAX_DELAY_FACTOR = 6


class _LabelHistory(BaseModel):
    """change_times: when rounds first saw each of the latest values of `label_hash`, oldest first."""

    label_hash: str = ""
    change_times: list[float] = []


def update_idle_deadline(
    project_directory: Path, label_hash: str, min_delay_s: float, check_lease: LeaseCheck
) -> float:
    """Record a change of `label_hash`, and return the time at which the project is idle if no other follows."""
    path = project_directory / "label_history.json"
    history = read_record(path, _LabelHistory)
    if history.label_hash != label_hash:
        change_times = [*history.change_times, time.time()][-_HISTORY_LENGTH:]
        history = _LabelHistory(label_hash=label_hash, change_times=change_times)
        check_lease()
        write_record(path, history)
    max_delay_s = _MAX_DELAY_FACTOR * min_delay_s
    # Longer intervals are breaks, and do not measure the time per answer.
    intervals = [end - start for start, end in pairwise(history.change_times) if end - start < max_delay_s]
    delay_s = _INTERVAL_FACTOR * median(intervals or [0])
    return history.change_times[-1] + min(max(delay_s, min_delay_s), max_delay_s)
