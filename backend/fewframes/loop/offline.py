"""The loop's steps on one file, without a platform where people answer."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fewframes.detection.catalogue import check_detector_name
from fewframes.errors import FewframesError, InputError
from fewframes.loop.platform import Footage, Outcome, Project, Question, Unhurried
from fewframes.loop.round import Round
from fewframes.mot import read_boxes
from fewframes.progress import Progress
from fewframes.settings import EngineSettings, LoopSettings
from fewframes.video.library import Library
from fewframes.video.video import read_stored_size


class _Files(Unhurried):
    def __init__(self, project: Project) -> None:
        self._project = project

    def read(self) -> Project:
        return self._project

    def ask(self, questions: Sequence[Question]) -> None:
        """Nobody is there to answer."""

    def publish(self, outcome: Outcome, go_on: Callable[[], bool]) -> bool:
        """The caller takes results from the round itself."""
        return True

    def report(self, error: FewframesError, footage: Footage | None = None) -> None:
        raise error


def project_from_files(
    video: Path, labels: Path | None, classes: Sequence[str], settings: LoopSettings, engine: EngineSettings
) -> Project:
    """Classes that `classes` does not name are known by their numbers."""
    check_detector_name(settings.detector)
    indexed = Library(engine.data_dir).index(video)
    frame_count, human_frames = len(indexed.video), {}
    if labels is not None:
        boxes = read_boxes(labels, frame_count, read_stored_size(indexed.video))
        if classes and boxes.class_count > len(classes):
            raise InputError(f"{labels} has class {boxes.class_count}, but only {len(classes)} classes are named")
        classes = classes or [str(number + 1) for number in range(boxes.class_count)]
        human_frames = {frame: boxes.boxes_on(frame, len(classes)) for frame in boxes.listed}
    footage = Footage(indexed, lambda: np.ones(frame_count, bool), human_frames)
    return Project(classes or ["1"], settings, [footage], retrain=True)


@contextmanager
def finished_round(project: Project, engine: EngineSettings, progress: Progress, detect: bool) -> Iterator[Round]:
    """With `detect`, a round that has trained on every label and scored every frame."""
    with tempfile.TemporaryDirectory() as folder:
        round_ = Round(_Files(project), Path(folder), engine, progress=progress)
        if detect:
            if round_.learner.is_due(nothing_to_ask=True):
                round_.train()
            while round_.learner.has_backlog:
                round_.train()
            round_.score()
            round_.review()
        yield round_
