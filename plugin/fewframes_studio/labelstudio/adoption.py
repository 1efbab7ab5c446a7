"""Adopting a companion project that was exported and imported again, in place of an empty new one."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from itertools import batched

from pydantic import BaseModel

from fewframes.store.reports import Reports
from fewframes_studio.labelstudio import companion
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.tasks import Task

_ANSWERED_FIRST = json.dumps({"ordering": ["tasks:-total_annotations"]})
_MAX_AWAITED_VIDEO_COUNT = 10
"""With so many videos fetched and none matched, a new companion is created. It is replaced if a later one matches."""
_MEDIA_BATCH_SIZE = 50


class ImportedTasks(BaseModel):
    """The tasks of the adopted project `companion_uid` whose media are still uploads of the exported project."""

    companion_uid: str = ""
    task_ids: list[int] = []


@dataclass(frozen=True, kw_only=True)
class ProjectContent:
    """What an imported companion must have in common with the video project.

    Attributes:
        fingerprints: The videos or images that have been fetched.
        is_fetching: Whether more will follow.
        shares_labels: Takes an imported project and the data of one of its answered tasks.
    """

    fingerprints: AbstractSet[str]
    is_fetching: bool
    shares_labels: Callable[[Json, Json], bool]


def open_companion(link: Link, kind: companion.Kind, label_config: str | None, content: ProjectContent) -> Json | None:
    """Return the companion. While that is missing or has no annotations, an imported one takes over.

    With `label_config` a missing companion is created, unless an imported one may match a video that is being fetched.
    """
    current = link.companion(kind, None)
    if current is not None and _has_annotations(current):
        return current
    is_missing = current is None and label_config is not None
    if not (_is_search_due(link, content) or is_missing):
        return current
    has_candidates = False
    for candidate in _list_imported_projects(link.client, kind, content):
        has_candidates = True
        tasks = list(link.client.pages("/api/tasks", "tasks", 1000, project=candidate["id"], include="id,data"))
        if any(name in content.fingerprints for task in tasks for name in _list_fingerprints(task["data"])):
            _adopt_project(link, kind, candidate, current, [task["id"] for task in tasks], label_config)
            return link.companion(kind, None)
    may_match_later = has_candidates and content.is_fetching and len(content.fingerprints) < _MAX_AWAITED_VIDEO_COUNT
    return link.companion(kind, label_config) if is_missing and not may_match_later else current


def replace_imported_media(
    link: Link, project: Json, tasks: Sequence[Task], replace_media: Callable[[Sequence[Task]], Collection[Task]]
) -> bool:
    """Upload the media of an adopted project's tasks again, and return whether any task was updated.

    An export has only URLs, which break when the exported project is deleted. `replace_media` returns the tasks that it
    has updated, and gets the others again in the next round.
    """
    reports = Reports(link.database, link.source["id"])
    imported = reports.read(ImportedTasks)
    if imported.companion_uid != companion.identity_of(project) or not imported.task_ids:
        return False
    pending_ids = set(imported.task_ids)
    for batch in batched([task for task in tasks if task.id in pending_ids], _MEDIA_BATCH_SIZE, strict=False):
        link.lease.renew()
        if replaced := replace_media(batch):
            pending_ids -= {task.id for task in replaced}
            reports.write(ImportedTasks(companion_uid=imported.companion_uid, task_ids=sorted(pending_ids)))
    return len(pending_ids) < len(imported.task_ids)


def _has_annotations(project: Json) -> bool:
    return bool(project["total_annotations_number"] or project["skipped_annotations_number"])


def _is_search_due(link: Link, content: ProjectContent) -> bool:
    """No webhook announces an imported project, so search on polls, and when more videos can be matched."""
    searched_counts: set[int] = link.memo.get("searched video counts", None, set)
    is_due = link.lease.is_poll or len(content.fingerprints) not in searched_counts
    searched_counts.add(len(content.fingerprints))
    return is_due


def _list_imported_projects(client: Client, kind: companion.Kind, content: ProjectContent) -> Iterator[Json]:
    """Yield the projects with imported answers of this kind that serve no video project, newest first."""
    projects = list(client.pages("/api/projects", "results", 100, include="id,created_at,description,label_config"))
    serving_ids = companion.list_companion_ids(projects)
    for project in sorted(projects, key=lambda project: -project["id"]):
        label_config = project["label_config"] or ""
        # An export has no labeling config, so the importing project may have been left with the empty default.
        if project["id"] in serving_ids or not (kind.signature in label_config or "$" not in label_config):
            continue
        query = {"project": project["id"], "page_size": 1, "fields": "all", "query": _ANSWERED_FIRST}
        for task in (client.find("/api/tasks", resolve_uri=False, **query) or {}).get("tasks", []):
            # An import sets `import_id`. The companion that a deleted video project left behind has none.
            is_imported = any(annotation.get("import_id") for annotation in task["annotations"])
            is_of_kind = kind.signature.removeprefix("$") in task["data"] and _list_fingerprints(task["data"])
            if is_imported and is_of_kind and content.shares_labels(project, task["data"]):
                yield project


def _list_fingerprints(data: Json) -> list[str]:
    shots = data["shots"] if isinstance(data.get("shots"), list) else [data]
    return [str(shot["fingerprint"]) for shot in shots if isinstance(shot, dict) and "fingerprint" in shot]


def _adopt_project(
    link: Link, kind: companion.Kind, project: Json, empty: Json | None, task_ids: list[int], label_config: str | None
) -> None:
    """Make `project` the companion, and delete the `empty` one. The marker is last, so this is safe to repeat."""
    link.lease.renew()
    imported = ImportedTasks(companion_uid=companion.identity_of(project), task_ids=task_ids)
    Reports(link.database, link.source["id"]).write(imported)
    if empty is not None:
        # An answer that is submitted at this moment arrives by webhook, and is restored from the journal.
        link.client.delete(f"/api/projects/{empty['id']}")
    companion.convert_to_companion(link.client, project["id"], link.source, kind, label_config)
    link.note("import", f"project {project['id']} holds imported answers, and is now the {kind.name} project")
