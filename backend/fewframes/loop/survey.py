"""How each video of a project stands, in one file, so that a round opens only the videos that it works on."""

import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from fewframes.digest import digest
from fewframes.files import read_record, write_record
from fewframes.loop.detections import DetectionStore
from fewframes.loop.dossier import Dossier
from fewframes.loop.fencing import LeaseCheck, skip_lease_check
from fewframes.loop.platform import Project
from fewframes.loop.review import Review
from fewframes.loop.standing import USUAL_TARGET, Standing
from fewframes.memo import Memo
from fewframes.selection.strategies import promise_of
from fewframes.video.video import Video

_PAUSE_A_PART_S = 3
"""Between two writes of a long video's tracks. They can only be written whole, however little has changed."""


class _Entry(BaseModel):
    """noted: the labels that have been compared with their forecasts. stamp: what standing and promise are of."""

    noted: str = ""
    stamp: str = ""
    standing: Standing | None = None
    promise: float | None = None
    reviewed_at: float = 0
    published_at: float = 0


class _Record(BaseModel):
    """rounds: those that have scored."""

    videos: dict[str, _Entry] = {}
    rounds: int = 0


class Survey:
    """Videos go by their index in the project."""

    def __init__(
        self, project: Project, project_folder: Path, memo: Memo, check_lease: LeaseCheck = skip_lease_check
    ) -> None:
        check_lease()
        self._check_lease = check_lease
        self._project, class_count = project, len(project.classes)
        self._folder = folder = findings_folder(project_folder, project.classes)
        for other in set(project_folder.glob("findings-*")) - {folder}:
            shutil.rmtree(other, ignore_errors=True)
        self.detections = DetectionStore(folder, class_count, memo)
        self.dossiers = [Dossier(folder / "parts", item, self.detections, class_count) for item in project.footage]
        self._record = read_record(folder / "survey.json", _Record)
        self._entries = [self._record.videos.setdefault(item.video.fingerprint, _Entry()) for item in project.footage]
        self._published_indices: set[int] = set()
        settings = project.settings
        wants_second_looks = settings.second_looks and project.is_a_team
        self._choices = digest(settings.target_quality, settings.strategy, settings.spacing, wants_second_looks)
        if project.complete:
            self._forget(self._record.videos.keys() - {item.video.fingerprint for item in project.footage})

    def save(self) -> None:
        self._check_lease()
        write_record(self._folder / "survey.json", self._record)

    def next_turn(self) -> int:
        self._record.rounds += 1
        return self._record.rounds

    def stamp(self, index: int) -> str:
        """Changes whenever the video's tracks or standing may have."""
        return digest(self.dossiers[index].stamp, self._choices, self._folder.name)

    def standing(self, index: int) -> Standing:
        """As last reviewed."""
        return self._entries[index].standing or Standing(
            human_frames=len(self._project.footage[index].labels),
            is_scored=False,
            need=1,
            f1=None,
            target=self._project.settings.target_quality or USUAL_TARGET,
            frames_needed=None,
        )

    def promise(self, index: int) -> float | None:
        """What its best frame is worth to the strategy. None until it has been reviewed."""
        return self._entries[index].promise

    def is_finished(self, index: int) -> bool:
        standing = self.standing(index)
        return standing.target == self._project.settings.target_quality and standing.frames_needed == 0

    def review_of(self, index: int) -> Review:
        return Review(self._folder / "reviews", self.dossiers[index], self._check_lease)

    def note_new_answers(self, has_learned: Callable[[Video, int], bool]) -> None:
        for index, (dossier, entry) in enumerate(zip(self.dossiers, self._entries, strict=True)):
            if dossier.footage.labels and entry.noted != dossier.labels_stamp:
                self.review_of(index).note_new_answers(partial(has_learned, dossier.footage.video))
                entry.noted = dossier.labels_stamp
                dossier.release()

    def unreviewed(self) -> list[int]:
        """Longest-waiting first, but those that nobody and nothing has seen go last."""
        changed = [index for index, entry in enumerate(self._entries) if entry.stamp != self.stamp(index)]
        return sorted(changed, key=lambda index: self._urgency(index, self._entries[index].reviewed_at))

    def review(self, index: int) -> None:
        """Once its parts are up to date."""
        entry, settings = self._entries[index], self._project.settings
        entry.standing = self.review_of(index).standing(settings.target_quality)
        entry.promise = promise_of(self.dossiers[index].analysis().candidates(), settings.strategy, settings.spacing)
        entry.stamp, entry.reviewed_at = self.stamp(index), time.time()

    def unpublished(self) -> list[int]:
        """Reviewed, and not too soon after the last time."""
        changed = [index for index, due_at in self.get_publish_times().items() if time.time() >= due_at]
        return sorted(changed, key=lambda index: self._urgency(index, self._entries[index].published_at))

    def get_publish_times(self) -> dict[int, float]:
        """Return, for each reviewed video whose tracks the platform lacks, the earliest time to write them."""
        return {
            index: entry.published_at + _PAUSE_A_PART_S * (len(dossier.parts) - 1)
            for index, (dossier, entry) in enumerate(zip(self.dossiers, self._entries, strict=True))
            if index not in self._published_indices and dossier.footage.published != entry.stamp == self.stamp(index)
        }

    def note_published(self, index: int) -> None:
        self._published_indices.add(index)
        self._entries[index].published_at = time.time()

    def _urgency(self, index: int, last_at: float) -> tuple[bool, float]:
        dossier = self.dossiers[index]
        return not (dossier.footage.labels or any(map(self.detections.saved_at, dossier.parts))), last_at

    def _forget(self, fingerprints: set[str]) -> None:
        for fingerprint in fingerprints:
            del self._record.videos[fingerprint]
            for path in self._folder.glob(f"*/{fingerprint}*"):
                path.unlink(missing_ok=True)


def findings_folder(project_folder: Path, classes: Sequence[str]) -> Path:
    """One for each list of classes, as they order the columns."""
    return project_folder / f"findings-{digest(*classes)}"
