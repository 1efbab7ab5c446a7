"""Keeping the answers that webhooks from a companion project bring."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy.exc import IntegrityError

from fewframes.store.database import Database
from fewframes.store.inbox import Inbox
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio.companion import identity_of
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.tasks import trim_annotation


class _Item(BaseModel):
    id: int = Field(ge=0, lt=2**63)


class _Project(_Item):
    created_at: str
    description: str | None = None


class _Annotation(_Item, extra="allow"):
    result: list[Any]
    completed_by: int
    was_cancelled: bool
    created_at: str
    updated_at: str


class _Task(BaseModel):
    data: dict[str, Any]


class _Event(BaseModel):
    project: _Project
    task: _Task | None = None
    annotation: _Annotation | None = None
    annotations: list[_Item] = Field(default=[], max_length=100)


def keep_answers(database: Database, source_id: int, body: Json) -> None:
    """Anything of another shape is still a hint, and the round reads it from the API."""
    with suppress(ValidationError, IntegrityError):
        event, inbox = _Event.model_validate(body), Inbox(database, source_id)
        source = Schedule(database).get(source_id)
        # A companion in another Label Studio may have the same id. Its description names another source project.
        if source and event.project.description and source.identity not in event.project.description:
            return
        companion = identity_of(event.project.model_dump())
        if event.task and event.annotation:
            annotation = trim_annotation(event.annotation.model_dump(), event.task.data)
            inbox.add(companion, event.annotation.id, event.task.data, annotation)
        for deleted in event.annotations if body["action"] == "ANNOTATIONS_DELETED" else ():
            inbox.add(companion, deleted.id, {}, None)
