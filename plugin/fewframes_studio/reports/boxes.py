"""The figures of a box project, as its rounds store them."""

from pydantic import BaseModel

from fewframes.selection.reason import Reason
from fewframes_studio.reports.wording import counted


class Effort(BaseModel):
    """What people did on some frame tasks. The counts are of boxes.

    answers: how many had been given by the last of these. seconds: the median for a frame.
    """

    answers: int = 0
    kept: int = 0
    adjusted: int = 0
    deleted: int = 0
    drawn: int = 0
    seconds: float | None = None

    @property
    def accepted(self) -> float | None:
        """The share of the prefilled boxes that were left as they were."""
        prefilled = self.kept + self.adjusted + self.deleted
        return self.kept / prefilled if prefilled else None


class BoxReport(BaseModel):
    """f1: the mean over the videos that have an estimate. frames_needed: for those videos.

    quality: that mean, by the number of human frames at the time. efforts: in stretches of answers, oldest first.
    """

    classes: list[str] = []
    videos: int = 0
    unverified: int = 0
    at_target: int = 0
    human_frames: int = 0
    queued_frames: int = 0
    f1: float | None = None
    target: float | None = None
    frames_needed: int | None = None
    quality: dict[int, float] = {}
    efforts: list[Effort] = []
    recent: Effort = Effort()

    @property
    def headline(self) -> str:
        parts = [counted(self.videos, "video"), counted(self.human_frames, "human frame")]
        return " · ".join(parts if self.f1 is None else [*parts, f"estimated F1 {self.f1:.2f}"])


class Marks(BaseModel):
    """The frames of one video that have been asked about or answered."""

    labelled: list[int] = []
    queued: list[int] = []
    passed: list[int] = []
    reasons: dict[int, Reason] = {}
