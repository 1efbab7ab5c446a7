"""The steps of `fewframes connect`: with webhooks where Label Studio may call the server, and else by polling."""

import time

from fewframes.store.schedule import Schedule
from fewframes_studio.database import connect_database
from fewframes_studio.labelstudio import connection
from fewframes_studio.labelstudio.client import BlockedAddressError, Client, UnreachableError
from fewframes_studio.labelstudio.extra_params import ProjectSettings
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.ssrf_guard import build_guard_advice, format_environment
from fewframes_studio.settings import ServerSettings

_SERVER_START_S = 5
"""`fewframes serve &` may have been typed a moment before."""


def connect_project(
    client: Client, project: Json, settings: ServerSettings, extra_params: str | None, use_polling: bool
) -> tuple[Json, ProjectSettings]:
    """Print how the project was connected. Return its original settings, and ours."""
    if use_polling:
        return _connect_by_polling(client, project, extra_params)
    try:
        result = _connect_with_retries(client, project, settings, extra_params)
    except BlockedAddressError as error:
        result = _connect_by_polling(client, project, extra_params)
        instruction, environment = build_guard_advice(settings.backend_url, settings.allowed_hosts)
        print(f"{error}. Polling needs no change there. Webhooks are faster, and take two steps:")
        print(f"1. {instruction}.\n{format_environment(environment)}\n2. Run this command again.")
    else:
        print(f"Connected “{project['title']}” to {settings.backend_url}.")
    return result


def _connect_with_retries(
    client: Client, project: Json, settings: ServerSettings, extra_params: str | None
) -> tuple[Json, ProjectSettings]:
    deadline = time.monotonic() + _SERVER_START_S
    while True:
        try:
            return connection.connect(client, project, settings, extra_params)
        except UnreachableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def _connect_by_polling(client: Client, project: Json, extra_params: str | None) -> tuple[Json, ProjectSettings]:
    settings = ServerSettings.load()  # Without --url, which the server does not know.
    result = connection.connect_by_polling(client, project, settings, extra_params)
    # A server with another data directory finds the project within FEWFRAMES_POLL_S.
    if settings.data_dir.exists():
        with connect_database(settings) as database:
            Schedule(database).hint(project["id"], urgent=True)
    print(f"Connected “{project['title']}” by polling. Keep `fewframes serve` running.")
    return result
