"""The short account of a video that admins see."""

from pydantic import BaseModel

USUAL_TARGET = 0.98


class Standing(BaseModel):
    """How a video's tracks stand.

    is_scored: the detector has seen every frame, and it is trained or the video has human frames.
    need: from 0 to 1, how much more labelling would teach.
    f1: estimated, at IoU 0.5; None without a human frame, or until a trained detector has seen every frame.
    frames_needed: roughly, to reach `target`; 0 once it is reached.
    """

    human_frames: int
    is_scored: bool
    need: float
    f1: float | None
    target: float
    frames_needed: int | None

    def __str__(self) -> str:
        frames = f"{self.human_frames} human frame{'s' * (self.human_frames != 1)}"
        if self.f1 is None:
            return f"{frames}, {'not scored by a trained model yet' if self.human_frames else 'unverified'}"
        rest = f"about {self.frames_needed} more for" if self.frames_needed else "has reached"
        return f"{frames}, estimated F1 {self.f1:.2f}, {rest} {self.target:g}"
