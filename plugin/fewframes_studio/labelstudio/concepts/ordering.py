"""Scores that put tasks in a given order, changing as few as possible: each change is a request."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

_FIRST, _MIDDLE, _LAST = 0.001, 0.1, 0.9
"""Second looks come before these, and stale tasks after."""
_STEP = 1e-3
_LEAST_STEP = 4e-6
"""Scores are written with six decimals."""


def scores_in_order(present: Sequence[float | None]) -> list[float]:
    """Ascending. None is for a new task."""
    kept = _longest_ascending([score if score is not None and _FIRST < score < _LAST else None for score in present])
    scores = {index: score for index in kept if (score := present[index]) is not None}
    for before, after in pairwise([-1, *kept, len(present)]):
        gaps = after - before
        low = scores.get(before, max(_FIRST, scores.get(after, _MIDDLE) - gaps * _STEP))
        high = scores.get(after, min(_LAST, low + gaps * _STEP))
        if gaps > 1 and (high - low) / gaps < _LEAST_STEP:
            return scores_in_order([None] * len(present))
        scores |= zip(range(before + 1, after), np.linspace(low, high, gaps + 1)[1:-1].round(6).tolist(), strict=True)
    return [scores[index] for index in range(len(present))]


def _longest_ascending(scores: Sequence[float | None]) -> list[int]:
    chains: list[tuple[float, list[int]]] = [(0, [])]
    for index, score in enumerate(scores):
        if score is not None:
            chains.append((score, [*max((chain for last, chain in chains if last < score), key=len), index]))
    return max((chain for _, chain in chains), key=len)
