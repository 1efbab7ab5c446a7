"""A project as it stands, read without a lease: nothing is written to Label Studio or to the store."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sqlalchemy import select

from fewframes.digest import digest
from fewframes.errors import InputError
from fewframes.memo import Memo
from fewframes.progress import Progress
from fewframes.store.database import Database
from fewframes.store.schedule import Schedule
from fewframes.store.tables import TaskRow
from fewframes.video.library import Indexed
from fewframes_studio.labelstudio import companion
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings
from fewframes_studio.labelstudio.frame_tasks import FrameTasks
from fewframes_studio.labelstudio.human_frames import tracks_in
from fewframes_studio.labelstudio.human_inputs import HumanInputs
from fewframes_studio.labelstudio.media import download
from fewframes_studio.labelstudio.prediction_history import PredictionHistory
from fewframes_studio.labelstudio.protocol import LAST_IN_LINE, Json
from fewframes_studio.labelstudio.relabelling import apply_renames
from fewframes_studio.labelstudio.tasks import Published, Task, TaskList, trim
from fewframes_studio.labelstudio.video_files import VideoFiles
from fewframes_studio.labelstudio.video_tasks import VideoTask, VideoTasks
from fewframes_studio.settings import ServerSettings


class Snapshot:
    """problems: causes, by what they concern. `scratch` takes the videos that the server has no copy of."""

    def __init__(
        self,
        client: Client,
        database: Database,
        settings: ServerSettings,
        project: Json,
        scratch: Path,
        progress: Progress,
    ) -> None:
        self.client, self.project, self._database, self._data_dir = client, project, database, settings.data_dir
        self.config = parse_video_config(project["label_config"])
        self.problems: dict[str, str] = {}
        self._row = Schedule(database).get(project["id"])
        self._renames = self._row.last_good_settings.get("renamed_labels", {}) if self._row else {}
        self.config = replace(self.config, labels=apply_renames(self.config.labels, self._renames))
        files = _ReadOnlyFiles(client, database, settings, project["id"], scratch, progress)
        history = _ReadOnlyHistory(settings.project_folder(companion.identity_of(project)))
        self.videos = VideoTasks(
            self._task_list(project), files, history, self.config, BoxProjectSettings(), self.report, Memo()
        )

    def report(self, subject: str, cause: str) -> None:
        self.problems[subject] = cause

    @property
    def is_connected(self) -> bool:
        return self._row is not None

    def read_inputs(self, fingerprint: str) -> HumanInputs:
        return self.videos.read_inputs(fingerprint, self._frame_tasks)

    @cached_property
    def _frame_tasks(self) -> FrameTasks | None:
        remembered_id = self._row.companion_id if self._row else None
        found = companion.find_companion(self.client, self.project, companion.FRAMES, remembered_id)
        if found is None:
            return None
        labels = apply_renames(self.config.labels, self._renames, found)
        return FrameTasks(self.client, self._task_list(found), self.videos, labels, self.report, Memo())

    def predicted_tracks(self, item: VideoTask) -> list[Json]:
        """Raises InputError until they cover the video: every task has a prediction from the start, if a blank one."""
        if self._row is None:
            raise InputError(f"the project is not connected to the store in {self._data_dir}")
        standing = item.task.published.standing
        if not (standing and standing.is_scored and item.task.our_predictions):
            raise InputError("its video has not been scored yet by a trained model: see `fewframes status`")
        return tracks_in(item.task.our_result)

    def _task_list(self, listed_in: Json) -> TaskList:
        return _ReadOnlyTasks(self.client, self._database, self.project["id"], listed_in["id"])


class _ReadOnlyTasks(TaskList):
    def read_with_predictions(self, score: float = LAST_IN_LINE) -> list[Task]:
        with self._database() as session:
            notes = session.execute(select(TaskRow.id, TaskRow.published).filter_by(**self._key))
            published = {note.id: Published.model_validate(note.published) for note in notes}
        listing = self._client.pages("/api/tasks", "tasks", 1000, project=self.listed_in, include="id")
        tasks = self._client.tasks(self.listed_in, sorted({task["id"] for task in listing}))
        return [Task(**trim(task), published=published.get(task["id"], Published())) for task in tasks]

    def write_prediction(
        self, task: Task, result: Sequence[Json], score: float, published: Published | None = None
    ) -> None:
        """Changes our copy alone."""
        task.published = published or task.published
        for prediction in task.our_predictions:
            prediction |= {"result": list(result), "score": score}


class _ReadOnlyHistory(PredictionHistory):
    def delete_other_tasks(self, task_keys: Collection[str]) -> None:
        """Only the server deletes revisions."""


class _ReadOnlyFiles(VideoFiles):
    def __init__(
        self,
        client: Client,
        database: Database,
        settings: ServerSettings,
        project_id: int,
        scratch: Path,
        progress: Progress,
    ) -> None:
        super().__init__(client, database, settings, project_id)
        self._scratch, self._progress = scratch, progress
        self._fetched: dict[str, Indexed] = {}

    def at_hand(self, task_id: int, address: str) -> Indexed:
        """No video is put off until later."""
        if copy := self.copy_for(address):
            return self._library.open(copy, copy.name)
        if address not in self._fetched:
            self._progress("Fetching videos", len(self._fetched), len(self._fetched) + 1)
            try:
                download(self._client, self._settings, task_id, address, self._scratch / digest(address))
                self._fetched[address] = self._library.open(self._scratch / digest(address))
            finally:
                self._progress("Fetching videos", len(self._fetched), len(self._fetched))
        return self._fetched[address]

    def keep_only(self, addresses: Collection[str]) -> None:
        """The copies are the server's to remove."""
