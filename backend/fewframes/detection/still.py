"""A single picture in the shape that detectors take."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from fewframes.boxes import Picture
from fewframes.errors import InputError
from fewframes.video.video import Video


@dataclass(frozen=True, eq=False)
class Still(Video):
    """A video of one frame, held in memory."""

    content: Picture

    @classmethod
    def of(cls, picture: Picture) -> Still:
        content = np.ascontiguousarray(picture)
        if content.dtype != np.uint8 or content.shape[2:] != (3,) or not content.size:
            raise InputError(f"a picture must be (height, width, 3) RGB in uint8, not {content.shape} {content.dtype}")
        height, width, _ = content.shape
        fingerprint = f"{hashlib.sha256(content.data).hexdigest()[:32]}-{width}"
        first = np.zeros(1, np.int64)
        return cls(Path(), fingerprint, width, height, 0, Fraction(1), first, first, 1.0, content)

    def pictures(
        self, frames: Iterable[int], size: tuple[int, int] | None = None, rough: bool = False
    ) -> Iterator[Picture]:
        size = size or (self.width, self.height)
        interpolation = cv2.INTER_AREA if size[0] < self.width else cv2.INTER_CUBIC
        for _ in frames:
            yield np.asarray(cv2.resize(self.content, size, interpolation=interpolation), np.uint8)
