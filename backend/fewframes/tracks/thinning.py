"""Few keyframes from which linear interpolation gives a track back: a shortest path along its straight spans."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from fewframes.boxes import Floats, Integers, Mask, iou
from fewframes.ragged import batches, spread
from fewframes.tracks.track import Track, interpolate

LEAST_IOU = 0.9
_HOPS = 48
"""Every span up to this long is tried. Those up to twice as long join every second row, and so on."""
_COARSEST = 32


def keyframe_rows(track: Track, pinned: Mask) -> Integers:
    """Rows to keep: the ends of each visible stretch, the `pinned` rows, and what keeps IoU ≥ 0.9 between them."""
    count, edges = len(track.frames), np.array(track.xyxy.T, float, order="C")
    is_gap = np.diff(track.frames) > 1
    is_fixed = pinned | np.append(True, is_gap) | np.append(is_gap, True)
    fixed = np.flatnonzero(is_fixed)
    is_straight = np.isfinite(_losses(edges, fixed[:-1], fixed[1:]))
    if is_straight.all():
        return fixed
    # Each row leads to the next, or to the next fixed row if that needs no keyframes between.
    rows, is_settled = np.arange(count - 1), np.repeat(is_straight, np.diff(fixed))
    steps: list[tuple[Integers, Integers, Floats]] = [
        (rows, np.where(is_settled, np.repeat(fixed[1:], np.diff(fixed)), rows + 1), np.zeros(count - 1))
    ]
    for start, end in _spans(is_fixed, is_settled):
        loss = _losses(edges, start, end)
        if not (is_allowed := np.isfinite(loss)).any():
            break
        steps.append((start[is_allowed], end[is_allowed], loss[is_allowed]))
    starts, ends, losses = map(np.concatenate, zip(*steps, strict=True))
    # All the losses together weigh less than one keyframe, so they choose among the paths with the fewest.
    graph = csr_array((1 + losses / count, (starts, ends)), (count, count))
    came_from, path = dijkstra(graph, indices=[0], return_predecessors=True)[1][0], [count - 1]
    while path[-1]:
        path.append(int(came_from[path[-1]]))
    return np.array(path[::-1])


def thinned(track: Track, human_frames: Collection[int]) -> Track:
    """The track as an editor shows it, given only the keyframes."""
    rows = keyframe_rows(track, np.isin(track.frames, list(human_frames)))
    return replace(track, xyxy=interpolate(track.frames, track.frames[rows], track.xyxy[rows]))


def _spans(is_fixed: Mask, is_settled: Mask) -> Iterator[tuple[Integers, Integers]]:
    """The starts and ends of ever longer spans. None passes a fixed row, and none comes twice."""
    rows, stride = np.arange(len(is_fixed)), 1
    longest = rows + 1
    while stride <= _COARSEST:
        places = rows[is_fixed | (rows % stride == 0)]
        fixed, firsts = np.flatnonzero(is_fixed[places]), np.flatnonzero(~is_settled[places[:-1]])
        lasts = np.minimum(firsts + _HOPS, fixed[np.searchsorted(fixed, firsts, side="right")])
        owners, ends = spread(np.searchsorted(places, longest[places[firsts]], side="right"), lasts + 1)
        yield places[firsts][owners], places[ends]
        longest[places[firsts]], stride = places[lasts], 2 * stride


def _losses(edges: Floats, starts: Integers, ends: Integers) -> Floats:
    """What each span's line lacks to an IoU of 1, summed over its rows; infinite if it strays too far on one."""
    lengths = ends - starts

    def overlap(spans: Integers, steps: Integers) -> Floats:
        first = edges.take(starts[spans], axis=1)
        lines = first + (edges.take(ends[spans], axis=1) - first) * (steps / lengths[spans])
        return iou(lines.T, edges.take(starts[spans] + steps, axis=1).T)

    losses, hopeful = np.where(lengths == 1, 0, np.inf), np.flatnonzero(lengths > 1)
    for quarters in (2, 1, 3):  # Most spans fail on one of these rows, which spares the others.
        parts = (hopeful[batch] for batch in batches(np.ones_like(hopeful)))
        passed = [spans[overlap(spans, lengths[spans] * quarters // 4) >= LEAST_IOU] for spans in parts]
        hopeful = np.concatenate([hopeful[:0], *passed])
    for batch in batches(lengths[hopeful]):
        spans = hopeful[batch]
        owners, steps = spread(np.ones_like(spans), lengths[spans])
        overlaps = overlap(spans[owners], steps)
        losses[spans] = np.bincount(owners, np.where(overlaps >= LEAST_IOU, 1 - overlaps, np.inf))
    return losses
