"""The record of a connection that works by polling.

A Label Studio that may not call our server saves neither a backend nor a webhook. What those would hold is then in one
line of the project's description, where it survives the loss of the data directory.
"""

import json
import re

from pydantic import BaseModel, ValidationError

from fewframes.store.database import Database
from fewframes.store.reports import Reports
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.companion import identity_of
from fewframes_studio.labelstudio.protocol import Json

POLLED_STATE = "polled"
"""The `state` of the backend that `read_polled_backend` returns. Label Studio's own states have two letters."""
_RECORD_LINE = re.compile(r"\s*\[fewframes polls (?P<project_uid>[\w-]+)][^{\r\n]*(?P<content>[^\r\n]*)")


class PollingRecord(BaseModel, extra="forbid"):
    """url: the FEWFRAMES_BACKEND_URL of the server that polls, which tells it from other servers."""

    url: str
    original_settings: Json
    extra_params: Json


class ConnectionMode(BaseModel):
    """Stored by each round, for the poller and the reports."""

    is_polled: bool = False


def read_polled_backend(project: Json) -> Json | None:
    """Return the project's record with the keys of a backend. A record copied from another project is ignored."""
    for line in _RECORD_LINE.finditer(project["description"] or ""):
        if line["project_uid"] == identity_of(project):
            return {"state": POLLED_STATE, "title": "", **_parse_record(line["content"])}
    return None


def is_polled(backend: Json | None) -> bool:
    return backend is not None and backend.get("state") == POLLED_STATE


def write_record(client: Client, project: Json, record: PollingRecord | None) -> None:
    """Replace the record in the project's description, or with None delete it. The other text is kept."""
    description = _RECORD_LINE.sub("", project["description"] or "")
    if record is not None:
        # A prompt or a team's name must not read as a marker.
        content = record.model_dump_json().replace("[fewframes", r"\u005bfewframes")
        line = f"[fewframes polls {identity_of(project)}] Deleting this line disconnects the project. {content}"
        description = f"{description}\n\n{line}".lstrip()
    if description != (project["description"] or ""):
        project |= client.patch(f"/api/projects/{project['id']}", {"description": description})


def sync_connection_mode(client: Client, database: Database, project: Json, backend: Json) -> bool:
    """Store and return whether the project is polled. A backend added in Label Studio replaces the record."""
    mode = ConnectionMode(is_polled=is_polled(backend))
    if not mode.is_polled:
        write_record(client, project, None)
    reports = Reports(database, project["id"])
    if reports.read(ConnectionMode) != mode:
        reports.write(mode)
    return mode.is_polled


def _parse_record(content: str) -> Json:
    try:
        record = PollingRecord.model_validate_json(content)
    except ValidationError:
        # The project stays connected. The round reports invalid extra params, and keeps the last valid ones.
        return {"url": "", "original_settings": {}, "extra_params": content or "{"}
    return record.model_dump() | {"extra_params": json.dumps(record.extra_params, ensure_ascii=False)}
