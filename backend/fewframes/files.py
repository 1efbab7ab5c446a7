"""Writing files that other processes may be reading, and that other users must not."""

import logging
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fewframes.damage import discard_damaged

logger = logging.getLogger(__name__)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` on success, so that a crash never leaves half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_record[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """For what can be worked out again: a missing or damaged file gives a blank record."""
    try:
        return model.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return model()
    except ValidationError:
        discard_damaged(path)
        return model()


def write_record(path: Path, record: BaseModel) -> None:
    with replacing(path) as temporary:
        temporary.write_text(record.model_dump_json(), encoding="utf-8")


def make_private_directory(directory: Path) -> None:
    """Create `directory`, or take other users' access to an existing one away.

    The setgid bit marks a directory that a group shares on purpose, so that group keeps its access. Without it, a
    directory that other accounts write to, such as /tmp or one with workers of several users, is not changed.
    """
    directory.mkdir(mode=stat.S_IRWXU, parents=True, exist_ok=True)
    mode = stat.S_IMODE(directory.stat().st_mode)
    if not (excess_bits := mode & (stat.S_IRWXO if mode & stat.S_ISGID else stat.S_IRWXO | stat.S_IRWXG)):
        return
    if mode & stat.S_ISGID or not (mode & stat.S_ISVTX or _has_other_writers(directory)):
        with suppress(PermissionError):  # Only the owner may change the mode.
            directory.chmod(mode & ~excess_bits)
            return
    _warn_public_directory(directory, mode)


def _has_other_writers(directory: Path) -> bool:
    """Root does not count, as no mode locks it out."""
    return any(path.lstat().st_uid not in (0, directory.stat().st_uid) for path in directory.glob("*/"))


@cache
def _warn_public_directory(directory: Path, mode: int) -> None:
    logger.warning("other users can access %s (mode %o): set its mode to 700, or 2770 for a group", directory, mode)
