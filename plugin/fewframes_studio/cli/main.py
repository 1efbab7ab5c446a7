"""The command's entry point."""

import sys

import typer

from fewframes.errors import FewframesError
from fewframes_studio.cli import doctor, files, finish, projects, services, simulate, status

app = typer.Typer(
    help="Label a few frames, get the whole video.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (services.app, projects.app, status.app, doctor.app, finish.app, files.app):
    app.add_typer(commands)
app.add_typer(simulate.app, name="simulate")


def main() -> None:
    try:
        app(prog_name="fewframes")
    except (FewframesError, OSError) as error:
        sys.exit(f"fewframes: {error}")
