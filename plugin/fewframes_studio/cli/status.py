"""The command that shows the projects in the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from fewframes_studio.settings import ServerSettings

if TYPE_CHECKING:
    from rich.text import Text

    from fewframes.store.database import Database
    from fewframes.store.tables import ProjectRow

app = typer.Typer()

_STYLES = {"working": "cyan", "waiting": "yellow", "failing": "red", "paused": "yellow", "ready": "green"}
_MOST_LINES, _BAR_WIDTH = 10, 24


@app.command()
def status(
    show_all: Annotated[bool, typer.Option("--all", help="List every video, concept and problem.")] = False,
) -> None:
    """Show what each connected project is doing, how its results stand, and its problems."""
    from rich.console import Console

    from fewframes.store.database import open_database
    from fewframes.store.schedule import Schedule
    from fewframes_studio.server.password import where_password_is

    settings = ServerSettings.load()
    database = open_database(settings.database_url.get_secret_value(), settings.data_dir)
    console, rows = Console(soft_wrap=True, markup=False, highlight=False, emoji=False), Schedule(database).all()
    for row in rows:
        console.print(*_lines(settings, database, row, 10**9 if show_all else _MOST_LINES), "", sep="\n")
    if not rows:
        console.print(f"No project is connected to the store in {settings.data_dir}.")
    console.print(f"Dashboard: {settings.dashboard_url} ({where_password_is(settings)})", style="dim")


def _lines(settings: ServerSettings, database: Database, row: ProjectRow, most: int) -> Iterator[Text]:
    from rich.text import Text

    from fewframes.store.incidents import Incidents
    from fewframes_studio.labelstudio.tasks import stored_standings
    from fewframes_studio.reports.problems import Problem
    from fewframes_studio.reports.state import State
    from fewframes_studio.reports.wording import ago

    state = State.of(database, row)
    yield Text.assemble((f"{row.id} {_printable(row.title)}", "bold"), (f"  {row.headline}".rstrip(), "dim"))
    filled = round(_BAR_WIDTH * (state.share_done or 0))
    bar = "" if state.share_done is None else f" [{'#' * filled:-<{_BAR_WIDTH}}]"
    yield Text.assemble((f"  {state.name}{bar}", _STYLES[state.tone]), f"  {state.detail}".rstrip())
    standings = sorted(stored_standings(database, row.id).items(), key=lambda item: item[1].f1 or 0)
    for task_id, standing in standings[:most]:
        yield Text(f"  task {task_id}: {standing}")
    if len(standings) > most:
        yield Text(f"  and {len(standings) - most:,} more, none of them worse (--all lists them)", "dim")
    if row.mode == "concepts":
        yield from (Text(f"  {_printable(line)}") for line in _concept_lines(settings, row, most))
    incidents = Incidents(database, row.id).latest(most)
    # Of those that are over, only the last.
    for incident in [incident for incident in incidents if incident.ended_at is None] or incidents[:1]:
        problem, cause = Problem.of(incident), f"{incident.subject}: {_printable(incident.cause)}"
        if problem.ended_at is None:
            yield Text.assemble((f"  {problem.heading}", "red"), f" (began {ago(problem.began_at)})")
            yield Text(f"    {cause}\n    Fix: {problem.fix}")
        else:
            yield Text(f"  Last problem, ended {ago(problem.ended_at)}: {cause}", "dim")
    if len(row.problems) > most:
        yield Text(f"  and {len(row.problems) - most:,} more problems (--all lists them)", "dim")


def _concept_lines(settings: ServerSettings, row: ProjectRow, most: int) -> Iterator[str]:
    from fewframes.concepts.results import Results
    from fewframes_studio.server.teams import team_link

    summary = Results(settings.project_folder(row.identity)).summary
    yield from (f"{concept.name}: {concept}" for concept in summary.concepts[:most])
    if len(summary.concepts) > most:
        yield f"and {len(summary.concepts) - most:,} more (--all lists them)"
    for team in summary.teams:
        share = f" of {team.needed:,}" if team.needed else ""
        yield f"team {team.name}: {team.answers:,}{share} answers, {team_link(settings, row, team.name)}"
        if team.unknown:
            yield f"  not users of Label Studio: {', '.join(team.unknown)}"


def _printable(text: str) -> str:
    """A title must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
