"""What a task of the concepts project asks, and what people have answered in it."""

import uuid
from dataclasses import dataclass, field
from datetime import datetime

from fewframes.concepts.catalogue import Catalogue
from fewframes.concepts.tally import Answer, Tag
from fewframes_studio.labelstudio.concepts.layout import read_tags
from fewframes_studio.labelstudio.protocol import MALFORMED, Json
from fewframes_studio.labelstudio.tasks import Task

SECOND_LOOK, OVERRULE = "second look", "overrule"
"""Reasons for a task, beside the usual one."""
ANSWERED_AT = "answered_at"
"""In a restored task: when each person first answered, which Label Studio does not let us set."""
_SLACK_S = 0.2


@dataclass(frozen=True)
class Ballot:
    """concept: in lower case. units: by cell, None where that video is not in the project.

    left_blank: the units of the cells that a person passed over. problems: causes, by what they concern.
    """

    task: Task
    concept: str = ""
    units: tuple[int | None, ...] = ()
    answers: list[Answer] = field(default_factory=list)
    left_blank: list[int] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def is_single(self) -> bool:
        return self.task.data.get("view") == "single" and len(self.units) == 1

    @property
    def reason(self) -> object:
        return self.task.data.get("reason")


def task_place(catalogue: Catalogue, units: tuple[int, ...], reason: str = "") -> Json:
    """The part of a task's data that says which shots it shows. It never changes, so no answer can be misplaced."""
    media_indices: list[int] = catalogue.media[list(units)].tolist()
    shots = [
        {
            "source_task": int(catalogue.tasks[media_index]),
            "fingerprint": str(catalogue.fingerprints[media_index]),
            "timestamp": float(catalogue.key_times[unit]),
            "span": [float(catalogue.starts[unit]), float(catalogue.ends[unit])],
        }
        for unit, media_index in zip(units, media_indices, strict=True)
    ]
    return {"shots": shots, "reason": reason, "key": uuid.uuid4().hex}


def units_in(data: Json, catalogue: Catalogue) -> tuple[int | None, ...]:
    return tuple(catalogue.unit_at(shot["fingerprint"], float(shot["timestamp"])) for shot in data["shots"])


def read_ballot(task: Task, catalogue: Catalogue) -> Ballot:
    try:
        ballot = Ballot(task, task.data["concept"].casefold(), units_in(task.data, catalogue))
    except MALFORMED:  # Someone else's task.
        return Ballot(task)
    for annotation in task.annotations:
        try:
            _add(ballot, annotation, catalogue)
        except MALFORMED as error:
            ballot.problems[f"annotation {annotation['id']}"] = f"its result cannot be read ({error})"
    return ballot


def _add(ballot: Ballot, annotation: Json, catalogue: Catalogue) -> None:
    count, author = len(ballot.units), annotation["completed_by"] or 0
    # Label Studio's own Skip button.
    skipped = dict.fromkeys(range(count), Tag.SKIP) if annotation["was_cancelled"] else None
    tags = skipped or read_tags(annotation["result"], count)
    when = ballot.task.data.get(ANSWERED_AT, {}).get(str(author), annotation["created_at"])
    at, is_overrule = datetime.fromisoformat(when).timestamp(), ballot.reason == OVERRULE
    for cell, unit in enumerate(ballot.units):
        if unit is None:
            continue
        start, end = ballot.task.data["shots"][cell]["span"]
        if cell not in tags:
            ballot.left_blank.append(unit)
        # After a video is divided anew, a unit may hold more than the person saw.
        elif tags[cell] == Tag.POSITIVE or (
            start <= catalogue.starts[unit] + _SLACK_S and catalogue.ends[unit] <= end + _SLACK_S
        ):
            ballot.answers.append(Answer(at, unit, tags[cell], author, is_overrule))
