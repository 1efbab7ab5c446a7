"""Whole-video tracks from detections and human frames."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fewframes.boxes import Boxes, Floats, Integers, area
from fewframes.selection.weights import distance_to_nearest
from fewframes.tracks.chaining import chain
from fewframes.tracks.linking import link
from fewframes.tracks.sightings import Sightings
from fewframes.tracks.smoothing import Course, follow, settle, typical_departure
from fewframes.tracks.track import Track
from fewframes.video.shots import Shots

_CONFIDENCE_SMOOTHING_S = 0.2
_ANCHOR_REACH_S = 0.5
_DOUBT_BETWEEN_ANCHORS, _DOUBT_BEYOND_ANCHORS = 0.5, 0.85
"""Relative to a track that no person has confirmed."""


def fill_tracks(detections: Sequence[Boxes], labels: Mapping[int, Boxes], shots: Shots, rate: float) -> list[Track]:
    """On a human frame, the tracks have exactly the person's boxes."""
    tracks = []
    for piece in shots.pieces:
        sightings = Sightings.gather(detections, labels, piece, shots.pan, rate)
        objects = [part for rows in link(chain(sightings), sightings) for part in _of_one_class(rows, sightings)]
        courses = [follow(rows, sightings) for rows in objects]
        typical = typical_departure(courses)
        for class_id, course in zip(sightings.class_shares(objects).argmax(axis=1).tolist(), courses, strict=True):
            xyxy = (settle(course, typical, rate) + np.tile(shots.pan[course.frames], 2)).clip(0, 1)
            if (shown := area(xyxy) > 0).any():
                tracks.append(Track(class_id, course.frames[shown], xyxy[shown], _confidence(course, rate)[shown]))
    return sorted(tracks, key=lambda track: track.frames[0])


def _of_one_class(rows: Integers, sightings: Sightings) -> Iterator[Integers]:
    """Where people gave an object different classes, it becomes another track midway."""
    anchors = np.flatnonzero(sightings.is_human[rows])
    changes = np.flatnonzero(np.diff(sightings.probabilities[rows[anchors]].argmax(axis=1)))
    yield from np.split(rows, (anchors[changes] + anchors[changes + 1] + 1) // 2)


def _confidence(course: Course, rate: float) -> Floats:
    doubt = 1 - gaussian_filter1d(course.seen, max(0.5, _CONFIDENCE_SMOOTHING_S * rate), mode="nearest")
    if len(course.anchors):
        rows = np.arange(len(doubt))
        is_between = (course.anchors[0] <= rows) & (rows <= course.anchors[-1])
        doubt *= np.where(is_between, _DOUBT_BETWEEN_ANCHORS, _DOUBT_BEYOND_ANCHORS)
        doubt *= 1 - np.exp(-distance_to_nearest(np.isin(rows, course.anchors)) / rate / _ANCHOR_REACH_S)
    return 1 - doubt
