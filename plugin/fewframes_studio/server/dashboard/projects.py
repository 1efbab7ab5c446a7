"""The list of projects, and what every project has: its state, its problems, Retrain now and Pause."""

import re

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fewframes.store.incidents import Incidents
from fewframes_studio.reports.problems import Problem
from fewframes_studio.reports.state import State
from fewframes_studio.server.dashboard.context import PAGE_SIZE, context, page_number, project
from fewframes_studio.server.dashboard.modes import MODES
from fewframes_studio.server.dashboard.saved_settings import saved_settings

pages = Blueprint("projects", __name__)


def load_project() -> None:
    """Takes `project_id` out of the route's arguments, so that views need not name it."""
    if (project_id := (request.view_args or {}).pop("project_id", None)) is not None:
        row = context().schedule.get(project_id) if project_id < 2**63 else None
        if row is None:
            abort(404, f"Project {project_id} is not connected.")
        g.project, g.state = row, State.of(context().database, row)


@pages.get("/", strict_slashes=False)
def index() -> str:
    # Others are only hints about a project that may not be ours, unless rounds fail before they can tell.
    rows = [row for row in context().schedule.all() if row.identity or row.failures]
    shown = rows[(page_number() - 1) * PAGE_SIZE :][:PAGE_SIZE]
    projects = [(row, State.of(context().database, row)) for row in shown]
    has_next = len(rows) > page_number() * PAGE_SIZE
    return render_template("projects.html", projects=projects, page=page_number(), has_next=has_next)


@pages.get("/projects/<int:project_id>")
def front() -> ResponseReturnValue:
    endpoint = next(iter(MODES[project().mode].tabs.values()), ".problems")
    return redirect(url_for(endpoint, project_id=project().id))


@pages.get("/projects/<int:project_id>/state")
def state() -> str:
    """The heading of a project's pages, which they keep up to date from here."""
    return render_template("project.html")


@pages.get("/projects/<int:project_id>/problems")
def problems() -> str:
    rows = Incidents(context().database, project().id).latest(PAGE_SIZE + 1, (page_number() - 1) * PAGE_SIZE)
    shown = [Problem.of(row) for row in rows[:PAGE_SIZE]]
    return render_template("problems.html", problems=shown, page=page_number(), has_next=len(rows) > PAGE_SIZE)


@pages.post("/projects/<int:project_id>/retrain")
def retrain() -> ResponseReturnValue:
    if g.state.is_paused:
        abort(409, "A paused project is not trained. Resume it first.")
    context().schedule.hint(project().id, retrain=True)
    flash("Training starts as soon as a worker is free, if there are answers to learn from.")
    return back()


@pages.post("/projects/<int:project_id>/<any(pause, resume):action>")
def pause(action: str) -> ResponseReturnValue:
    with saved_settings() as saved:
        saved.change({"paused": action == "pause"})
    return back()


def back() -> ResponseReturnValue:
    """To the page with the button. Only its path is used, as a proxy may hide the host."""
    page = re.sub(r"^https?://[^/]*", "", request.referrer or "")
    is_ours = page.startswith(url_for("dashboard.projects.index").rstrip("/"))
    return redirect(page if is_ours else url_for("dashboard.projects.front", project_id=project().id), 303)
