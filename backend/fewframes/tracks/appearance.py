"""Undoing swaps by colour: where two objects meet, their motion alone often leaves open which is which."""

from collections.abc import Sequence

import cv2
import numpy as np

from fewframes.boxes import Boxes, Floats, Integers, Picture
from fewframes.overlaps import overlapping, overlapping_earlier
from fewframes.tracks.crossings import crossings
from fewframes.tracks.sightings import centres, corners, sides
from fewframes.tracks.track import Track

PICTURE_SIDE = 384
"""Pictures this small are enough for colours."""
_BANDS = 4
COLOUR_SIZE = 3 * _BANDS
_HUE_WEIGHTS = np.tile([1, 2, 2], _BANDS)
_NEAR = 3
"""Objects count as meeting when their boxes would at this size: one can hide and come out as the other."""
_BEFORE_S, _AFTER_S = 3.0, 2.0


def colours_of(picture: Picture, boxes: Boxes) -> Floats:
    """(boxes, COLOUR_SIZE): Lab, in bands down the middle of each box."""
    size, bands = np.array(picture.shape[1::-1]), np.zeros((len(boxes), _BANDS, 3), np.uint8)
    middles = corners(centres(boxes.xyxy), sides(boxes.xyxy) * (0.5, 0.8)).reshape(-1, 2, 2)
    for row, ((left, top), (right, bottom)) in enumerate((middles * size).astype(int).clip(0, size - 1).tolist()):
        part = picture[top : bottom + 1, left : right + 1]
        bands[row] = cv2.resize(part, (1, _BANDS), interpolation=cv2.INTER_AREA)[:, 0]
    return np.asarray(cv2.cvtColor(bands, cv2.COLOR_RGB2LAB) if len(boxes) else bands, np.float16).reshape(
        -1, COLOUR_SIZE
    )


def untangle(
    tracks: Sequence[Track], detections: Sequence[Boxes], colours: Sequence[Floats], rate: float
) -> list[Track]:
    """The same boxes on every frame, perhaps in other tracks. `colours` go with the detections."""
    if not tracks:
        return []
    frames, xyxy = np.concatenate([t.frames for t in tracks]), np.concatenate([t.xyxy for t in tracks])
    looks, starts = _looks(frames, xyxy, detections, colours), np.cumsum([0, *(len(t.frames) for t in tracks)])
    owners = np.repeat(np.arange(len(tracks)), np.diff(starts))
    members = np.split(np.arange(len(frames)), starts[1:-1])
    near = [(track.frames, corners(centres(track.xyxy), sides(track.xyxy) * _NEAR)) for track in tracks]
    for frame, *pair in sorted(crossings(near, rate)):
        if tracks[pair[0]].class_id != tracks[pair[1]].class_id:
            continue
        both = [owners[starts[index] + np.searchsorted(tracks[index].frames, frame)] for index in pair]
        parts = [(members[owner], frames[members[owner]].searchsorted(frame)) for owner in both]
        pasts, futures = [rows[:cut] for rows, cut in parts], [rows[cut:] for rows, cut in parts]
        before = np.array([_typical(looks, rows[::-1], _BEFORE_S * rate) for rows in pasts])
        after = np.array([_typical(looks, rows, _AFTER_S * rate) for rows in futures])
        if _is_swapped(before, after):
            for owner, past, future in zip(both, pasts, futures[::-1], strict=True):
                members[owner], owners[future] = np.concatenate([past, future]), owner
    confidence = np.concatenate([track.confidence for track in tracks])
    return [
        Track(t.class_id, frames[rows], xyxy[rows], confidence[rows]) for t, rows in zip(tracks, members, strict=True)
    ]


def _is_swapped(before: Floats, after: Floats) -> bool:
    """Only on clear evidence. An object may be unseen on one side of the meeting."""
    change = np.sqrt(np.square((before[:, None] - after) * _HUE_WEIGHTS).mean(axis=2))
    kept, swapped = (pairs[np.isfinite(pairs)] for pairs in (np.diagonal(change), np.diagonal(change[::-1])))
    return bool(len(kept) and len(swapped) and swapped.mean() < 0.8 * kept.mean() - 3)


def _typical(looks: Floats, rows: Integers, count: float) -> Floats:
    """The median of the first clear sights."""
    has_histogram = np.isfinite(looks[rows, 0])
    clear_rows = rows[has_histogram][: max(3, round(count))]
    clear = np.sort(looks[clear_rows], axis=0)
    if len(clear) < 3:
        return np.full(COLOUR_SIZE, np.nan)
    return np.asarray((clear[len(clear) // 2] + clear[(len(clear) - 1) // 2]) / 2)  # np.median takes ten times as long.


def _looks(frames: Integers, xyxy: Floats, detections: Sequence[Boxes], colours: Sequence[Floats]) -> Floats:
    """For each box, the colours of the detection on it. NaN where there is none, or another object is in the way."""
    looks, order = np.full((len(frames), COLOUR_SIZE), np.nan), np.argsort(frames, kind="stable")
    alone = np.delete(order, np.concatenate(overlapping_earlier(xyxy[order], frames[order], 0.05)[:2]))
    bounds, found = np.cumsum([0, *map(len, detections)]), np.concatenate([boxes.xyxy for boxes in detections])
    rows, matches, overlap = overlapping(xyxy[alone], found, bounds[frames[alone]], bounds[frames[alone] + 1], 0.6)
    if len(rows):
        best = np.lexsort((-overlap, rows))[np.diff(rows, prepend=-1) > 0]
        found_colours = np.concatenate([colours[frame] for frame in np.flatnonzero(np.diff(bounds)).tolist()])
        looks[alone[rows[best]]] = found_colours[matches[best]]
    return looks
