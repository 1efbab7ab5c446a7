"""Which units to ask about next, for one concept."""

import numpy as np
from scipy.special import expit

from fewframes.boxes import Floats, Integers, Mask
from fewframes.concepts.classifier import picture_kernel
from fewframes.settings import ConceptStrategy

_RELEVANCE_UNTIL = 0.15
"""The share of the units answered, after which the paper finds uncertainty better."""
_REPULSION = 0.2
_SHORTLIST = 8


def choose_units(
    strategy: ConceptStrategy, logits: Floats, pictures: Floats, eligible: Mask, count: int, seed: int
) -> Integers:
    """Best first. The same seed gives the same random order, so that a queue does not change for nothing."""
    chance = np.random.default_rng(seed).random(len(logits))
    if strategy == "random":
        values: Floats = chance
    elif strategy == "uncertainty" or (strategy == "auto" and 1 - eligible.mean() >= _RELEVANCE_UNTIL):
        values = -np.abs(logits) + 1e-4 * chance
    else:
        values = logits + 1e-4 * chance
    units = np.flatnonzero(eligible)
    units = units[np.argsort(-values[units])]
    if strategy != "auto":
        return units[:count]
    units = units[: count * _SHORTLIST]
    return units[_varied(values[units], expit(-logits[units]), pictures[units], count)]


def neighbours_of(positives: Integers, sequences: Integers) -> Integers:
    """The units before and after each of them, in their order."""
    around = (positives[:, None] + (-1, 1)).clip(0, len(sequences) - 1)
    return np.asarray(around[(sequences[around] == sequences[positives, None]) & (around != positives[:, None])])


def _varied(values: Floats, doubts: Floats, pictures: Floats, count: int) -> Integers:
    """One at a time. A pick that may well be a Negative holds back its look-alikes, which would be one too."""
    values, picks = values.copy(), []
    for _ in range(min(count, len(values))):
        picks.append(best := int(values.argmax()))
        values -= _REPULSION * doubts[best] * picture_kernel(pictures, pictures[best])
        values[best] = -np.inf
    return np.array(picks, int)
