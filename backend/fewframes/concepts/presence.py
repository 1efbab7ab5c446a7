"""How likely a concept is in each unit, with people's word put above the classifier's."""

import numpy as np
from scipy.special import expit

from fewframes.boxes import Floats, Integers
from fewframes.concepts.tally import Tag


def presence(tags: Integers, logits: Floats) -> Floats:
    """1 where it is Positive and 0 where it is Negative. A guess never reaches either."""
    guesses = expit(logits).clip(1e-4, 1 - 1e-4)
    return np.where(tags <= Tag.NEGATIVE, tags == Tag.POSITIVE, guesses).astype(np.float32)
