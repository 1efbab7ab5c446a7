"""Running the detector over a project: which stretch comes next, and going through one."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from fewframes.ahead import ahead
from fewframes.detection.detector import Detector
from fewframes.loop.detections import Coverage, DetectionStore
from fewframes.loop.parts import LONGEST_PART, Part, parts_of
from fewframes.loop.platform import Project, Stretch
from fewframes.loop.versions import generation_of
from fewframes.tracks.appearance import PICTURE_SIDE, colours_of
from fewframes.video.video import Video

_RUN, _RUN_EVERY = 3, 256
"""A coarse pass sees runs of neighbouring frames, as the scores compare a frame with the next."""
_WEIGHT_WITH_LABELS, _WEIGHT_WITH_OBJECTS = 12, 3
"""How much more often such a part gets its turn than an empty one."""
_DECODED_AHEAD = 32


class Plan(NamedTuple):
    """The stretches of each kind, most urgent first, and how many of the frames are up to date."""

    coarse: list[Stretch]
    fine: list[Stretch]
    done: int
    total: int


def plan_scoring(project: Project, store: DetectionStore, version: str, left_out: Collection[str]) -> Plan:
    """Each part is seen coarsely first, where there is more to do than one part. `left_out` are fingerprints."""
    now, total = time.time(), sum(len(footage.video) for footage in project.footage)
    coarse, fine, done = [], [], 0
    for footage in project.footage:
        for part in parts_of(footage.video):
            coverage = store.coverage(part)
            done += coverage.versions[version]
            if coverage.versions[version] == len(part.frames) or part.fingerprint in left_out:
                continue
            has_labels = any(part.start <= frame < part.stop for frame in footage.labels)
            if project.is_crowded and not has_labels:
                continue
            weight = _WEIGHT_WITH_LABELS if has_labels else _WEIGHT_WITH_OBJECTS if coverage.has_objects else 1
            if total > LONGEST_PART and _lacks_coarse_pass(part, coverage, version):
                coarse.append((not has_labels, bool(coverage.versions), Stretch(part, is_coarse=True)))
            elif footage.indexed.is_scanned:
                fine.append((weight * (now - coverage.since), Stretch(part, is_coarse=False)))
    coarse.sort(key=lambda item: item[:2])
    fine.sort(key=lambda item: -item[0])
    return Plan([item[-1] for item in coarse], [item[-1] for item in fine], done, total)


def score_stretch(
    stretch: Stretch, video: Video, detector: Detector, version: str, store: DetectionStore, go_on: Callable[[], bool]
) -> bool:
    """`go_on` is asked after each frame. Return whether it got through them all, or `version` is outdated."""
    if store.is_outdated(version):
        return True
    part, found, now = stretch.part, store.load(stretch.part), time.time()
    frames = [part.start + row for row in found.stale_rows(version)]
    if stretch.is_coarse:
        frames = sorted(set(frames) & set(_runs(part, video)))
    pictures = ahead(video.pictures(frames, video.size_within(PICTURE_SIDE), rough=True), _DECODED_AHEAD)
    seen = 0
    try:
        for frame, boxes in zip(frames, detector.detect(video, frames), strict=True):
            found.record(frame - part.start, boxes, colours_of(next(pictures), boxes), version, now)
            seen += 1
            if not go_on() and not stretch.is_coarse:
                break
    finally:
        if seen:
            store.merge_rows(part, found, [frame - part.start for frame in frames[:seen]], version)
    return seen == len(frames)


def _lacks_coarse_pass(part: Part, coverage: Coverage, version: str) -> bool:
    """An early model may find nothing, so the pass is repeated for later generations until the part has been filled."""
    latest = max(map(generation_of, coverage.versions), default=-1)
    is_filled = sum(coverage.versions.values()) == len(part.frames)
    return not is_filled and not coverage.versions[version] and latest != generation_of(version)


def _runs(part: Part, video: Video) -> Iterator[int]:
    """Evenly spread, and from a keyframe where one is near: the frames before it need no decoding."""
    for window in np.array_split(np.arange(part.start, part.stop), max(1, len(part.frames) // _RUN_EVERY)):
        middle, keyframes = window[len(window) // 2], window[np.isin(window, video.keyframes)]
        start = int(keyframes[np.abs(keyframes - middle).argmin()] if len(keyframes) else middle)
        yield from range(start, min(start + _RUN, part.stop))
