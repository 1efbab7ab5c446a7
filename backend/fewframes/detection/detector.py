"""What the loop needs from a detector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from fewframes.boxes import Boxes
from fewframes.video.video import Video


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    """A frame on which a person boxed every object."""

    video: Video
    frame: int
    boxes: Boxes

    @property
    def key(self) -> str:
        return self.video.frame_key(self.frame)


class Detector(Protocol):
    """Built for one list of class names, which orders the columns of its probabilities."""

    def detect(self, video: Video, frames: Sequence[int]) -> Iterator[Boxes]:
        """The boxes on each of `frames`, doubtful ones included. Works before any training too."""

    def train(self, new: Sequence[LabelledFrame], earlier: Sequence[LabelledFrame], seed: int) -> None:
        """Continue from the present state, replaying `earlier` frames beside the `new` ones.

        Raises BrokenModelError, and stays as it was, when the result is unusable.
        """

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None:
        """Take up what `save` wrote, perhaps under other classes. Raises BrokenModelError when it is unreadable."""


@runtime_checkable
class Preparing(Protocol):
    """A detector that can do part of a training beforehand, while people are still answering."""

    def prepare(self, new: Sequence[LabelledFrame], to_come: int) -> None:
        """The next training will be on these frames and about `to_come` more."""
