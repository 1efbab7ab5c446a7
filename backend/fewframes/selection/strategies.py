"""Every strategy and spacing behind one call."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from fewframes.boxes import Floats, Mask
from fewframes.selection.pool import Candidates, Pick, novelty
from fewframes.selection.scores import Scores
from fewframes.selection.weights import spacing_weights, weight_curve
from fewframes.settings import Spacing, Strategy

_MOST_RARITY = 3
_MOST_LOOKS_COMPARED = 300
_UNNOTICED_ERRORS = 0.03
_UNVERIFIED_ERRORS = 1.0
"""In a shot that nobody has looked at, a detector that finds nothing may be missing everything."""
_LENGTH_DISCOUNT = 0.8
"""Quality is judged video by video, so a long one gets more labels, but far from in proportion."""
_TIE_BREAK = 1e-9
"""Added to every score, so that spacing decides where the detector finds nothing."""


def choose(pool: Sequence[Candidates], count: int, strategy: Strategy, spacing: Spacing, seed: int) -> list[Pick]:
    """Up to `count` eligible frames from all the videos, best first."""
    scores = frame_scores(pool, strategy, seed)
    shots = [
        _Shot(index, video, piece, scores[index], strategy, spacing)
        for index, video in enumerate(pool)
        for piece in video.pieces
    ]
    if not shots:
        return []
    looks = np.array([shot.look for shot in shots], float)
    known = np.concatenate([video.looks[video.labelled | video.taken] for video in pool])
    unlike = novelty(looks, known[:: len(known) // _MOST_LOOKS_COMPARED + 1].astype(float))
    picks: list[Pick] = []
    while len(picks) < count:
        values = [shot.value * (unlike[index] if shot.is_new else 1) for index, shot in enumerate(shots)]
        best = shots[int(np.argmax(values))]
        if best.value < 0:
            break
        picks.append(pick := best.take())
        unlike = np.minimum(unlike, novelty(looks, pool[pick.video].looks[[pick.frame]].astype(float)))
    return picks


def balance(pool: Sequence[Candidates]) -> Floats:
    """μ for each class: mean L over mean C, on the unlabelled frames of the whole project."""
    localization = _class_totals(pool, lambda video: video.scores.localization[~video.labelled])
    entropy = _class_totals(pool, lambda video: video.scores.entropy[~video.labelled])
    return np.asarray(np.divide(localization, entropy, out=np.ones(entropy.shape), where=entropy > 0))


def frame_scores(pool: Sequence[Candidates], strategy: Strategy, seed: int) -> list[Floats]:
    """Each frame's score before spacing: that of its highest class, or the project's mean if it is unseen."""
    if not pool:
        return []
    if strategy == "random":
        random = np.random.default_rng(seed)
        return [random.random(len(video.labelled)) for video in pool]
    if strategy == "uniform":
        return [np.ones(len(video.labelled)) for video in pool]
    if strategy == "auto":
        return _track_errors(pool)
    mu = np.append(balance(pool) if strategy == "s1" else np.ones(pool[0].columns[-1]), 1)
    scores = [_by_class(video.scores, strategy, mu[video.columns]).max(axis=1) for video in pool]
    mean = sum(np.nansum(part) for part in scores) / max(1, sum(np.isfinite(part).sum() for part in scores))
    return [np.nan_to_num(part, nan=mean) for part in scores]


def _class_totals(pool: Sequence[Candidates], rows_of: Callable[[Candidates], Floats]) -> Floats:
    totals = np.zeros(pool[0].columns[-1] + 1)
    for video in pool:
        totals[video.columns] += np.nansum(rows_of(video), axis=0)
    return totals[:-1]


def _by_class(scores: Scores, strategy: Strategy, mu: Floats) -> Floats:
    if strategy in ("s1", "s1-fixed"):
        return np.abs(scores.localization - mu * scores.entropy)
    return scores.entropy if strategy == "entropy" else scores.localization + scores.entropy


def _track_errors(pool: Sequence[Candidates]) -> list[Floats]:
    """Times the distance to the nearest label, this is about the share of a video's errors that a label would mend."""
    labelled = _class_totals(pool, lambda video: video.doubt.objects[video.labelled])
    rarity = np.sqrt((np.max(labelled) + 1) / (labelled + 1)).clip(max=_MOST_RARITY)
    rarity, scores = np.append(rarity, rarity.mean()), []
    for video in pool:
        errors = video.doubt.errors @ rarity[video.columns] / max(video.doubt.objects.sum(axis=1).mean(), 1)
        for piece in video.pieces:
            # A label mends the stretch around it, so that stretch's errors count.
            part = slice(piece.start, piece.stop)
            errors[part] = uniform_filter1d(errors[part], 1 + len(piece) // (1 + video.labelled[part].sum()) // 2)
            errors[part] += _UNNOTICED_ERRORS
            if not video.labelled[part].any():
                errors[part] *= max(1, _UNVERIFIED_ERRORS / errors[part].mean())
        scores.append(np.sqrt(errors) / len(errors) ** _LENGTH_DISCOUNT)
    return scores


def promise_of(video: Candidates, strategy: Strategy, spacing: Spacing) -> float:
    """What its best frame is worth, judged without the other videos. Negative if there is none to ask about."""
    [scores] = frame_scores([video], strategy, seed=0)
    return max(_Shot(0, video, piece, scores, strategy, spacing).value for piece in video.pieces)


def need_of(video: Candidates) -> float:
    """From 0 to 1: the mean of (L + C) / 2 times w. A frame that the detector has not seen counts in full."""
    doubt = np.nan_to_num((video.scores.localization + video.scores.entropy).max(axis=1) / 2, nan=1)
    weights = np.concatenate([weight_curve(video.labelled[piece.start : piece.stop]) for piece in video.pieces])
    return float(np.mean(doubt * weights))


class _Shot:
    """One piece's best remaining frame. `value` is negative once it has none."""

    def __init__(
        self, index: int, video: Candidates, piece: range, scores: Floats, strategy: Strategy, spacing: Spacing
    ) -> None:
        part = slice(piece.start, piece.stop)
        self.look = video.looks[piece[len(piece) // 2]]
        self._index, self._start, self._strategy = index, piece.start, strategy
        self._spacing: Spacing = "none" if strategy == "random" else spacing
        self._scores, self._labelled = scores[part] + _TIE_BREAK, video.labelled[part]
        self._taken: Mask = video.labelled[part] | video.taken[part]
        self._open: Mask = video.eligible[part] & ~self._taken
        self._rank()

    @property
    def is_new(self) -> bool:
        """A shot that nobody has looked at enters by how unlike the others it looks."""
        return self._spacing == "greedy" and self._strategy != "uniform" and self.value > 0 and not self._taken.any()

    def take(self) -> Pick:
        frame = self._best
        self._taken[frame], self._open[frame] = True, False
        self._rank()
        return Pick(self._index, self._start + frame)

    def _rank(self) -> None:
        weights = spacing_weights(self._labelled, self._taken, self._strategy, self._spacing)
        values = np.where(self._open, self._scores * weights, -1)
        self._best = int(values.argmax())
        self.value = float(values[self._best])
