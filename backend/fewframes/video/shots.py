"""Where a video cuts, how its camera moves, and roughly what each frame looks like."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from fewframes.boxes import Floats, Integers
from fewframes.video.camera import camera_shift
from fewframes.video.colour_cuts import with_colour_cuts
from fewframes.video.cuts import SKETCH_SHAPE, find_cuts, sketch_of
from fewframes.video.video import Video

_SCAN_SIDE = 192
_THUMBNAIL = (8, 6)


@dataclass(frozen=True, eq=False)
class Shots:
    """cuts: the first frame of every shot but the first. looks: (frames, 144), each frame as 8×6 colour pixels.

    pan: (frames, 2), how far the camera has moved the scene so far, in fractions of the picture.
    """

    cuts: Integers
    looks: NDArray[np.uint8]
    pan: Floats

    @classmethod
    def scan(cls, video: Video) -> Shots:
        looks = np.empty((len(video), _THUMBNAIL[0] * _THUMBNAIL[1] * 3), np.uint8)
        sketches = np.empty((len(video), *SKETCH_SHAPE), np.uint8)
        shifts, before = np.zeros((len(video), 2)), None
        rough = max(video.width, video.height) >= 3 * _SCAN_SIDE
        for frame, picture in enumerate(video.pictures(range(len(video)), video.size_within(_SCAN_SIDE), rough)):
            looks[frame] = cv2.resize(picture, _THUMBNAIL, interpolation=cv2.INTER_AREA).ravel()
            gray = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
            sketches[frame] = sketch_of(gray)
            shifts[frame], before = 0 if before is None else camera_shift(before, gray), gray
        cuts = with_colour_cuts(find_cuts(sketches, video.rate), looks, video.rate)
        return cls(cuts, looks, shifts.cumsum(axis=0))

    @property
    def pieces(self) -> list[range]:
        return [range(start, stop) for start, stop in pairwise([0, *self.cuts.tolist(), len(self.looks)])]

    def piece_of(self, frame: int) -> range:
        return self.pieces[np.searchsorted(self.cuts, frame, side="right")]

    def within(self, frames: range) -> Shots:
        """Counted from the first of these frames."""
        cuts, rows = self.cuts[(frames.start < self.cuts) & (self.cuts < frames.stop)], slice(frames.start, frames.stop)
        return Shots(cuts - frames.start, self.looks[rows], self.pan[rows])

    @staticmethod
    def look_of(video: Video, frame: int) -> NDArray[np.uint8]:
        picture = video.picture(frame, video.size_within(_SCAN_SIDE))
        return np.asarray(cv2.resize(picture, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8).ravel()
