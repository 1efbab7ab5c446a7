"""A project's detector, what it has been trained on, and when it is time to train it again."""

import shutil
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from fewframes.detection.catalogue import build_detector
from fewframes.detection.detector import Detector, LabelledFrame, Preparing
from fewframes.digest import digest
from fewframes.errors import BrokenModelError, FewframesError, VideoError
from fewframes.files import read_record, write_record
from fewframes.loop.fencing import LeaseCheck, lock_directory, skip_lease_check
from fewframes.loop.idle_timer import update_idle_deadline
from fewframes.loop.platform import Footage, Project
from fewframes.loop.versions import get_weights_key, version_of
from fewframes.settings import EngineSettings, LoopSettings
from fewframes.video.video import Video

_FIRST_ANSWERS = 2
_MOST_NEW_FRAMES = 100
"""More than this are taken in over several rounds."""
_FORGETTING_SHARE = 0.25
"""When so much of what a model learned has been deleted or changed, it starts afresh."""


class _Record(BaseModel):
    """learned: the digest of each frame's boxes, as trained on. tried: the same, with the failed attempts.

    damaged: the videos that the last training left out, by fingerprint, with when their files were written.
    """

    detector: str = ""
    model: str | None = None
    trainings: int = 0
    classes: list[str] = []
    learned: dict[str, str] = {}
    tried: dict[str, str] = {}
    damaged: dict[str, int] = {}
    backlog: bool = False


class Model(BaseModel):
    """What any worker needs to have the project's detector. saved_as: None until it is trained."""

    classes: Sequence[str]
    settings: LoopSettings
    saved_as: str | None
    version: str

    def load(self, project_folder: Path, engine: EngineSettings) -> Detector:
        detector = build_detector(self.classes, self.settings, engine)
        if self.saved_as is not None:
            detector.load(project_folder / self.saved_as)
        return detector


