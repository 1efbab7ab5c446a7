"""The tasks of the video project: their videos, the human frames in their annotations, and our predictions on them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

from fewframes.digest import digest
from fewframes.errors import FewframesError, InputError, VideoError
from fewframes.limits import MOST_FRAMES
from fewframes.loop.platform import Outcome
from fewframes.memo import Memo
from fewframes.video.library import Indexed
from fewframes_studio.labelstudio.config import VideoConfig
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings
from fewframes_studio.labelstudio.human_inputs import EditedAnnotation, HumanFrame, HumanInputs, merge_inputs
from fewframes_studio.labelstudio.prediction_history import PredictionHistory, add_revision
from fewframes_studio.labelstudio.protocol import LAST_IN_LINE, MALFORMED, Json
from fewframes_studio.labelstudio.regions import regions_of
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.tasks import Published, Task, TaskList
from fewframes_studio.labelstudio.track_edits import TrackEdits, read_track_edits
from fewframes_studio.labelstudio.video_files import VideoFiles
from fewframes_studio.labelstudio.video_results import add_video_length, marked_numbers, write_marks

Report = Callable[[str, str], None]
"""Takes what a problem concerns, and its cause."""
_UNSEEN = 0.99 * LAST_IN_LINE
"""Ahead of unreadable videos only. A video has it from the start, so that its arrival needs no write: on SQLite, a
request that meets one of our writes can be held up for a second."""


class FrameAnswerSource(Protocol):
    def human_frames(self, fingerprint: str) -> Iterable[HumanFrame]: ...


@dataclass(frozen=True)
class VideoTask:
    task: Task
    address: str
    indexed: Indexed
    rate: float

    @cached_property
    def slots(self) -> Slots:
        return Slots(self.indexed.video, self.rate)


class VideoTasks:
    """by_video: the tasks of each distinct video that is at hand, by fingerprint.

    to_fetch, to_retry, to_scan: addresses by task id, of those that are not, that failed, and that lack their shots.
    """

    def __init__(
        self,
        tasks: TaskList,
        files: VideoFiles,
        history: PredictionHistory,
        config: VideoConfig,
        settings: BoxProjectSettings,
        report: Report,
        memo: Memo,
    ) -> None:
        self._list, self._config, self._settings, self._report, self._memo = tasks, config, settings, report, memo
        self.by_video: dict[str, list[VideoTask]] = defaultdict(list)
        self.to_fetch, self.to_retry, self.to_scan = dict[int, str](), dict[int, str](), dict[int, str]()
        self._history = history
        listed = tasks.read_with_predictions(_UNSEEN)
        self.count, self._files, self.has_dropped_a_copy = len(listed), files, False
        for task in sorted(listed, key=lambda task: not task.answers):
            self._load(task, config.address_in(task.data), files)
            if task.published.context not in ("", self._context(task)):
                # These tracks belong to another video, frame rate or config.
                tasks.write_prediction(task, [], _UNSEEN, Published())
        files.keep_only([config.address_in(task.data) for task in listed])
        history.delete_other_tasks(set(map(self._get_history_key, listed)))

    def read_inputs(self, fingerprint: str, frames: FrameAnswerSource | None) -> HumanInputs:
        """Merge the annotations of the video's tasks with its answers in the frames project."""
        return merge_inputs(self._read_annotations(fingerprint), frames.human_frames(fingerprint) if frames else ())

    def report_damage(self, fingerprint: str, error: FewframesError) -> None:
        """If only our copy is damaged, it is fetched again."""
        item = self.by_video[fingerprint][0]
        self._report(f"task {item.task.id}", str(error))
        self.has_dropped_a_copy |= self._files.drop_if_damaged(item.indexed.video.path)

    def unanswered(self, fingerprint: str) -> list[VideoTask]:
        return [item for item in self.by_video[fingerprint] if not item.task.answers]

    def marked_frames(self, fingerprint: str) -> set[int]:
        marks = self._config.marks
        return {
            int(item.slots.frame_of(number))
            for item in self.unanswered(fingerprint)
            if _of_type(item.task, "timelinelabels")
            for number in (marked_numbers(item.task.our_result, marks.check, item.slots) if marks else ())
        }

    def mark(self, fingerprint: str, frames: Collection[int]) -> None:
        for item in self.unanswered(fingerprint):
            if not frames and not _of_type(item.task, "timelinelabels"):
                continue
            tracks = add_video_length(_of_type(item.task, "videorectangle"), item.slots)
            result = tracks + write_marks(frames, item.slots, self._config)
            for prediction in item.task.our_predictions[:1]:
                self._list.write_prediction(item.task, result, prediction["score"] or 0)

    def published(self, fingerprint: str) -> str | None:
        """The stamp of the outcome that all the tasks of this video hold."""
        if any(item.task.has_incomplete_tracks for item in self.by_video[fingerprint]):
            return None
        notes = [item.task.published for item in self.by_video[fingerprint]]
        is_current = all(
            (note.stamp, note.ready_first) == (notes[0].stamp, self._settings.ready_first) for note in notes
        )
        return notes[0].stamp if is_current else None

    def publish(self, outcome: Outcome, go_on: Callable[[], bool]) -> bool:
        """Return false if it has stopped for now."""
        need = outcome.standing.need if self._settings.ready_first else 1 - outcome.standing.need
        for item in self.by_video[outcome.analysis.footage.video.fingerprint]:
            if (result := regions_of(outcome.analysis, item.slots, self._config, self._memo, go_on)) is None:
                return False
            published = Published(
                context=self._context(item.task),
                stamp=outcome.stamp,
                ready_first=self._settings.ready_first,
                standing=outcome.standing,
            )
            result = add_revision(result)
            self._history.save_revision(self._get_history_key(item.task), result, item.task.answers)
            marks = _of_type(item.task, "timelinelabels") if self._config.marks else []
            self._list.write_prediction(item.task, result + marks, _UNSEEN * need, published)
        return True

    def _read_annotations(self, fingerprint: str) -> Iterator[EditedAnnotation]:
        for item in self.by_video[fingerprint]:
            for annotation in item.task.answers:
                made_from = (annotation, item.task.stamp, fingerprint, item.rate, self._config)
                try:
                    edits = self._memo.get(
                        ("edits", annotation["id"]), made_from, partial(self._read, annotation, item)
                    )
                except MALFORMED as error:
                    self._report(f"annotation {annotation['id']}", f"its result cannot be read ({error})")
                else:
                    yield EditedAnnotation(annotation, edits)

    def _read(self, annotation: Json, item: VideoTask) -> TrackEdits:
        load_shown_tracks = partial(self._history.load_shown_tracks, self._get_history_key(item.task), annotation)
        return read_track_edits(annotation, item.task.predictions, load_shown_tracks, item.slots, self._config)

    def _get_history_key(self, task: Task) -> str:
        """Task ids are reused, and a task's video can be replaced."""
        return f"{task.id}-{digest(task.created_at, self._config.address_in(task.data))}"

    def _load(self, task: Task, address: str, files: VideoFiles) -> None:
        try:
            rate, indexed = self._config.rate_in(task.data), files.at_hand(task.id, address)
            if indexed and indexed.video.duration * rate > MOST_FRAMES:
                raise InputError(f"at this frame rate the editor counts more than {MOST_FRAMES:,} frames")
        except (VideoError, InputError) as error:
            self._report(f"task {task.id}", str(error))
            if not task.published.context:
                self._list.write_prediction(task, task.our_result, LAST_IN_LINE)
            if isinstance(error, VideoError) and files.needs_download(address):
                self.to_retry[task.id] = address
            return
        if indexed is None:
            self.to_fetch[task.id] = address
            return
        if not indexed.is_scanned and indexed.video.fingerprint not in self.by_video:
            self.to_scan[task.id] = address
        self.by_video[indexed.video.fingerprint].append(VideoTask(task, address, indexed, rate))

    def _context(self, task: Task) -> str:
        config, stored = self._config, [label.stored for label in self._config.labels]
        rate = config.rate_text_in(task.data)
        return digest(task.created_at, config.address_in(task.data), rate, config.video_tag, config.boxes_tag, stored)


def _of_type(task: Task, kind: str) -> list[Json]:
    return [region for region in task.our_result if region.get("type") == kind]
