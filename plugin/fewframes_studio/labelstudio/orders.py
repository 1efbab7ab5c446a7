"""The kinds of work that a chore can hold."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from fewframes.errors import BrokenModelError, VideoError
from fewframes.loop.allowance import Allowance
from fewframes.loop.detections import DetectionStore
from fewframes.loop.learner import Model
from fewframes.loop.platform import Stretch
from fewframes.loop.scoring import score_stretch
from fewframes.loop.survey import findings_folder
from fewframes.store.database import Database
from fewframes.store.schedule import Schedule
from fewframes.video.library import Library
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.concepts.indexing import ConceptOrder
from fewframes_studio.labelstudio.video_files import VideoFiles, copy_of
from fewframes_studio.settings import ServerSettings

_LONGEST_SCORING_S = 30


class VideoOrder(BaseModel):
    """media: addresses, by task id. Without `scan`, long videos are only fetched and opened."""

    of: Literal["videos"] = "videos"
    media: dict[int, str]
    scan: bool

    def fill(self, project_id: int, client: Client, database: Database, settings: ServerSettings) -> bool:
        """A file that cannot be used is remembered with its cause, and fetched again later."""
        files = VideoFiles(client, database, settings, project_id, self.media.values())
        for task_id, address in self.media.items():
            try:
                files.open(task_id, address, self.scan)
            except VideoError as error:
                files.refuse(address, error)
        return True


class ScoringOrder(BaseModel):
    """identity: of the project."""

    of: Literal["scores"] = "scores"
    identity: str
    model: Model
    stretch: Stretch

    def fill(self, project_id: int, client: Client, database: Database, settings: ServerSettings) -> bool:
        """Return false if it has made way for a round."""
        folder, fingerprint = settings.project_folder(self.identity), self.stretch.part.fingerprint
        indexed = Library(settings.data_dir).find(copy_of(settings, fingerprint), fingerprint)
        allowance = Allowance(1, _LONGEST_SCORING_S, lambda: bool(Schedule(database).due()))
        # A newer model may have replaced this one. If it is really damaged, the round finds that out.
        with suppress(BrokenModelError):
            if indexed and folder.exists():
                store = DetectionStore(findings_folder(folder, self.model.classes), len(self.model.classes))
                detector, version = self.model.load(folder, settings), self.model.version
                return score_stretch(self.stretch, indexed.video, detector, version, store, allowance.go_on)
        return True


Order = VideoOrder | ScoringOrder | ConceptOrder
_ORDER: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="of")])


def read_order(content: Mapping[str, Any]) -> Order:
    return _ORDER.validate_python(content)
