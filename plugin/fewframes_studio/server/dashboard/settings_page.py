"""The settings page, for either mode."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fewframes.detection.catalogue import allowed_detectors
from fewframes.errors import InputError
from fewframes.store.reports import Reports
from fewframes_studio.labelstudio.extra_params import ProjectSettings
from fewframes_studio.labelstudio.renames import RemovedLabels
from fewframes_studio.server.dashboard.context import context, project
from fewframes_studio.server.dashboard.form import changes_in, fields_of
from fewframes_studio.server.dashboard.saved_settings import saved_settings

pages = Blueprint("settings", __name__)

CHOICE_HELP = {
    "boxes": {
        "strategy": {
            "auto": "Where the tracks are most likely to be wrong. Rare classes count more.",
            "s1": "Where doubt about the boxes' places (Δn, ΔH) and about their classes (C) disagree most.",
            "s1-fixed": "Like s1, without balancing the two kinds of doubt first.",
            "s2": "Where the two kinds of doubt add up to the most.",
            "entropy": "Where the detector is least sure of a box (C).",
            "random": "Any frames, as a baseline to compare with.",
            "uniform": "The middle of the widest gap between frames, whatever the detector says.",
        },
        "spacing": {
            "greedy": "One at a time, each far from the labelled and queued frames.",
            "curve": "Midway between labelled frames. It tends to pick runs of neighbours.",
            "none": "By score alone.",
        },
        "video_order": {
            "auto": "Follows the setting Frame tasks.",
            "ready": "The best tracks first, for review.",
            "informative": "The most doubtful first, for teaching the model.",
        },
    },
    "concepts": {
        "strategy": {
            "auto": "A mix of relevance and uncertainty.",
            "relevance": "The most probable shots first. It finds positives fastest.",
            "uncertainty": "The shots nearest the boundary between positive and negative first.",
            "random": "Any shots, as a baseline to compare with.",
        },
        "view": {"single": "One shot at a time, answered with a key.", "grid": "Many shots at once, with the mouse."},
    },
}
_EXAMPLES = {
    "concepts": "car: a car or a van\ndog",
    "teams": "North: ann@example.com, bo@example.com",
    "renamed_labels": "old name: new name",
}


@pages.route("/projects/<int:project_id>/settings", methods=["GET", "POST"])
def form() -> ResponseReturnValue:
    with saved_settings() as saved:
        if request.method != "POST":
            return _page(saved.current)
        try:
            saved.change(changes_in(request.form, saved.current))
        except InputError as error:
            return _page(saved.current, str(error)), 422
    flash("Saved in Label Studio. The settings apply from the next round.")
    return redirect(url_for(".form", project_id=project().id), 303)


@pages.post("/projects/<int:project_id>/renames")
def confirm_rename() -> ResponseReturnValue:
    """Add one entry to `renamed_labels`. An empty `new_name` leaves the answers of `old_name` unused."""
    old_name = request.form.get("old_name", "").strip()
    new_name = request.form.get("new_name", "")
    removed = _read_removed_labels()
    if old_name not in map(str.strip, removed.names) or new_name not in ("", *removed.candidates):
        abort(409, "The project's labels have changed. Go back, reload the page and try again.")
    with saved_settings() as saved:
        saved.change({"renamed_labels": saved.current.renamed_labels | {old_name: new_name}})
    flash(f"The answers of “{old_name}” " + (f"now count as “{new_name}”." if new_name else "stay unused."))
    return redirect(url_for(".form", project_id=project().id), 303)


def _read_removed_labels() -> RemovedLabels:
    return Reports(context().database, project().id).read(RemovedLabels)


def _page(settings: ProjectSettings, error: str = "") -> str:
    detectors = dict.fromkeys(allowed_detectors(context().settings), "")
    fields = fields_of(settings, {**CHOICE_HELP[settings.mode], "detector": detectors})
    fields.sort(key=lambda field: (field.name == "paused", field.name == "renamed_labels"))
    removed = _read_removed_labels()
    # The next round has yet to see the latest confirmation.
    removed.names = [
        name for name in removed.names if settings.renamed_labels.get(name.strip()) not in ("", *removed.candidates)
    ]
    return render_template("settings.html", fields=fields, error=error, examples=_EXAMPLES, removed=removed)
