"""How many positives are still to be found."""

import numpy as np
from scipy.special import expit

from fewframes.boxes import Floats, Mask
from fewframes.concepts.logistic import fit_logistic

_SLOPE = 1.4
"""Nobody is asked about the clear negatives, so the classifier is too unsure of them."""
_DEVIATIONS = (0.2, 0.5)
"""Of the slope, and of the shift."""
_LEAST_LABELS = 40


def estimate_unfound(unasked_logits: Floats, left_out: Floats, is_positive: Mask) -> float:
    """The sum of the probabilities, after calibrating them on the answers. NaN while those are too few to tell."""
    if len(is_positive) < min(_LEAST_LABELS, len(unasked_logits)):
        return np.nan

    def terms(logits: Floats) -> Floats:
        return np.asarray(np.column_stack([logits, np.ones(len(logits))]) * _DEVIATIONS)

    weights = fit_logistic(terms(left_out), _SLOPE * left_out, is_positive).weights
    return float(expit(_SLOPE * unasked_logits + terms(unasked_logits) @ weights).sum())
