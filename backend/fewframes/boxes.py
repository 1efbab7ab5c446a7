"""The one type for boxes inside the engine."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Picture = NDArray[np.uint8]
"""(height, width, 3) RGB."""

CONFIDENT = 0.4
"""A box counts as an object from this confidence."""

SAME_OBJECT_IOU = 0.5
"""Two detections that overlap more are of one object."""

UNKNOWN_CLASS = -1


@dataclass(frozen=True, eq=False)
class Boxes:
    """The boxes on one picture.

    xyxy: (n, 4) left, top, right, bottom, as fractions of the displayed picture.
    probabilities: (n, classes). What a row lacks to 1 is "not an object". A person's box has a single 1, or only zeros
        where they gave no usable label: training then treats the area as neither object nor background.
    """

    xyxy: Floats
    probabilities: Floats

    def __post_init__(self) -> None:
        if self.probabilities.ndim != 2 or self.xyxy.shape != (len(self.probabilities), 4):
            raise ValueError(f"boxes of shape {self.xyxy.shape} with probabilities of {self.probabilities.shape}")

    @classmethod
    def empty(cls, class_count: int) -> Boxes:
        return cls.certain([], [], class_count)

    @classmethod
    def certain(cls, xyxy: ArrayLike, class_ids: ArrayLike, class_count: int) -> Boxes:
        """Boxes as a person gives them: cut at the picture's edge, and dropped if nothing is left."""
        corners = np.asarray(xyxy, np.float32).reshape(-1, 4).clip(0, 1)
        one_hot = np.asarray(class_ids, np.int64)[:, None] == np.arange(class_count)
        return cls(corners, one_hot.astype(np.float32))[area(corners) > 0]

    @classmethod
    def concatenate(cls, parts: Sequence[Boxes]) -> Boxes:
        return cls(np.concatenate([p.xyxy for p in parts]), np.concatenate([p.probabilities for p in parts]))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: Mask | np.bool_ | Integers | slice) -> Boxes:
        return Boxes(self.xyxy[rows], self.probabilities[rows])

    @property
    def confidence(self) -> Floats:
        """The probability that each box is an object at all."""
        return np.asarray(self.probabilities.sum(axis=1))

    @property
    def class_ids(self) -> Integers:
        return np.where(self.confidence > 0, self.probabilities.argmax(axis=1), UNKNOWN_CLASS)

    def confident(self) -> Boxes:
        return self[self.confidence >= CONFIDENT]

    def distinct(self, least_confidence: float = CONFIDENT) -> Boxes:
        """One box for each object: without the doubtful ones, and those that overlap a more confident one."""
        confidence = self.confidence
        rows = (-confidence).argsort(kind="stable")[: np.count_nonzero(confidence >= least_confidence)]
        if len(rows) > 1:
            xyxy, ranks = self.xyxy[rows], np.arange(len(rows))
            rows = rows[~((pairwise_iou(xyxy, xyxy) > SAME_OBJECT_IOU) & (ranks[:, None] < ranks)).any(axis=0)]
        return self[rows]

    def digest(self) -> str:
        """Equal for boxes that agree to a ten-thousandth of the picture."""
        return self._digest

    @cached_property
    def _digest(self) -> str:
        content = np.column_stack([np.rint(self.xyxy * 10_000), self.class_ids]).astype(np.int32)
        return hashlib.sha256(content.tobytes()).hexdigest()[:16]


def area(xyxy: Floats) -> Floats:
    width: Floats = xyxy[..., 2] - xyxy[..., 0]
    height: Floats = xyxy[..., 3] - xyxy[..., 1]
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))


def intersection(first: Floats, second: Floats) -> Floats:
    """The shared area of boxes (..., 4), broadcast against each other."""
    # Edge by edge, as NumPy is several times slower along an axis of two.
    return np.asarray(_measure_overlap(first, second, 0) * _measure_overlap(first, second, 1))


def _measure_overlap(first: Floats, second: Floats, axis: int) -> Floats:
    """Return the length that the boxes share along x (`axis` 0) or y (`axis` 1)."""
    first_start, first_end = first[..., axis], first[..., axis + 2]
    second_start, second_end = second[..., axis], second[..., axis + 2]
    start: Floats = np.maximum(first_start, second_start)
    end: Floats = np.minimum(first_end, second_end)
    length: Floats = end - start
    return np.maximum(length, 0)


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of boxes (..., 4), broadcast against each other."""
    shared = intersection(first, second)
    return np.asarray(shared / np.maximum(area(first) + area(second) - shared, 1e-12))


def pairwise_iou(first: Floats, second: Floats) -> Floats:
    return iou(first[:, None], second[None])
