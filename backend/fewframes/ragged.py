"""Work on many groups of unequal size at once, in flat arrays."""

from itertools import pairwise

import numpy as np

from fewframes.boxes import Integers

_BATCH = 4096
"""Arrays of about this many rows stay in the processor's cache."""


def spread(starts: Integers, stops: Integers) -> tuple[Integers, Integers]:
    """Every number of each range from a start to its stop: which range it is from, and the number."""
    lengths = np.maximum(stops - starts, 0)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (starts + lengths - np.cumsum(lengths))[owners]


def batches(sizes: Integers) -> list[slice]:
    """Runs of groups whose sizes add up to a few thousand."""
    cuts = np.cumsum(sizes).searchsorted(np.arange(_BATCH, sizes.sum(), _BATCH))
    return [slice(first, stop) for first, stop in pairwise([0, *cuts.tolist(), len(sizes)]) if first < stop]
