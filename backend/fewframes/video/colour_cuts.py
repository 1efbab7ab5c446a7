"""The cuts that gray patterns do not show: between plain cards or cartoon backdrops, and changes of colour alone."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fewframes.boxes import Integers

_STEADY_S, _LONGEST_FADE_S, _LONGEST_HOLD_S = 0.5, 2.2, 1.0
# In levels of 255.
_STEADY, _PLAIN, _OTHER_COLOUR = 8, 2, 40
_BLACK, _WHITE = 25, 230
_OTHER_HUE = 0.15


def with_colour_cuts(cuts: Integers, looks: NDArray[np.uint8], rate: float) -> Integers:
    """Adds a cut wherever a picture's main colour holds steady, changes without one, and holds steady again."""
    cells = looks.reshape(len(looks), -1, 3)
    colours, window = np.sort(cells, axis=1)[:, cells.shape[1] // 2].astype(int), max(2, round(_STEADY_S * rate))
    if len(looks) <= window:
        return cuts
    is_steady = np.ptp(np.lib.stride_tricks.sliding_window_view(colours, window, axis=0), axis=2).max(axis=1) < _STEADY
    run_slices = [slices[0] for slices in ndimage.find_objects(ndimage.label(is_steady)[0]) if slices]
    runs: list[tuple[int, int]] = [(run.start, run.stop + window - 2) for run in run_slices]
    # A fade or a flash may rest on black or white.
    runs = [
        (first, last)
        for first, last in runs
        if last - first > _LONGEST_HOLD_S * rate or (colours[first].max() > _BLACK and colours[first].min() < _WHITE)
    ]
    added = []
    for (_, last), (first, _) in pairwise(runs):
        pair: Integers = colours[[last, first]]
        if not 0 < first - last <= _LONGEST_FADE_S * rate or ((cuts >= last) & (cuts <= first + 1)).any():
            continue
        # In separate statements, as mypy's time is exponential in the depth of nested NumPy overloads.
        pair_cells = cells[[last, first]]
        deviations: Integers = pair_cells - pair[:, None]
        are_plain = np.median(np.abs(deviations), axis=(1, 2)).max() <= _PLAIN
        hues = pair / (pair.sum(axis=1, keepdims=True) + 1)
        is_other_hue = (
            first == last + 1 and pair.max(axis=1).min() > 2 * _BLACK and np.ptp(hues, axis=0).max() > _OTHER_HUE
        )
        if np.ptp(pair, axis=0).max() > _OTHER_COLOUR and (are_plain or is_other_hue):
            added.append((last + first + 1) // 2)
    return np.union1d(cuts, np.array(added, np.int64))
