"""The tasks of the companion project: the answers in them, and the queue."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property, partial

from fewframes.errors import VideoError
from fewframes.loop.platform import Question
from fewframes.memo import Memo
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.config import Label
from fewframes_studio.labelstudio.frame_media import FrameMedia, upload_frames
from fewframes_studio.labelstudio.human_inputs import HumanFrame
from fewframes_studio.labelstudio.protocol import ACTIVE_FOR_S, LAST_IN_LINE, MALFORMED, MODEL_VERSION, Json
from fewframes_studio.labelstudio.rectangles import read_frame_result, write_frame_result
from fewframes_studio.labelstudio.tasks import Task, TaskList
from fewframes_studio.labelstudio.video_tasks import Report, VideoTasks

SECOND_LOOK = "second_look"
"""In the data of a task whose frame is being put to another person."""
_PASSED_OVER_AFTER_BATCHES = 6
"""The API does not show locks. A task that is still open after so many answers is locked, or not worth having."""


class FrameTasks:
    def __init__(
        self, client: Client, tasks: TaskList, videos: VideoTasks, labels: Sequence[Label], report: Report, memo: Memo
    ) -> None:
        self._client, self.task_list, self._videos, self._labels, self._report = client, tasks, videos, labels, report
        self._memo = memo
        self.read()

    def read(self) -> None:
        self.tasks = self.task_list.read_with_predictions()
        self._by_video: dict[str, list[tuple[int, Task]]] = defaultdict(list)
        self._by_place: dict[tuple[str, int], Task] = {}
        for task in self.tasks:
            if (place := self.place_of(task.data)) is not None:
                self._by_video[place[0]].append((place[1], task))
                self._by_place.setdefault(place, task)
        annotations = [annotation for task in self.tasks for annotation in task.annotations]
        times = [datetime.fromisoformat(annotation["created_at"]) for annotation in annotations]
        self._answered_at = sorted(at for at, one in zip(times, annotations, strict=True) if not one["was_cancelled"])
        recent = datetime.now(UTC) - timedelta(seconds=ACTIVE_FOR_S)
        self.annotators = max(
            1, len({a["completed_by"] for at, a in zip(times, annotations, strict=True) if at > recent})
        )

    def place_of(self, data: Json) -> tuple[str, int] | None:
        """The fingerprint and frame that a task shows, if that video is still in the project."""
        fingerprint, timestamp = str(data.get("fingerprint")), data.get("timestamp")
        if fingerprint not in self._videos.by_video or not isinstance(timestamp, int | float):
            return None
        return fingerprint, self._videos.by_video[fingerprint][0].indexed.video.frame_at(timestamp)

    @property
    def is_a_team(self) -> bool:
        tasks = [*self.tasks, *(item.task for items in self._videos.by_video.values() for item in items)]
        return len({annotation["completed_by"] for task in tasks for annotation in task.annotations}) > 1

    @property
    def labels_in_use(self) -> set[str]:
        """Of all annotations, skips included."""
        return _collect_labels(annotation for task in self.tasks for annotation in task.annotations)

    def list_answered_labels(self) -> set[str]:
        """Return the stored labels of the answers on the videos that are in the project."""
        tasks = (task for items in self._by_video.values() for _, task in items)
        return _collect_labels(annotation for task in tasks for annotation in task.answers)

    def human_frames(self, fingerprint: str) -> Iterator[HumanFrame]:
        video = self._videos.by_video[fingerprint][0].indexed.video
        for frame, task in self._by_video[fingerprint]:
            for annotation in task.answers:
                read = partial(read_frame_result, annotation["result"], self._labels, video)
                try:
                    made_from = (annotation, self._labels, fingerprint)
                    yield HumanFrame(frame, self._memo.get(("boxes", annotation["id"]), made_from, read), annotation)
                except MALFORMED as error:
                    self._report(f"annotation {annotation['id']}", f"its result cannot be read ({error})")

    def task_for(self, fingerprint: str, frame: int) -> Task | None:
        return self._by_place.get((fingerprint, frame))

    def is_answered(self, fingerprint: str, frame: int) -> bool:
        return any(task.answers for shown, task in self._by_video[fingerprint] if shown == frame)

    def flag_second_look(self, task: Task) -> None:
        if not task.data.get(SECOND_LOOK):
            self.task_list.update_data(task, {SECOND_LOOK: True})

    def close_second_looks(self) -> None:
        """Those that are still owed are reopened by the next round that asks."""
        for task in self.tasks:
            if task.data.get(SECOND_LOOK):
                self.task_list.change(task, task.overlap, is_labeled=True)

    def close_orphaned_tasks(self) -> None:
        """Close the tasks whose video was deleted or replaced. If it returns, they reopen when they are asked again."""
        for task in self.tasks:
            if task.is_labeled or "fingerprint" not in task.data:
                continue
            is_orphaned = str(task.data["fingerprint"]) not in self._videos.by_video
            # The video may only be missing from the cache.
            if is_orphaned and task.data.get("source_task") not in list(self._videos.to_fetch):
                self.task_list.change(task, task.overlap, is_labeled=True)

    def asked(self, fingerprint: str) -> set[int]:
        return {frame for frame, _ in self._by_video[fingerprint]}

    def waiting(self, fingerprint: str, batch_size: int) -> set[int]:
        """The frames whose tasks are unanswered, and neither skipped nor passed over."""
        answered_at, patience = self._answered_at, _PASSED_OVER_AFTER_BATCHES * batch_size * self.annotators
        oldest = answered_at[-patience] if len(answered_at) >= patience else datetime.min.replace(tzinfo=UTC)
        return {
            frame
            for frame, task in self._by_video[fingerprint]
            if not task.annotations and datetime.fromisoformat(task.created_at) > oldest
        }

    def ask(self, questions: Sequence[Question]) -> None:
        """Other open tasks go to the back. None is deleted, as someone may have it open."""
        wanted: dict[tuple[str, int], Json] = {
            (question.footage.video.fingerprint, question.frame): {
                "result": write_frame_result(question.prefill, self._labels, question.footage.video),
                "score": round(LAST_IN_LINE * rank / (rank + 100), 6),
            }
            for rank, question in enumerate(questions, 1)
        }
        asked = set(wanted)
        new = [place for place in wanted if place not in self._by_place]
        for task in self.tasks:
            if not task.answers and not task.data.get(SECOND_LOOK):
                place = self.place_of(task.data)
                prediction = wanted.pop(place, None) if place else None
                prediction = prediction or {"result": task.our_result, "score": LAST_IN_LINE}
                self.task_list.write_prediction(task, prediction["result"], prediction["score"])
                # With nothing left to ask, the stale tasks would be next.
                # A twin comes of a request that Label Studio has replayed.
                is_closed = not questions or (place is not None and self._by_place[place] is not task)
                is_skipped = bool(task.annotations) and place is not None
                if is_closed or place in asked or (is_skipped and task.is_labeled and self._requeues_skipped_tasks):
                    self.task_list.change(task, task.overlap, is_labeled=is_closed)
        if new:
            self.add(new, [{"predictions": [{**wanted[place], "model_version": MODEL_VERSION}]} for place in new])
        # A replayed import has lost its predictions.
        for place in filter(self._by_place.__contains__, new):
            self.task_list.write_prediction(self._by_place[place], wanted[place]["result"], wanted[place]["score"])

    def add(self, places: Sequence[tuple[str, int]], contents: Sequence[Json]) -> None:
        """A frame that cannot be decoded is reported and left out."""
        if tasks := [
            {**contents[index], "data": data | contents[index].get("data", {})}
            for index, data in self._upload_media(places).items()
        ]:
            self._client.import_tasks(self.task_list.listed_in, tasks)
            self.read()

    def replace_media(self, tasks: Sequence[Task]) -> list[Task]:
        """Upload a new image and clip for each of `tasks` whose video is available, and return those tasks."""
        positions = [(task, position) for task in tasks if (position := self.place_of(task.data))]
        uploads = self._upload_media([position for _, position in positions])
        for index, data in uploads.items():
            self.task_list.update_data(positions[index][0], data)
        return [task for task, _ in positions]

    def _upload_media(self, positions: Sequence[tuple[str, int]]) -> dict[int, Json]:
        """Return task data by index in `positions`. A frame that cannot be decoded is reported and left out."""
        media = {}
        for index, (fingerprint, frame) in enumerate(positions):
            try:
                media[index] = FrameMedia.of(self._videos.by_video[fingerprint][0], frame)
            except VideoError as error:
                self._videos.report_damage(fingerprint, error)
        return dict(zip(media, upload_frames(self._client, self.task_list.listed_in, [*media.values()]), strict=True))

    @cached_property
    def _requeues_skipped_tasks(self) -> bool:
        return bool(self._client.get(f"/api/projects/{self.task_list.listed_in}")["skip_queue"] != "IGNORE_SKIPPED")


def _collect_labels(annotations: Iterable[Json]) -> set[str]:
    regions = (region for annotation in annotations for region in annotation["result"])
    return {str(label) for region in regions for label in region["value"].get("rectanglelabels") or []}
