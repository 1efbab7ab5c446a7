"""Keeps a worker that has lost its lease from writing to a project's directory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

LeaseCheck = Callable[[], None]
"""Extends the project's lease, or raises if another worker owns it."""

_LOCK_TIMEOUT_S = 30


def skip_lease_check() -> None:
    """Serve as the LeaseCheck of a directory that only one process uses."""


@contextmanager
def lock_directory(directory: Path, check_lease: LeaseCheck = skip_lease_check) -> Iterator[None]:
    """Hold the write lock of `directory`, so that no other worker writes between `check_lease` and the block's end."""
    check_lease()  # The lock file would create the directory of a deleted project again.
    with FileLock(directory / ".lock", timeout=_LOCK_TIMEOUT_S):
        check_lease()
        yield
