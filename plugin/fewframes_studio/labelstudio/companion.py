"""The project that goes with a video project, where people answer: finding it, making it, and keeping it in step."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

from fewframes.digest import digest
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.protocol import Json

_LONGEST_TITLE = 50
_MARKER = re.compile(r"\[fewframes \w+ of (\d+)-\w+]")
_LINK_TEXT = "fewframes dashboard"
_LINK = re.compile(rf'(<p>)?<a [^<>]*?href="(?P<address>[^"]*)"[^<>]*>{_LINK_TEXT}</a>(?(1)</p>)')


@dataclass(frozen=True)
class Kind:
    """signature: a piece of the labeling config that only this kind has."""

    name: str
    signature: str
    description: str
    instructions: str


FRAMES = Kind(
    "frames",
    "$context",
    "Single frames to box.",
    "<p>Box <b>every</b> object in the picture: move the suggested boxes that are off, delete the wrong ones and draw "
    "the missing ones. Then submit with Ctrl+Enter. Submit a picture with no objects without boxes, and skip one that "
    "you cannot judge.</p><p>Start with <b>Label All Tasks</b>, which serves the most useful frames first.</p>",
)
CONCEPTS = Kind(
    "concepts",
    "$cells",
    "Shots to tag.",
    "<p>Say whether each shot shows the concept named in the coloured banner. <b>The concept changes from time to "
    "time</b>, and the colour with it. Answer Skip where you cannot tell: someone else then gets that shot.</p>"
    "<p>One shot: press 1, 2 or 3, then Ctrl+Enter. A grid: click the pictures that are Positive, press N if all "
    "the rest are Negative, then Ctrl+Enter. A picture left blank has no answer.</p>"
    "<p>Start with <b>Label All Tasks</b>, which serves the most useful shots first.</p>",
)


def identity_of(project: Json) -> str:
    """Ids are reused, so a project is known by its creation time as well."""
    return f"{project['id']}-{digest(project['created_at'])}"


def source_id_of(project: Json) -> int | None:
    """For a companion, the id of the video project that it serves."""
    marker = _MARKER.search(project["description"] or "")
    return int(marker[1]) if marker else None


def find_companion(client: Client, source: Json, kind: Kind, remembered_id: int | None = None) -> Json | None:
    project = client.find(f"/api/projects/{remembered_id}") if remembered_id is not None else None
    if project is not None:
        # People may rewrite the description, but another project under the same id has another config too.
        lost_its_marker = source_id_of(project) is None and kind.signature in project["label_config"]
        if lost_its_marker or _marker(source, kind) in (project["description"] or ""):
            return dict(project)
    projects = client.pages("/api/projects", "results", 100, include="id,description")
    marked_ids = [project["id"] for project in projects if _marker(source, kind) in (project["description"] or "")]
    # The later ones are copies.
    return dict(client.get(f"/api/projects/{min(marked_ids)}")) if marked_ids else None


def list_companion_ids(projects: Sequence[Json]) -> set[int]:
    """Return the ids of the `projects` that serve another of them. Of those with the same marker, the first does."""
    expected_markers = {_marker(project, kind) for project in projects for kind in (FRAMES, CONCEPTS)}
    ids_by_marker: dict[str, int] = {}
    for project in sorted(projects, key=lambda project: project["id"]):
        if (marker := _MARKER.search(project["description"] or "")) and marker[0] in expected_markers:
            ids_by_marker.setdefault(marker[0], project["id"])
    return set(ids_by_marker.values())


def convert_to_companion(client: Client, project_id: int, source: Json, kind: Kind, label_config: str | None) -> None:
    """Replace the project's marker with that of `source`, and add the config and instructions if it lacks them."""
    project = client.get(f"/api/projects/{project_id}")
    description = _MARKER.sub("", project["description"] or "").strip()
    changes = {
        "description": f"{description} {_marker(source, kind)}".strip(),
        "expert_instruction": project["expert_instruction"] or kind.instructions,
    }
    if label_config and kind.signature not in project["label_config"]:
        changes["label_config"] = label_config
    client.patch(f"/api/projects/{project_id}", changes)


def create_companion(client: Client, source: Json, kind: Kind, label_config: str) -> Json:
    suffix = f" · {kind.name}"
    body = {
        "title": (source["title"] or "Videos")[: _LONGEST_TITLE - len(suffix)].rstrip() + suffix,
        "description": f"{kind.description} Press Label All Tasks. {_marker(source, kind)}",
        "expert_instruction": kind.instructions,
        "label_config": label_config,
    }
    return dict(client.post("/api/projects", body))


def keep_marked(client: Client, companion: Json, source: Json, kind: Kind) -> None:
    if _marker(source, kind) not in (companion["description"] or ""):
        description = f"{companion['description'] or ''} {_marker(source, kind)}".strip()
        client.patch(f"/api/projects/{companion['id']}", {"description": description})


def keep_linked(client: Client, companion: Json, address: str) -> None:
    """The instructions link to the dashboard, or with no `address` do not. What else they say is the admin's."""
    text = companion["expert_instruction"] or ""
    found = _LINK.search(text)
    if (html.unescape(found["address"]) if found else "") != address:
        link = f'<p><a href="{html.escape(address)}">{_LINK_TEXT}</a></p>' if address else ""
        text = text[: found.start()] + link + text[found.end() :] if found else text + link
        client.patch(f"/api/projects/{companion['id']}", {"expert_instruction": text})


def _marker(source: Json, kind: Kind) -> str:
    return f"[fewframes {kind.name} of {identity_of(source)}]"
