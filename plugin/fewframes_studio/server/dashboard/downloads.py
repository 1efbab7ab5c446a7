"""The downloads page, for the exports of either mode."""

import re
import time
from pathlib import Path

from flask import Blueprint, Response, abort, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from fewframes_studio.server.dashboard.context import context, project, project_folder
from fewframes_studio.server.dashboard.modes import MODES

pages = Blueprint("downloads", __name__, url_prefix="/projects/<int:project_id>/downloads")


@pages.get("")
def index() -> str:
    paths = {name: _zip_path(name) for name in MODES[project().mode].exports}
    jobs = {name: context().exports.jobs.get(path) for name, path in paths.items()}
    files = {name: path.stat() for name, path in paths.items() if path.exists()}
    return render_template("downloads.html", jobs=jobs, files=files, now=time.time())


@pages.post("/<format_name>")
def prepare(format_name: str) -> ResponseReturnValue:
    include_unverified = "include_unverified" in request.form
    context().exports.start(project().id, format_name, _zip_path(format_name), include_unverified)
    return redirect(url_for(".index", project_id=project().id), 303)


@pages.get("/<format_name>")
def fetch(format_name: str) -> Response:
    if not (path := _zip_path(format_name)).exists():
        abort(404, "That export has not been prepared.")
    title = re.sub(r"\W+", "-", project().title).strip("-") or f"project-{project().id}"
    response = send_file(path, as_attachment=True, download_name=f"{title}-{format_name}.zip")
    response.cache_control.private = True
    return response


def _zip_path(format_name: str) -> Path:
    if format_name not in MODES[project().mode].exports:
        abort(404, "There is no such format.")
    return (project_folder() / "downloads" / f"{format_name}.zip").absolute()
