"""Where two objects meet, and so may have been taken for each other."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy  # It loads scipy.signal on first use, which spares the commands that fill no tracks 0.3 s.

from fewframes.boxes import Floats, Integers
from fewframes.overlaps import overlapping_earlier

_CROSSING_IOU = 0.3


def crossings(paths: Sequence[tuple[Integers, Floats]], rate: float) -> Iterator[tuple[int, int, int]]:
    """The frame of each closest meeting, and which two paths meet. A path is its frames and its boxes."""
    if not paths:
        return
    frames, xyxy = map(np.concatenate, zip(*paths, strict=True))
    order = np.argsort(frames, kind="stable")
    frames, owners = frames[order], np.repeat(np.arange(len(paths)), [len(path[0]) for path in paths])[order]
    rows, others, overlap = overlapping_earlier(xyxy[order], frames, _CROSSING_IOU)
    pairs = owners[rows] * len(paths) + owners[others]
    by_pair = np.argsort(pairs, kind="stable")
    frames, pairs = frames[rows[by_pair]], pairs[by_pair]
    # One signal holds the overlaps of pair after pair, too far apart for their peaks to compete.
    far = round(rate) + 2
    places = np.where(np.diff(pairs, prepend=-1) > 0, far, np.diff(frames, prepend=0).clip(max=far)).cumsum()
    signal = np.zeros(places.max(initial=0) + 2)
    signal[places] = overlap[by_pair]
    for peak in np.searchsorted(places, scipy.signal.find_peaks(signal, distance=max(1, rate))[0]):
        yield int(frames[peak]), *divmod(int(pairs[peak]), len(paths))
