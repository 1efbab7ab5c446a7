"""A Platform whose annotator answers from the ground truth."""

import zlib
from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel

from fewframes.boxes import Boxes, Integers
from fewframes.errors import BrokenModelError, FewframesError
from fewframes.loop.platform import Footage, Outcome, Project, Question, Unhurried
from fewframes.settings import LoopSettings
from fewframes.simulation.annotator import correct, with_slip
from fewframes.simulation.datasets import Dataset

_HELD_OUT_SHARE = 0.1


class Answer(BaseModel):
    """Boxes without identities, as from an image task, and what they cost."""

    video: int
    frame: int
    xyxy: list[list[float]]
    class_ids: list[int]
    seconds: float
    touched: int
    prefilled: int
    real: int
    has_slip: bool = False


def held_out_frames(dataset: Dataset, seed: int) -> Integers:
    """The same for every strategy, alone or in a pool."""
    count, random = len(dataset.indexed.video), np.random.default_rng([seed, zlib.crc32(dataset.name.encode())])
    return np.sort(random.choice(count, max(1, round(count * _HELD_OUT_SHARE)), replace=False))


class SimulatedPlatform(Unhurried):
    """Held-out frames are never askable, so they reach neither training nor the tracks' anchors."""

    def __init__(
        self,
        datasets: Sequence[Dataset],
        settings: LoopSettings,
        seed: int,
        answers: list[Answer],
        queue: list[tuple[int, int]],
    ) -> None:
        self._datasets, self._settings, self._seed = datasets, settings, seed
        self.answers, self.queue = answers, queue
        self.refused_models = 0
        self._footage: list[Footage] = []
        self._prefill: dict[tuple[int, int], Boxes] = {}

    def read(self) -> Project:
        self._footage = [self._footage_of(index) for index in range(len(self._datasets))]
        return Project(self._datasets[0].classes, self._settings, self._footage)

    def ask(self, questions: Sequence[Question]) -> None:
        self._prefill = {(self._footage.index(q.footage), q.frame): q.prefill for q in questions}
        self.queue = list(self._prefill)

    def publish(self, outcome: Outcome, go_on: Callable[[], bool]) -> bool:
        """The figures are taken from the round itself."""
        return True

    def report(self, error: FewframesError, footage: Footage | None = None) -> None:
        if not isinstance(error, BrokenModelError):
            raise error
        self.refused_models += 1

    def answer(self, count: int, accept_iou: float | None, error_rate: float) -> None:
        """Take the next `count` tasks, in the order served. Slips come at even intervals from a random start."""
        phase = np.random.default_rng([self._seed, *(zlib.crc32(d.name.encode()) for d in self._datasets)]).random()
        for video, frame in self.queue[:count]:
            done = correct(self._prefill[video, frame], self._datasets[video].boxes_on(frame), accept_iou)
            costs = {"seconds": done.seconds, "touched": done.touched, "prefilled": done.prefilled, "real": done.real}
            is_due = sum(a.has_slip for a in self.answers) < int(phase + error_rate * (len(self.answers) + 1))
            has_slip = is_due and len(done.boxes) > 0
            given = with_slip(done.boxes, np.random.default_rng([self._seed, frame])) if has_slip else done.boxes
            boxes = {"xyxy": given.xyxy.tolist(), "class_ids": given.class_ids.tolist(), "has_slip": has_slip}
            self.answers.append(Answer.model_validate({"video": video, "frame": frame, **boxes, **costs}))
        del self.queue[:count]

    def _footage_of(self, index: int) -> Footage:
        dataset = self._datasets[index]
        video, class_count = dataset.indexed.video, len(dataset.classes)
        return Footage(
            dataset.indexed,
            askable=lambda: ~np.isin(np.arange(len(video)), held_out_frames(dataset, self._seed)),
            labels={a.frame: Boxes.certain(a.xyxy, a.class_ids, class_count) for a in self.answers if a.video == index},
            queued=frozenset(frame for owner, frame in self.queue if owner == index),
        )
