"""A Label Studio project's tasks, kept in the store and brought up to date by reading only what changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel
from sqlalchemy import delete, func, select, update

from fewframes.detection.batches import batched
from fewframes.loop.standing import Standing
from fewframes.memo import Memo
from fewframes.store.database import Database
from fewframes.store.tables import TaskRow
from fewframes_studio.labelstudio.client import ApiError, Client
from fewframes_studio.labelstudio.listing import Listing, stamp_of
from fewframes_studio.labelstudio.protocol import LAST_IN_LINE, MODEL_VERSION, Json

_FETCHED_TOGETHER = 100
_ANNOTATION_FIELDS = (
    "id",
    "result",
    "was_cancelled",
    "completed_by",
    "created_at",
    "updated_at",
    "lead_time",
    "import_id",
)
_PREDICTION_FIELDS = ("id", "result", "score", "model_version")


class Published(BaseModel):
    """What our prediction on a video task was made from. context: the task's video and the config."""

    context: str = ""
    stamp: str = ""
    ready_first: bool = False
    standing: Standing | None = None


@dataclass
class Task:
    """overlap: how many people it waits for. is_labeled: Label Studio serves it to nobody."""

    id: int
    created_at: str
    data: Json
    annotations: list[Json]
    predictions: list[Json]
    overlap: int
    is_labeled: bool
    published: Published = field(default_factory=Published)
    stamp: str = ""

    @classmethod
    def of(cls, row: TaskRow) -> Task:
        return cls(**row.content, published=Published.model_validate(row.published), stamp=row.stamp)

    @property
    def answers(self) -> list[Json]:
        """A skip carries the predicted boxes, and is no answer."""
        return [annotation for annotation in self.annotations if not annotation["was_cancelled"]]

    @property
    def our_predictions(self) -> list[Json]:
        return [prediction for prediction in self.predictions if prediction["model_version"] == MODEL_VERSION]

    @property
    def our_result(self) -> list[Json]:
        return next((prediction["result"] for prediction in self.our_predictions), [])

    @property
    def has_incomplete_tracks(self) -> bool:
        """Whether our tracks lack `framesCount`, as those of version 0.1.0 do. Prediction validation refuses them."""
        return any(
            region.get("type") == "videorectangle" and "framesCount" not in region["value"]
            for region in self.our_result[:1]
        )


