"""The editor's frame numbers. They count slots of time from 1, and each shows whichever picture is up by then."""

import numpy as np
from numpy.typing import ArrayLike

from fewframes.boxes import Integers, Mask
from fewframes.video.video import Video

_SEEK_STEP_S = 0.002
_BROWSER_TICK_S = 1e-6


class Slots:
    def __init__(self, video: Video, rate: float) -> None:
        self.video, self.rate = video, rate
        self._timestamps = video.timestamps
        self.count = max(1, int(video.duration * rate + 0.5))
        self.frames = self.frame_of(np.arange(1, self.count + 1))
        """(count,) the frame that each slot shows."""

    def frame_of(self, numbers: ArrayLike) -> Integers:
        seek = np.floor((np.asarray(numbers) - 1) / self.rate / _SEEK_STEP_S + 0.5) * _SEEK_STEP_S + _SEEK_STEP_S
        return np.asarray((np.searchsorted(self._timestamps, seek + _BROWSER_TICK_S / 2, side="right") - 1).clip(min=0))

    def number_of(self, frame: int) -> int:
        """The first slot that shows `frame`, or else a later frame."""
        return int(self.numbers_of(frame))

    def numbers_of(self, frames: int | Integers) -> Integers:
        return np.asarray(np.minimum(np.searchsorted(self.frames, frames) + 1, self.count))

    @property
    def reachable(self) -> Mask:
        """(frames,) that the editor can show. Where a file starts late, its counter stops that much early."""
        last = max(1, self.count - round(max(0.0, self._timestamps[0]) * self.rate))
        return np.isin(np.arange(len(self.video)), self.frames[:last])
