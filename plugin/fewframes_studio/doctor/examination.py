"""All the checks, in order. One that depends on a failed one is left out, so that a fault is named once."""

from collections.abc import Generator, Iterator
from contextlib import closing

from fewframes.errors import InputError
from fewframes.store.tables import ProjectRow
from fewframes_studio.doctor.access import check_access
from fewframes_studio.doctor.finding import Finding
from fewframes_studio.doctor.instance import check_instance
from fewframes_studio.doctor.machine import check_disk, check_store, check_workers, stored_projects
from fewframes_studio.doctor.project import ProjectChecks
from fewframes_studio.doctor.way_back import check_way_back
from fewframes_studio.doctor.weights import check_weights
from fewframes_studio.labelstudio.client import ApiError, Client
from fewframes_studio.labelstudio.companion import source_id_of
from fewframes_studio.labelstudio.connection import find_backend
from fewframes_studio.labelstudio.extra_params import ProjectSettings
from fewframes_studio.labelstudio.protocol import MODEL_VERSION, Json
from fewframes_studio.settings import ServerSettings


def examine(settings: ServerSettings, project_id: int | None) -> Iterator[Finding]:
    """Of the given project, connected or not, or else of every connected one."""
    has_store = (yield from check_disk(settings)) and (yield from check_store(settings))
    if has_store:
        yield from check_workers(settings)
    else:
        yield Finding("skipped", "Workers", "they need the data folder and the store")
    in_use: list[ProjectSettings] = []
    try:
        with closing(Client.of(settings)) as client:
            if (yield from check_access(client)) and (not has_store or (yield from check_instance(client, settings))):
                in_use = yield from _check_projects(client, settings, project_id, has_store)
            else:
                yield Finding("skipped", "Projects", "they and the way back are checked through Label Studio")
    except InputError as error:
        yield Finding("failed", "Token", "LABEL_STUDIO_API_KEY is missing or mangled", str(error))
    except ApiError as error:
        yield Finding("failed", "To Label Studio", str(error), "See Label Studio's log, and try again")
    yield from check_weights(settings, in_use)


def _check_projects(
    client: Client, settings: ServerSettings, project_id: int | None, has_store: bool
) -> Generator[Finding, None, list[ProjectSettings]]:
    """Returns the settings of those that have usable ones."""

    def rows() -> dict[int, ProjectRow]:
        return stored_projects(settings) if has_store else {}

    fields = "id,title,description,label_config,model_version"
    listed = {project["id"]: project for project in client.pages("/api/projects", "results", 100, include=fields)}
    if project_id is not None and project_id not in listed:
        yield Finding("failed", "Projects", f"there is no project {project_id}", "Give the number in /projects/ID")
    projects = [
        ProjectChecks(client, settings, project, backend)
        for project in _candidates(listed, project_id, rows())
        if (backend := find_backend(client, project["id"])) or project_id is not None
    ]
    # Someone who connected under Settings > Model has had no reason to set FEWFRAMES_BACKEND_URL.
    saved_urls = {checks.backend["url"].rstrip("/") for checks in projects if checks.backend}
    urls = saved_urls if saved_urls and "backend_url" not in settings.model_fields_set else {settings.backend_url}
    server_is_reached = False
    for url in sorted(urls):
        server_is_reached |= yield from check_way_back(client, settings, url, min(listed, default=None))
    if not projects and project_id is None:
        yield Finding("skipped", "Projects", "none is connected", "Check one first with `fewframes doctor ID`")
    in_use, stored = [], rows()
    for checks in projects:
        if chosen := (yield from checks.content()):
            in_use.append(chosen)
            yield from checks.connection(server_is_reached, stored.get(checks.project["id"]))
            if has_store:
                yield from checks.rounds(stored.get(checks.project["id"]))
    return in_use


def _candidates(listed: dict[int, Json], project_id: int | None, rows: dict[int, ProjectRow]) -> list[Json]:
    """Not all of them: reading a project's backends makes Label Studio call each, other people's too."""
    if project_id is None:
        ids = {
            number for number, project in listed.items() if number in rows or project["model_version"] == MODEL_VERSION
        }
    else:
        ids = {project_id} & listed.keys()
    sources = {source_id_of(listed[number]) or number for number in ids}
    return [listed[number] for number in sorted(sources & listed.keys())]
