"""What the loop needs from the place where people label, and what it gives back."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from fewframes.boxes import Boxes, Mask
from fewframes.errors import FewframesError
from fewframes.loop.parts import Part
from fewframes.loop.standing import Standing
from fewframes.settings import LoopSettings
from fewframes.tracks.corrections import Correction, build_partial_labels
from fewframes.video.library import Indexed
from fewframes.video.video import Video

if TYPE_CHECKING:
    from fewframes.loop.analysis import Analysis
    from fewframes.loop.learner import Model


@dataclass(frozen=True, eq=False)
class Footage:
    """One distinct video of a project.

    askable: gives the (frames,) that may be put to a person. labels: the human frames.
    queued: asked and waiting. passed: asked and given up on, such as skipped ones.
    confirmed: human frames that more than one person has answered.
    published: the stamp of the Outcome that the platform holds, if it is still good.
    wished: put at the front of the queue by an admin; askable, and neither labelled nor passed.
    corrections: predicted tracks that people deleted, relabelled or ended, oldest first.
    """

    indexed: Indexed
    askable: Callable[[], Mask]
    labels: Mapping[int, Boxes] = field(default_factory=dict)
    queued: frozenset[int] = frozenset()
    passed: frozenset[int] = frozenset()
    confirmed: frozenset[int] = frozenset()
    published: str | None = None
    wished: frozenset[int] = frozenset()
    corrections: Sequence[Correction] = ()

    @property
    def video(self) -> Video:
        return self.indexed.video

    def build_training_labels(self, class_count: int) -> dict[int, Boxes]:
        """Return the human frames, and partial labels for the corrections on other frames."""
        return {**build_partial_labels(self.corrections, class_count), **self.labels}


@dataclass(frozen=True)
class Project:
    """annotators: how many are at work. retrain: asked for by hand. complete: false while videos are still to come.

    paused: nobody is asked, and nothing is trained or scored. is_a_team: there is someone to take a second look.
    work_s: how long a round may score. What else can wait gets a share of as much again.
    is_crowded: indexing needs the processor, so only the parts with labels are scored.
    idle_training_s: the shortest time without an answer after which fewer than `labels_per_round` are trained on.
    """

    classes: Sequence[str]
    settings: LoopSettings
    footage: Sequence[Footage]
    annotators: int = 1
    retrain: bool = False
    complete: bool = True
    paused: bool = False
    is_a_team: bool = False
    work_s: float = math.inf
    is_crowded: bool = False
    idle_training_s: float | None = None


@dataclass(frozen=True)
class Question:
    footage: Footage
    frame: int
    prefill: Boxes


class Stretch(NamedTuple):
    """A part for the detector to go over. A coarse pass sees a few of its frames."""

    part: Part
    is_coarse: bool


@dataclass(frozen=True)
class Outcome:
    """second_looks: human frames for another person to answer. stamp: changes whenever the rest may have."""

    analysis: "Analysis"
    standing: Standing
    second_looks: Sequence[int]
    stamp: str


class Platform(Protocol):
    def read(self) -> Project: ...

    def ask(self, questions: Sequence[Question]) -> None:
        """Make this the queue, best first. It includes the frames that are queued already."""

    def share(self, stretches: Sequence[Stretch], model: "Model") -> Generator[Stretch, None, None]:
        """Offer these to other workers, and yield each that is left for the round. It holds one until the next."""

    def publish(self, outcome: Outcome, go_on: Callable[[], bool]) -> bool:
        """Return false if it gave up for now, which it may do when `go_on` says so."""

    def has_answers(self, count: int) -> bool:
        """Whether so many have come since `read`, and at least one."""

    def is_waiting(self, answers_for_training: int) -> bool:
        """Whether slow work should make way: for so many answers, or for other work that is more urgent."""

    def report(self, error: FewframesError, footage: Footage | None = None) -> None:
        """Something went wrong that does not stop the round."""


class Unhurried:
    """For a platform with one worker, and nobody who waits."""

    def share(self, stretches: Sequence[Stretch], model: "Model") -> Generator[Stretch, None, None]:
        yield from stretches

    def has_answers(self, count: int) -> bool:
        return False

    def is_waiting(self, answers_for_training: int) -> bool:
        return False
