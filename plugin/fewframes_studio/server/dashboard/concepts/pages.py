"""The routes. A unit goes by its key, which stays the same while videos come and go."""

from contextlib import closing

import numpy as np
from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fewframes.concepts.results import Results
from fewframes.concepts.tally import Tag
from fewframes.concepts.thumbnails import Thumbnails
from fewframes_studio.labelstudio import companion
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.concepts.overruling import overrule
from fewframes_studio.server.dashboard.concepts import figures
from fewframes_studio.server.dashboard.concepts.gallery import GALLERY_SIZE, SHOWN_TAGS, cards
from fewframes_studio.server.dashboard.context import context, page_number, project, project_folder
from fewframes_studio.server.teams import team_link

pages = Blueprint("concepts", __name__, url_prefix="/projects/<int:project_id>")


@pages.get("/reports")
def reports() -> str:
    summary = Results(project_folder()).summary
    chosen = [concept for concept in summary.concepts if concept.name == request.args.get("concept")]
    concepts = chosen or summary.concepts
    return render_template(
        "concepts/reports.html",
        summary=summary,
        chosen=chosen[0].name if chosen else None,
        passes=figures.passes_chart(concepts),
        frequency=figures.frequency_chart(concepts, summary.units),
        days=figures.days_chart(concepts),
        found=figures.found_chart(concepts),
        accuracy=figures.accuracy_chart(concepts),
    )


@pages.get("/teams")
def teams() -> str:
    summary = Results(project_folder()).summary
    links = {team.name: team_link(context().settings, project(), team.name) for team in summary.teams}
    return render_template("concepts/teams.html", summary=summary, links=links)


@pages.get("/gallery")
def gallery() -> str:
    results, page = Results(project_folder()), page_number()
    concepts, word = results.summary.concepts, request.args.get("label", "Positive")
    concept = next((c for c in concepts if c.name == request.args.get("concept")), concepts[0] if concepts else None)
    tag = SHOWN_TAGS.get(word, Tag.POSITIVE)
    return render_template(
        "concepts/gallery.html",
        concepts=concepts,
        concept=concept,
        words=SHOWN_TAGS,
        word=tag.word,
        cards=cards(results, concept.name, tag, page) if concept else [],
        page=page,
        has_next=bool(concept and concept.tags[tag.word] > page * GALLERY_SIZE),
    )


@pages.get("/shots/<fingerprint>/<int:frame>.jpg")
def picture(fingerprint: str, frame: int) -> Response:
    jpeg = _thumbnail(Results(project_folder()), fingerprint, frame) if fingerprint.isalnum() else None
    if jpeg is None:
        abort(404, "There is no such shot.")
    return Response(jpeg, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})


@pages.post("/shots/<int(max=18446744073709551615):key>/<any(Positive, Negative, Skip):ruling>")
def rule(key: int, ruling: str) -> ResponseReturnValue:
    results, name = Results(project_folder()), request.args.get("concept", "")
    catalogue = results.catalogue
    [unit] = catalogue.units_of(np.array([key], np.uint64)).tolist()
    if unit < 0 or name not in (concept.name for concept in results.summary.concepts):
        abort(404, "That shot or that concept is no longer in the project.")
    jpeg = _thumbnail(results, catalogue.fingerprints[catalogue.media[unit]], catalogue.key_frames[unit])
    with closing(Client.of(context().settings)) as client:
        source = client.get(f"/api/projects/{project().id}")
        found = companion.find_companion(client, source, companion.CONCEPTS, project().companion_id)
        if found is None or companion.identity_of(source) != project().identity:
            abort(409, "The concepts project is missing from Label Studio. Try again once it has been restored.")
        overrule(client, found["id"], name, catalogue, unit, SHOWN_TAGS[ruling], jpeg)
    context().schedule.hint(project().id, urgent=True)
    flash(f"That shot is now {ruling}. It moves there within seconds.")
    place = {key: request.args.get(key) for key in ("concept", "label", "page")}
    return redirect(url_for(".gallery", project_id=project().id, **place), 303)  # type: ignore[arg-type]


def _thumbnail(results: Results, fingerprint: str, frame: int) -> bytes | None:
    return Thumbnails(context().settings.data_dir, results.summary.index_version).load(fingerprint, frame)
