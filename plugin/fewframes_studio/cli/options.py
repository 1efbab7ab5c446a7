"""Options and output that several commands share."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from fewframes.errors import InputError
from fewframes.limits import MOST_LABELS
from fewframes.progress import Progress

Classes = Annotated[str, typer.Option(help="Class names, separated by commas.", show_default=False)]
DetectorName = Annotated[str, typer.Option(help="A detector's name, a Hugging Face model or folder, or a URL.")]


def class_names(classes: str) -> list[str]:
    """A name's place is its class number, so a gap or a repeat is refused and not closed up."""
    listed = classes.strip(" ,;\r\n")
    names = [name.strip() for name in re.split(r"[,;\n]", listed)] if listed else []
    if len(names) > MOST_LABELS:
        raise InputError(f"{len(names):,} names are given, and the limit is {MOST_LABELS:,}")
    for name, count in Counter(names).items():
        if not name or count > 1:
            raise InputError(f"the list of names has {name} twice" if name else "the list of names has an empty one")
    return names


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """On standard error, which leaves standard output to the results."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
    )
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=Console(stderr=True), redirect_stdout=False
    ) as bars:
        steps: dict[str, progress.TaskID] = {}

        def show(step: str, done: int, total: int) -> None:
            if step not in steps:
                steps[step] = bars.add_task(step)
            bars.update(steps[step], completed=done, total=total)

        yield show
