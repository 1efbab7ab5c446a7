"""The folder that an export goes into."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fewframes.errors import InputError

CONTENTS = "contents.json"


@contextmanager
def export_folder(out: Path) -> Iterator[Path]:
    """Yield a folder whose entries move to `out` on success. It lies inside `out`, which may be a mount point."""
    is_new = not out.exists()
    if not is_new and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists and is not an empty folder: choose another place, or remove it")
    unfinished = out / "unfinished"
    unfinished.mkdir(parents=True)
    try:
        yield unfinished
        for entry in sorted(unfinished.iterdir(), key=lambda entry: entry.name == CONTENTS):
            entry.rename(out / entry.name)
    finally:
        shutil.rmtree(unfinished)
        if is_new and not any(out.iterdir()):
            out.rmdir()
