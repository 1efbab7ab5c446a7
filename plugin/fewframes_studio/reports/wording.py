"""Counts and times, as people say them."""

import time
from datetime import UTC, datetime

import humanize


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def roughly(seconds: float) -> str:
    return humanize.naturaldelta(max(1, seconds))


def ago(moment: float) -> str:
    return f"{roughly(time.time() - moment)} ago"


def clock(seconds: float) -> str:
    """A place in a video, or its length."""
    minutes, rest = divmod(int(max(0, seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def utc(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")
