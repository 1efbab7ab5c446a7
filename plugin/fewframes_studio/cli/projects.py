"""Commands about Label Studio projects."""

import json
import time
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from fewframes.errors import InputError
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.settings import ServerSettings

if TYPE_CHECKING:
    from fewframes_studio.labelstudio.client import Client

app = typer.Typer()

_SERVER_START_S = 5
"""`fewframes serve &` may have been typed a moment before."""

ProjectId = Annotated[int, typer.Argument(metavar="ID", help="The video project's number, as in /projects/ID.")]


@app.command()
def connect(
    project_id: ProjectId,
    url: Annotated[str | None, typer.Option(help="Where Label Studio reaches `fewframes serve`.")] = None,
    extra_params: Annotated[str | None, typer.Option(help="Settings to change, as JSON. The others stay.")] = None,
) -> None:
    """Connect a video project, as Settings > Model does."""
    from fewframes_studio.labelstudio import connection
    from fewframes_studio.labelstudio.client import Client, UnreachableError
    from fewframes_studio.labelstudio.extra_params import BoxProjectSettings, merged_extra_params

    settings = ServerSettings.load(url)
    with closing(Client.of(settings)) as client:
        _verify_instance(client, settings)
        project = find_project(client, project_id)
        if extra_params is not None:
            saved = connection.find_backend(client, project_id) or {}
            extra_params = merged_extra_params(saved.get("extra_params"), extra_params)
        deadline = time.monotonic() + _SERVER_START_S
        while True:
            try:
                own, chosen = connection.connect(client, project, settings, extra_params)
                break
            except UnreachableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)
    print(f"Connected “{project['title']}” to {settings.backend_url}.")
    if changed := chosen.model_dump(exclude_defaults=True):
        print(f"Its settings are {json.dumps(changed, ensure_ascii=False)}.")
    if own["model_version"]:
        print(f"Our prefill replaces that of “{own['model_version']}” until you disconnect. Its predictions are kept.")
    if not isinstance(chosen, BoxProjectSettings):
        print("Once its first shots are indexed, open its “· concepts” project and press Label All Tasks.")
    elif chosen.frame_tasks:
        print("In a few seconds, open its “· frames” project and press Label All Tasks.")


@app.command()
def disconnect(project_id: ProjectId) -> None:
    """Give a project its own settings back. Annotations, predictions and the companion project stay."""
    from fewframes_studio.labelstudio import connection
    from fewframes_studio.labelstudio.client import Client

    with closing(Client.of(ServerSettings.load())) as client:
        project = find_project(client, project_id)
        backend = connection.find_backend(client, project_id)
        if backend is None and not connection.is_marked(client, project_id):
            print(f"“{project['title']}” is not connected.")
            return
        connection.disconnect(client, project, backend, {})
    print(f"Disconnected “{project['title']}”.")


@app.command()
def purge(project_id: ProjectId) -> None:
    """Remove all that is stored for a project, and disconnect it. Its annotations in Label Studio stay."""
    from fewframes_studio.cli.purge import run_purge

    run_purge(ServerSettings.load(), project_id)


def _verify_instance(client: Client, settings: ServerSettings) -> None:
    """The server would refuse the project, after we had changed its settings."""
    from fewframes_studio.database import connect_database
    from fewframes_studio.labelstudio.instance import Instance, InstanceMismatchError

    if settings.data_dir.exists():
        try:
            with connect_database(settings) as database:
                Instance(client, database, settings).verify()
        except InstanceMismatchError as error:
            raise InputError(f"{error}. {error.FIX}") from error


def find_project(client: Client, project_id: int) -> Json:
    project: Json | None = client.find(f"/api/projects/{project_id}")
    if project is None:
        raise InputError(f"Label Studio at {client.url} has no project {project_id}")
    return project