class Learner:
    def __init__(
        self,
        folder: Path,
        project: Project,
        engine: EngineSettings,
        seed: int,
        report: Callable[[FewframesError, Footage | None], None],
        check_lease: LeaseCheck = skip_lease_check,
    ) -> None:
        self._check_lease = check_lease
        self._folder, self._project, self._engine, self._seed, self._report = folder, project, engine, seed, report
        self._frames = {
            labelled.key: labelled
            for footage in project.footage
            for label in sorted(footage.build_training_labels(len(project.classes)).items())
            for labelled in [LabelledFrame(footage.video, *label)]
        }
        self._digests = {key: labelled.boxes.digest() for key, labelled in self._frames.items()}
        self._record = read_record(folder / "learner.json", _Record)
        self._has_objects = any(labelled.boxes.probabilities.any() for labelled in self._frames.values())
        if self._record.detector != project.settings.detector:
            self._record = _Record(detector=project.settings.detector)
        elif project.complete and not self._has_objects:
            is_retracted = self._has_deleted_answers or self._has_corrections(self._record.learned)
            self._record = _Record(detector=project.settings.detector)
            if is_retracted:  # Otherwise the model's videos may only be unavailable for now.
                self._commit(self._record)

    @property
    def is_trained(self) -> bool:
        return self._record.model is not None

    def has_learned(self, video: Video, frame: int) -> bool:
        return video.frame_key(frame) in self._record.learned

    @property
    def has_untrained_answers(self) -> bool:
        return self._news > 0

    @property
    def has_backlog(self) -> bool:
        return self._record.backlog

    @property
    def version(self) -> str:
        """Changes whenever the detector may answer differently."""
        settings, engine = self._project.settings, self._engine
        weights = get_weights_key(self._folder, settings.detector, engine)
        made_by = (settings.detector, self._record.model, settings.pretrained_prefill, weights, engine.pixels)
        return version_of(self._record.trainings if self.is_trained else 0, made_by, *self._project.classes)

    @property
    def model(self) -> Model:
        settings = self._project.settings
        choices = LoopSettings(detector=settings.detector, pretrained_prefill=settings.pretrained_prefill)
        return Model(classes=self._project.classes, settings=choices, saved_as=self._record.model, version=self.version)

    @cached_property
    def detector(self) -> Detector:
        try:
            return self.model.load(self._folder, self._engine)
        except BrokenModelError as error:
            # The lease comes first: a new owner deletes the model that it has replaced.
            self._commit(_Record(detector=self._record.detector, backlog=True))
            self._report(error, None)
            return self._untrained()

    @property
    def answers_missing(self) -> int:
        """Training starts at two answers, then at `labels_per_round`, and then after as many again."""
        record, per_round = self._record, self._project.settings.labels_per_round
        if not record.tried:
            wanted = min(_FIRST_ANSWERS, per_round)
        else:
            wanted = per_round - len(record.tried) if len(record.tried) < per_round else per_round
        return wanted - self._news

    def get_idle_deadline(self) -> float | None:
        """Return when the untrained answers are trained on if no more come, or None if no such training is planned."""
        min_delay_s = self._project.idle_training_s
        if min_delay_s is None or not self._has_objects or not self.has_untrained_answers:
            return None
        label_hash = digest(sorted(self._digests.items()))
        return update_idle_deadline(self._folder, label_hash, min_delay_s, self._check_lease)

    def is_due(self, nothing_to_ask: bool) -> bool:
        if not self._has_objects:
            return False
        relabelled = self.is_trained and self._record.classes != list(self._project.classes)
        idle_deadline = self.get_idle_deadline()
        is_idle = nothing_to_ask or (idle_deadline is not None and time.time() >= idle_deadline)
        # Compared with `tried`, so that a refused training is not repeated.
        is_corrected = self._has_corrections(self._record.tried) or (
            self._project.complete and not self._record.tried.keys() <= self._digests.keys()
        )
        ripe = self.answers_missing <= 0 or is_corrected or (self._news > 0 and is_idle)
        damaged, videos = self._record.damaged, (item.video for item in self._project.footage)
        mended = any(
            damaged[video.fingerprint] != _written_at(video) for video in videos if video.fingerprint in damaged
        )
        return ripe or relabelled or mended or self._project.retrain or self._record.backlog

    def prepare(self) -> bool:
        """Do what can be done for the next training while people are still answering. Return whether it is begun."""
        new = [labelled for key, labelled in self._frames.items() if self._record.tried.get(key) != self._digests[key]]
        if new and self._has_objects and len(new) <= _MOST_NEW_FRAMES and isinstance(self.detector, Preparing):
            with suppress(VideoError):  # Training reports it.
                self.detector.prepare(new, self.answers_missing)
        return bool(new)

    def train(self) -> None:
        """A broken result is reported, and tried again only when more answers have come."""
        detector = self._untrained() if self._should_forget else self.detector
        learned = {} if self._should_forget else self._record.learned
        learned = {key: old for key, old in learned.items() if self._digests.get(key, old) == old}
        waiting = [labelled for key, labelled in self._frames.items() if key not in learned]
        earlier = [labelled for key, labelled in self._frames.items() if key in learned]
        # While videos are missing, their frames stay in `tried`, so that a deletion among them is noticed later.
        tried = self._digests if self._project.complete else self._record.tried | self._digests
        record = self._record.model_copy(update={"tried": tried, "damaged": {}, "backlog": False})
        record.trainings += 1
        record.classes = list(self._project.classes)
        try:
            new, waiting = self._teach(detector, waiting, earlier, record)
        except BrokenModelError as error:
            advice = "It is not used. Label more frames; a higher FEWFRAMES_EFFORT trains longer"
            self._report(BrokenModelError(f"{error}. {advice}"), None)
        else:
            kept = {key: old for key, old in learned.items() if key in self._frames or not self._project.complete}
            record.learned = kept | {labelled.key: self._digests[labelled.key] for labelled in new}
            record.backlog = len(new) < len(waiting)
            record.model = f"model-{uuid.uuid4().hex[:12]}"
            self._check_lease()
            (self._folder / record.model).mkdir(parents=True)
            detector.save(self._folder / record.model)
            self.detector = detector
        self._commit(record)

    def _teach(
        self, detector: Detector, waiting: list[LabelledFrame], earlier: list[LabelledFrame], record: _Record
    ) -> tuple[list[LabelledFrame], list[LabelledFrame]]:
        """Returns the new frames that it took in, and all that it could have. A damaged video is left out."""
        while waiting or earlier:
            try:
                detector.train(
                    new := _spread(waiting, _MOST_NEW_FRAMES), earlier, self._seed * 10_000 + record.trainings
                )
            except VideoError as error:
                damaged = next((item for item in self._project.footage if item.video.path == error.path), None)
                if damaged is None:
                    raise
                record.damaged[damaged.video.fingerprint] = _written_at(damaged.video)
                self._report(error, damaged)
                waiting, earlier = (
                    [one for one in part if one.video is not damaged.video] for part in (waiting, earlier)
                )
            else:
                return new, waiting
        raise BrokenModelError("none of the labelled frames can be decoded")

    @property
    def _news(self) -> int:
        tried = self._record.tried
        keys = self._digests.keys() | (tried.keys() if self._project.complete else set())
        return sum(tried.get(key) != self._digests.get(key) for key in keys)

    @property
    def _should_forget(self) -> bool:
        learned = self._record.learned
        withdrawn = sum(self._digests.get(key) != old for key, old in learned.items())
        # A corrected frame trains against its old boxes, but nothing contradicts those of a deleted frame.
        is_restart_cheap = len(self._frames) <= _MOST_NEW_FRAMES
        has_deletions = self._has_deleted_answers or (is_restart_cheap and bool(learned.keys() - self._digests.keys()))
        return self._project.complete and (has_deletions or withdrawn > _FORGETTING_SHARE * len(learned))

    @property
    def _has_deleted_answers(self) -> bool:
        """Whether a frame that the model was trained on is unlabelled now, in a video that the project still has."""
        fingerprints = {footage.video.fingerprint for footage in self._project.footage}
        return any(key.rpartition("-")[0] in fingerprints for key in self._record.learned.keys() - self._digests.keys())

    def _has_corrections(self, label_hashes: Mapping[str, str]) -> bool:
        """Return whether a frame in `label_hashes` has other boxes now."""
        return any(self._digests.get(key, label_hash) != label_hash for key, label_hash in label_hashes.items())

    def _untrained(self) -> Detector:
        return build_detector(self._project.classes, self._project.settings, self._engine)

    def _commit(self, record: _Record) -> None:
        with lock_directory(self._folder, self._check_lease):
            write_record(self._folder / "learner.json", record)
            self._record = record
            for folder in self._folder.glob("model-*"):
                if folder.name != record.model:
                    # A former owner of the lease may still be saving into it. The next commit deletes the rest.
                    shutil.rmtree(folder, ignore_errors=True)


def _written_at(video: Video) -> int:
    return video.path.stat().st_mtime_ns if video.path.exists() else 0


def _spread(frames: Sequence[LabelledFrame], count: int) -> list[LabelledFrame]:
    """At most `count`, from all over the list. The first has an object, so that there is something to learn."""
    ordered = sorted(frames, key=lambda labelled: not labelled.boxes.probabilities.any())
    return ordered[:: -(-len(ordered) // count) or 1]
