"""Bayesian logistic regression, with the leave-one-out scores and the evidence that come with it almost free."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit, log_expit

from fewframes.boxes import Floats, Mask

_MOST_STEPS = 30
_SETTLED = 0.01


@dataclass(frozen=True, eq=False)
class Fit:
    """evidence: the log probability of the labels, before seeing them. left_out: each row's logit without its label."""

    weights: Floats
    evidence: float
    left_out: Floats


def fit_logistic(rows: Floats, offsets: Floats, is_positive: Mask) -> Fit:
    """A row's logit is its offset plus `row @ weights`, and each weight has a standard normal prior."""
    signs, weights = np.where(is_positive, 1, -1), np.zeros(rows.shape[1], rows.dtype)

    def log_posterior(candidate: Floats) -> float:
        return float(log_expit(signs * (offsets + rows @ candidate)).sum() - candidate @ candidate / 2)

    for _ in range(_MOST_STEPS):
        logits = offsets + rows @ weights
        errors, curvature = (is_positive - expit(logits)).astype(rows.dtype), expit(logits) * expit(-logits)
        scaled = rows * np.sqrt(curvature, dtype=rows.dtype)[:, None]
        root = cholesky(scaled.T @ scaled + np.eye(len(weights), dtype=rows.dtype), lower=True, check_finite=False)
        gradient = errors @ rows - weights
        step = cho_solve((root, True), gradient, check_finite=False)
        if gradient @ step < _SETTLED:
            break
        # Newton's step overshoots from far away.
        before, tries = log_posterior(weights), (weights + step / 2**halvings for halvings in range(20))
        weights = next((candidate for candidate in tries if log_posterior(candidate) > before), weights)
    variance = np.square(solve_triangular(root, rows.T, lower=True, check_finite=False)).sum(axis=0)
    left_out = logits - errors * variance / (1 - curvature * variance).clip(min=0.01)
    return Fit(weights, log_posterior(weights) - float(np.log(root.diagonal()).sum()), left_out)
