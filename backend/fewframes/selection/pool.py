"""What selection knows about the videos of a project."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewframes.boxes import Floats, Integers, Mask
from fewframes.selection.scores import Scores
from fewframes.tracks.doubt import Doubt

_UNLIKE = 25.0
"""Thumbnails that differ by this much on average, out of 255, show different scenes."""
_LEAST_NOVELTY = 0.1


class Pick(NamedTuple):
    video: int
    frame: int


@dataclass(frozen=True, eq=False)
class Candidates:
    """One video. The masks are (frames,).

    looks: (frames, n) thumbnails. taken: asked about, but not answered. eligible: may be picked.
    columns: the class of each column of scores and doubt. The last is the number of classes, and stands for the rest.
    """

    pieces: Sequence[range]
    looks: NDArray[np.uint8]
    labelled: Mask
    taken: Mask
    eligible: Mask
    columns: Integers
    scores: Scores
    doubt: Doubt


def novelty(looks: Floats, known: Floats) -> Floats:
    """How unlike every known thumbnail each of `looks` is, up to 1. Even a repeat keeps a little."""
    nearest = np.full(len(looks), np.inf)
    for look in known:
        nearest = np.minimum(nearest, np.abs(looks - look).mean(axis=1))
    return np.asarray((nearest / _UNLIKE).clip(_LEAST_NOVELTY, 1))
