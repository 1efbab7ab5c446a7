"""One concept's classifier: a Gaussian process on pictures, and on motion and speech where those help.

It starts from hints, such as how well each picture fits the concept's name, and learns how far to trust them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from fewframes.boxes import Floats, Integers, Mask
from fewframes.concepts.collection import Features
from fewframes.concepts.logistic import Fit, fit_logistic

_HINT_MEANS = np.array([-4, 1, 1], np.float32)
_HINT_DEVIATIONS = np.array([2, 0.55, 1], np.float32)
"""Of the logit's share from a constant, from the likeness to the prompt, and from the name being said."""
_VARIANCE = 8.0
_MOST_LANDMARKS = 400
"""The answers that every unit is compared with. This bounds the time, and the other answers still count."""
_MOST_FOR_CHOOSING = 1000
_CONVINCING = 2.0
"""A source joins when it makes the answers this much more probable, as a natural logarithm."""
_CHUNK = 2048


def picture_kernel(one: Floats, other: Floats) -> Floats:
    """From 0 to 1."""
    return np.asarray(np.exp(2 * (one @ other.T - 1)))


def _motion_kernel(one: Features, other: Features) -> Floats:
    squares = np.square(one.motion).sum(axis=1)[:, None] + np.square(other.motion).sum(axis=1)
    return np.asarray(
        np.nan_to_num(np.exp((2 * one.motion @ other.motion.T - squares) / one.motion.shape[1]), copy=False)
    )


_KERNELS: dict[str, Callable[[Features, Features], Floats]] = {
    "picture": lambda one, other: picture_kernel(one.pictures, other.pictures),
    "motion": _motion_kernel,
    "speech": lambda one, other: 2 * (one.words @ other.words.T).toarray(),
}


def hints_of(likeness: Floats, is_mentioned: Mask) -> Floats:
    return np.column_stack([np.ones(len(likeness)), likeness, is_mentioned]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Classifier:
    """left_out: for each example, the logit that it would have had without its own label."""

    sources: Sequence[str]
    landmarks: Features
    landmark_weights: Floats
    hint_weights: Floats
    left_out: Floats

    def logits(self, features: Features, hints: Floats) -> Floats:
        chunks = (features[start : start + _CHUNK] for start in range(0, len(features), _CHUNK))
        learned = [_kernel(self.sources, chunk, self.landmarks) @ self.landmark_weights for chunk in chunks]
        return np.asarray(np.concatenate(learned) + hints @ self.hint_weights)


def train_classifier(examples: Features, hints: Floats, is_positive: Mask) -> Classifier:
    sources = ["picture"]
    if not len(examples):
        return Classifier(sources, examples, np.zeros(0, np.float32), _HINT_MEANS, np.zeros(0))
    has = {"motion": not np.isnan(examples.motion[:, 0]).all(), "speech": examples.words.nnz > 0}
    rows = _balanced(is_positive, _MOST_FOR_CHOOSING) if any(has.values()) else np.arange(len(examples))
    trial = examples[rows], hints[rows], is_positive[rows]
    best, fit = _train(sources, *trial)
    for source in filter(has.get, has):
        wider, wider_fit = _train([*best.sources, source], *trial)
        if wider_fit.evidence > fit.evidence + _CONVINCING:
            best, fit = wider, wider_fit
    return best if len(rows) == len(examples) else _train(best.sources, examples, hints, is_positive)[0]


def _train(sources: Sequence[str], examples: Features, hints: Floats, is_positive: Mask) -> tuple[Classifier, Fit]:
    chosen = _balanced(is_positive, _MOST_LANDMARKS)
    landmarks = examples[chosen]
    kernel = _kernel(sources, examples, landmarks)
    # Repeated pictures would make the kernel singular.
    root = cholesky(kernel[chosen] + 0.01 * np.eye(len(chosen), dtype=np.float32), lower=True)
    rows = np.hstack([hints * _HINT_DEVIATIONS, solve_triangular(root, kernel.T, lower=True, check_finite=False).T])
    fit = fit_logistic(rows, hints @ _HINT_MEANS, is_positive)
    on_hints, on_rows = np.split(fit.weights, [len(_HINT_MEANS)])
    weights = solve_triangular(root.T, on_rows)
    return Classifier(sources, landmarks, weights, _HINT_MEANS + on_hints * _HINT_DEVIATIONS, fit.left_out), fit


def _kernel(sources: Sequence[str], one: Features, other: Features) -> Floats:
    return np.asarray(_VARIANCE * sum(_KERNELS[source](one, other) for source in sources))


def _balanced(is_positive: Mask, most: int) -> Integers:
    """Rows from all over the list, with up to half of the places kept for the rarer label."""
    rare, common = sorted((np.flatnonzero(is_positive), np.flatnonzero(~is_positive)), key=len)
    kept = _thinned(rare, most // 2)
    return np.sort(np.append(kept, _thinned(common, most - len(kept))))


def _thinned(rows: Integers, most: int) -> Integers:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