class TaskList:
    """`listed_in` is the Label Studio project: `project_id` itself, or its companion."""

    def __init__(
        self, client: Client, database: Database, project_id: int, listed_in: int, memo: Memo | None = None
    ) -> None:
        self._client, self._database, self._memo = client, database, memo or Memo()
        self._key = {"project_id": project_id, "listed_in": listed_in}
        self.listed_in = listed_in

    def read(self) -> list[Task]:
        """By id. An unchanged task is the same object as before."""
        known = self._known()
        listing = Listing(self._client, self.listed_in, known, self._memo)
        self._fetch(known, listing.changed())
        self._fetch(known, listing.missed())
        return [known[task_id] for task_id in sorted(known)]

    @property
    def has_predictions(self) -> bool:
        return any(task.our_predictions for task in self._known().values())

    def read_with_predictions(self, score: float = LAST_IN_LINE) -> list[Task]:
        """Gives each task a prediction of ours. Unscored tasks are never served while a scored one is locked."""
        self.add_predictions([(task, [], score, Published()) for task in self.read() if not task.our_predictions])
        return [task for _, task in sorted(self._known().items())]

    def add_predictions(self, new: Sequence[tuple[Task, list[Json], float, Published]]) -> None:
        """For tasks that have none of ours, each with its result and score."""
        if not new:
            return
        self._note_published([(task, published) for task, _, _, published in new])
        rows = [
            {"task": task.id, "result": result, "score": round(score, 6), "model_version": MODEL_VERSION}
            for task, result, score, _ in new
        ]
        created = self._client.post(f"/api/projects/{self.listed_in}/import/predictions", rows)["created"]
        self._fetch(self._known(), [task.id for task, *_ in new])
        if created != len(new):
            raise ApiError(f"Label Studio dropped {len(new) - created} of {len(new)} new predictions")

    def write_prediction(
        self, task: Task, result: Sequence[Json], score: float, published: Published | None = None
    ) -> None:
        """In place: deleting a prediction that someone has open would make their Submit fail."""
        wanted = {"result": list(result), "score": round(score, 6)}
        for prediction in task.our_predictions:
            if changes := {key: value for key, value in wanted.items() if prediction[key] != value}:
                try:
                    # Prediction validation finds the labeling config through `task`.
                    self._client.patch(f"/api/predictions/{prediction['id']}", changes | {"task": task.id})
                except ApiError as error:
                    if error.status != 404:  # Deleted meanwhile; the next round sees that.
                        raise
                prediction |= changes
        if published is not None:
            self._note_published([(task, published)])

    def change(self, task: Task, overlap: int, is_labeled: bool) -> None:
        """Both at once: Label Studio does not reopen a task for a higher overlap alone."""
        if (task.overlap, task.is_labeled) != (overlap, is_labeled):
            self._client.patch(f"/api/tasks/{task.id}", {"overlap": overlap, "is_labeled": is_labeled})
            task.overlap, task.is_labeled = overlap, is_labeled

    def update_data(self, task: Task, changes: Json) -> None:
        self._client.patch(f"/api/tasks/{task.id}", {"data": task.data | changes})
        task.data |= changes

    def _note_published(self, notes: Sequence[tuple[Task, Published]]) -> None:
        with self._database.begin() as session:
            for task, published in notes:
                task.published, row = published, update(TaskRow).filter_by(**self._key, id=task.id)
                session.execute(row.values(published=published.model_dump()))

    def _known(self) -> dict[int, Task]:
        """Another worker may have a later copy, but this one is brought up to date from Label Studio all the same."""

        def load() -> dict[int, Task]:
            return {row.id: Task.of(row) for row in session.scalars(select(TaskRow).filter_by(**self._key))}

        name = ("tasks", self.listed_in)
        with self._database() as session:
            stored = session.scalar(select(func.count()).select_from(TaskRow).filter_by(**self._key))
            if len(self._memo.get(name, None, load)) != stored:
                self._memo.forget(name)
            return self._memo.get(name, None, load)

    def _fetch(self, known: dict[int, Task], ids: Collection[int]) -> None:
        # Short transactions, so that a webhook never waits long for the store.
        for batch in batched(sorted(ids), _FETCHED_TOGETHER):
            fetched = list(self._client.tasks(self.listed_in, batch))
            with self._database.begin() as session:
                old = delete(TaskRow).filter_by(**self._key).where(TaskRow.id.in_(batch))
                published = {
                    row.id: row.published for row in session.execute(old.returning(TaskRow.id, TaskRow.published))
                }
                rows = [
                    TaskRow(
                        **self._key,
                        id=t["id"],
                        stamp=stamp_of(t),
                        content=trim(t),
                        published=published.get(t["id"], {}),
                    )
                    for t in fetched
                ]
                session.add_all(rows)
            for task_id in batch:
                known.pop(task_id, None)
            known |= {row.id: Task.of(row) for row in rows}


def stored_task(database: Database, project_id: int, task_id: int) -> Task | None:
    with database() as session:
        row = session.get(TaskRow, (project_id, project_id, task_id))
    return Task.of(row) if row else None


def stored_standings(database: Database, project_id: int) -> dict[int, Standing]:
    """By video task."""
    with database() as session:
        rows = session.execute(
            select(TaskRow.id, TaskRow.published).filter_by(project_id=project_id, listed_in=project_id)
        )
        published = {row.id: Published.model_validate(row.published) for row in rows}
    return {task_id: note.standing for task_id, note in sorted(published.items()) if note.standing}


def trim(task: Json) -> Json:
    return {key: task[key] for key in ("id", "created_at", "data", "overlap", "is_labeled")} | {
        "annotations": [trim_annotation(annotation, task["data"]) for annotation in task["annotations"]],
        "predictions": [_with_sound_result(prediction, _PREDICTION_FIELDS) for prediction in task["predictions"]],
    }


def trim_annotation(annotation: Json, task_data: Json) -> Json:
    """Keep the fields in use. A prediction that was converted on a frame task becomes a skip, as nobody has seen it."""
    author = annotation.get("completed_by")
    trimmed = _with_sound_result(annotation, _ANNOTATION_FIELDS)
    if "fingerprint" in task_data and _is_converted_prediction(annotation, trimmed["result"]):
        trimmed["was_cancelled"] = True
    return trimmed | {"completed_by": author["id"] if isinstance(author, dict) else author}


def _is_converted_prediction(annotation: Json, regions: Sequence[Json]) -> bool:
    """The editor saves `lead_time` and each region's `origin`; "Create Annotations From Predictions" saves neither."""
    is_copy = all("score" in region and "origin" not in region for region in regions)
    return is_copy and annotation.get("parent_prediction") is not None and annotation.get("lead_time") is None


def _with_sound_result(item: Json, fields: Sequence[str]) -> Json:
    regions = item["result"] if isinstance(item.get("result"), list) else []
    result = [region for region in regions if isinstance(region, dict) and isinstance(region.get("value"), dict)]
    return {key: item.get(key) for key in fields} | {"result": result}
