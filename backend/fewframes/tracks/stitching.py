"""Joining the tracks of consecutive parts of a video."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from fewframes.boxes import pairwise_iou
from fewframes.matching import best_pairs
from fewframes.tracks.track import Track

_LEAST_IOU = 0.2


def stitched(parts: Iterable[tuple[int, Sequence[Track]]], cuts: Collection[int]) -> list[Track]:
    """Takes each part's first frame and tracks. An object that is hidden where they meet becomes another track."""
    objects: list[list[Track]] = []
    for start, tracks in parts:
        ending = [pieces for pieces in objects if pieces[-1].frames[-1] == start - 1 and start not in cuts]
        starting = [track for track in tracks if track.frames[0] == start]
        last = np.reshape([pieces[-1].xyxy[-1] for pieces in ending], (-1, 4))
        first = np.reshape([track.xyxy[0] for track in starting], (-1, 4))
        is_alike = np.equal.outer([pieces[0].class_id for pieces in ending], [track.class_id for track in starting])
        rows, columns = best_pairs(pairwise_iou(last, first) * is_alike, _LEAST_IOU)
        continued = {starting[column]: ending[row] for row, column in zip(rows, columns, strict=True)}
        for track in tracks:
            if track in continued:
                continued[track].append(track)
            else:
                objects.append([track])
    return list(map(_joined, objects))


def _joined(pieces: Sequence[Track]) -> Track:
    columns = zip(*((track.frames, track.xyxy, track.confidence) for track in pieces), strict=True)
    frames, xyxy, confidence = map(np.concatenate, columns)
    return Track(pieces[0].class_id, frames, xyxy, confidence)
