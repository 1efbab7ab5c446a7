"""A detector that lives in another ML backend. Frames go to it as image tasks."""

import secrets
import time
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from fewframes.boxes import Boxes
from fewframes.detection.batches import batched
from fewframes.detection.catalogue import REMOTE, is_url
from fewframes.detection.detector import LabelledFrame
from fewframes.errors import BrokenModelError, FewframesError, InputError
from fewframes.settings import EngineSettings, LoopSettings
from fewframes.video.encoding import encode_jpeg
from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import Label
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.rectangles import write_frame_result
from fewframes_studio.remote.client import BackendClient
from fewframes_studio.remote.frame_server import FrameServer, frame_server
from fewframes_studio.remote.image_tasks import image_config, read_prediction

_FILE = "backend.json"
_BATCH = 8
_POLL_S = 0.5
_FIRST_ID = 10**9
"""Above the ids of the real projects that the backend may also serve."""


class _State(BaseModel):
    """project: the id under which the backend keeps what it has learned from us."""

    project: int = Field(default_factory=lambda: _FIRST_ID + secrets.randbelow(_FIRST_ID))


class RemoteDetector:
    """The backend owns its model, so a bad training run cannot be undone from here."""

    def __init__(self, classes: Sequence[str], client: BackendClient, frames: FrameServer, wait_s: float) -> None:
        self._labels = [Label(name, name) for name in classes]
        self._config = image_config(self._labels)
        self._client, self._frames, self._wait_s = client, frames, wait_s
        self._state = _State()

    def detect(self, video: Video, frames: Sequence[int]) -> Iterator[Boxes]:
        self._set_up()
        for batch in batched(zip(frames, video.pictures(frames), strict=True), _BATCH):
            urls = {self._frames.offer(partial(encode_jpeg, picture)): frame for frame, picture in batch}
            try:
                found = self._predict([self._task(video, frame, url) for url, frame in urls.items()], video)
            finally:
                for url in urls:
                    self._frames.withdraw(url)
            yield from found

    def train(self, new: Sequence[LabelledFrame], earlier: Sequence[LabelledFrame], seed: int) -> None:
        """The backend has had the earlier frames. Its released version trains on annotations, later ones on request."""
        version = self._set_up()
        project = {"id": self._state.project, "label_config": self._config}
        for labelled in new:
            video, boxes = labelled.video, labelled.boxes
            task = self._task(video, labelled.frame, self._frames.offer(partial(_jpeg, labelled)))
            result = write_frame_result(boxes[boxes.confidence > 0], self._labels, video)
            annotation = {"id": task["id"], "task": task["id"], "result": result, "was_cancelled": False}
            event = {"action": "ANNOTATION_CREATED", "project": project, "task": task, "annotation": annotation}
            self._client.post("/webhook", event)
        self._client.post("/webhook", {"action": "START_TRAINING", "project": project})
        # A new version is the only sign that training has ended, and a backend that does not train never gives it.
        deadline = time.monotonic() + self._wait_s
        while self._set_up() == version and time.monotonic() < deadline:
            time.sleep(_POLL_S)

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(self._state.model_dump_json())

    def load(self, folder: Path) -> None:
        try:
            self._state = _State.model_validate_json((folder / _FILE).read_bytes())
        except (OSError, ValidationError) as error:
            raise BrokenModelError(f"the saved model cannot be read: {_FILE} is missing or damaged") from error

    @property
    def _project(self) -> str:
        """An id and a creation time."""
        return f"{self._state.project}.0"

    def _set_up(self) -> object:
        """Makes the backend load its latest model, and returns that model's version."""
        body = {"project": self._project, "schema": self._config, "hostname": "", "access_token": ""}
        return self._client.post("/setup", body).get("model_version")

    def _task(self, video: Video, frame: int, url: str) -> Json:
        task_id = zlib.crc32(video.frame_key(frame).encode())
        return {"id": task_id, "project": self._state.project, "data": {"image": url}}

    def _predict(self, tasks: Sequence[Json], video: Video) -> list[Boxes]:
        body = {"tasks": tasks, "project": self._project, "label_config": self._config, "params": {"context": None}}
        reply = self._client.post("/predict", body)
        try:
            answers = zip(tasks, reply["results"], strict=True)
            return [read_prediction(answer, self._labels, video) for _, answer in answers]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            wanted = "it must return one prediction for each task, with rectanglelabels"
            raise FewframesError(f"cannot read the predictions of {self._client.name} ({error}): {wanted}") from error


def build(classes: Sequence[str], settings: LoopSettings, engine: EngineSettings) -> RemoteDetector:
    url = settings.detector if is_url(settings.detector) else engine.detector_url.get_secret_value().strip()
    if not is_url(url):
        raise InputError(f"the detector {REMOTE} needs FEWFRAMES_DETECTOR_URL, starting with http:// or https://")
    try:
        client = BackendClient(url)
    except ValueError:
        raise InputError("the detector's URL is not valid") from None
    return RemoteDetector(classes, client, frame_server(engine.detector_frames_host), engine.detector_wait_s)


def _jpeg(labelled: LabelledFrame) -> bytes:
    return encode_jpeg(labelled.video.picture(labelled.frame))
