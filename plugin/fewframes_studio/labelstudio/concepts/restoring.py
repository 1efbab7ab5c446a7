"""Putting the journal's answers back, when the concepts project has been deleted."""

from collections import defaultdict

from fewframes.concepts.catalogue import Catalogue
from fewframes.detection.batches import batched
from fewframes.loop.concepts.platform import Question
from fewframes.store.journal import Answer, Journal
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.concepts.ballots import ANSWERED_AT, units_in
from fewframes_studio.labelstudio.concepts.concept_tasks import ConceptTasks
from fewframes_studio.labelstudio.protocol import LAST_IN_LINE, MODEL_VERSION, Json
from fewframes_studio.labelstudio.recovery import importable

_BATCH = 200


def restore(client: Client, journal: Journal, companion: str, tasks: ConceptTasks, catalogue: Catalogue) -> None:
    """The uploads went with the project, so the pictures are made again, where their videos are at hand."""
    lost = journal.lost(companion)
    if not lost:
        return
    # A round that died may have imported some already.
    present = {str(task.data.get("key")) for task in tasks.tasks}
    by_task: dict[str, list[Answer]] = defaultdict(list)
    for answer in lost.values():
        if "key" in answer.task_data and answer.task_data["key"] not in present:
            by_task[answer.task_data["key"]].append(answer)
    for batch in batched(by_task.values(), _BATCH):
        data = [_dated(answers) for answers in batch]
        known = [(one, units) for one in data if None not in (units := units_in(one, catalogue))]
        questions = [
            (Question(one["concept"], tuple(u or 0 for u in units)), one["view"] == "grid") for one, units in known
        ]
        for (one, _), display in zip(known, tasks.displays(questions, with_clips=False), strict=True):
            one |= display
        prediction = {"result": [], "score": LAST_IN_LINE, "model_version": MODEL_VERSION}
        restored = [
            {"data": one, "annotations": [importable(a.annotation) for a in answers], "predictions": [prediction]}
            for one, answers in zip(data, batch, strict=True)
        ]
        client.import_tasks(tasks.task_list.listed_in, restored)
    tasks.read()


def _dated(answers: list[Answer]) -> Json:
    times = {str(answer.annotation["completed_by"]): answer.annotation["created_at"] for answer in reversed(answers)}
    return answers[0].task_data | {ANSWERED_AT: times | answers[0].task_data.get(ANSWERED_AT, {})}
