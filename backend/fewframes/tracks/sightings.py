"""The boxes of one shot as one table, with the camera's motion taken out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewframes.boxes import Boxes, Floats, Integers, Mask
from fewframes.overlaps import objects_on

HUMAN_WEIGHT = 1e4
"""Outweighs any number of detections."""
_FAINTEST = 0.15
"""Boxes this doubtful start no track, but can carry one through an occlusion."""


@dataclass(frozen=True, eq=False)
class Sightings:
    """A row for each box, in the order of their frames. On human frames there are only the person's boxes.

    xyxy: in the scene, that is without the camera's pan. rate: frames a second.
    """

    frames: Integers
    xyxy: Floats
    probabilities: Floats
    is_human: Mask
    human_frames: Integers
    piece: range
    pan: Floats
    rate: float

    @classmethod
    def gather(
        cls, detections: Sequence[Boxes], labels: Mapping[int, Boxes], piece: range, pan: Floats, rate: float
    ) -> Sightings:
        frames, joined = objects_on(piece, detections[piece.start : piece.stop], labels, _FAINTEST)
        human_frames = np.array(sorted(frame for frame in labels if frame in piece), int)
        xyxy = joined.xyxy - np.tile(pan[frames], 2)
        return cls(frames, xyxy, joined.probabilities, np.isin(frames, human_frames), human_frames, piece, pan, rate)

    @cached_property
    def confidence(self) -> Floats:
        return np.asarray(self.probabilities.sum(axis=1))

    def class_shares(self, groups: Sequence[Integers]) -> Floats:
        """(groups, classes). Each group is some rows."""
        rows = np.concatenate([np.zeros(0, int), *groups])
        votes = (1 + HUMAN_WEIGHT * self.is_human[rows, None]) * self.probabilities[rows]
        votes = np.add.reduceat(votes, np.cumsum([0, *map(len, groups)])[:-1])
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))


def centres(xyxy: Floats) -> Floats:
    return np.asarray((xyxy[..., :2] + xyxy[..., 2:]) / 2)


def sides(xyxy: Floats) -> Floats:
    return np.asarray((xyxy[..., 2:] - xyxy[..., :2]).clip(min=1e-6))


def corners(centre: Floats, side: Floats) -> Floats:
    return np.concatenate([centre - side / 2, centre + side / 2], axis=-1)
