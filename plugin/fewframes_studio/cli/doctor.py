"""The command that checks a set-up."""

from collections import Counter
from typing import Annotated

import typer

from fewframes.errors import InputError
from fewframes_studio.labelstudio.ssrf_guard import build_guard_advice, format_environment
from fewframes_studio.settings import ServerSettings

app = typer.Typer()

_COLOURS = {"ok": "green", "skipped": "dim", "warning": "yellow", "failed": "bold red"}


@app.command()
def doctor(
    project_id: Annotated[
        int | None, typer.Argument(metavar="[ID]", help="A project, connected or not. Default: every connected one.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Where Label Studio reaches `fewframes serve`.")] = None,
    label_studio_env: Annotated[
        bool, typer.Option("--label-studio-env", help="Only print the variables with which Label Studio may call us.")
    ] = False,
) -> None:
    """Check the set-up, and say how to fix what is wrong. Changes nothing in Label Studio."""
    if label_studio_env:
        _print_guard_environment(ServerSettings.load(url))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from fewframes_studio.doctor.examination import examine

    settings, console, counts = ServerSettings.load(url), Console(highlight=False), Counter[str]()
    if not console.is_terminal:
        console.width = 1000  # One line a finding, for grep and for logs.
    with console.status("Checking"):
        for finding in examine(settings, project_id):
            counts[finding.level] += 1
            row = Table.grid(padding=(0, 1))
            row.add_column(width=7, style=_COLOURS[finding.level])
            row.add_column(min_width=22, no_wrap=True)
            row.add_column(overflow="fold")
            # Titles and causes are other people's text, and must not steer the terminal.
            detail = "".join(letter if letter.isprintable() else " " for letter in finding.detail)
            row.add_row(finding.level, finding.check, Text(detail))
            if finding.fix:
                row.add_row("", "", Text(f"→ {finding.fix}.", "bold"))
            console.print(row)
            if finding.environment:  # Not folded, so that it can be copied.
                console.print(Text(format_environment(finding.environment)), soft_wrap=True)
    console.print("\n" + ", ".join(f"{counts[level]} {level}" for level in _COLOURS if counts[level]) + ".")
    raise typer.Exit(1 if counts["failed"] else 0)


def _print_guard_environment(settings: ServerSettings) -> None:
    instruction, environment = build_guard_advice(settings.backend_url, settings.allowed_hosts)
    if not environment:
        raise InputError(instruction)
    print(format_environment(environment))
