"""Which views a round trains on. Their number is bounded, however many frames are labelled."""

from collections.abc import Callable, Sequence

import numpy as np

from fewframes.detection.detector import LabelledFrame
from fewframes.detection.frozen.views import View

_NEW_VIEWS = 120
_MOST_VIEWS_OF_A_FRAME = 24
_REPLAYED_FRAMES = 90
_REPLAYED_VIEWS = 360


def new_views(frames: Sequence[LabelledFrame], effort: float, to_come: int = 0) -> list[View]:
    """`to_come` more frames will be trained on with these."""
    each = int(np.clip(_NEW_VIEWS * effort // max(len(frames) + to_come, 1), 2, _MOST_VIEWS_OF_A_FRAME))
    return [View(frame, number) for frame in frames for number in range(each)]


def replayed_views(frames: Sequence[LabelledFrame], is_cached: Callable[[View], bool], seed: int) -> list[View]:
    """Earlier frames, favouring rare classes and videos with few labels, in the views that cost nothing."""
    if not frames:
        return []
    random = np.random.default_rng(seed)
    present = np.array([frame.boxes.probabilities.any(axis=0) for frame in frames])
    _, videos, frames_of_video = np.unique(
        [f.video.fingerprint for f in frames], return_inverse=True, return_counts=True
    )
    chances = (present / present.sum(axis=0).clip(min=1)).max(axis=1) + 1 / frames_of_video[videos] / len(
        frames_of_video
    )
    chosen = random.choice(len(frames), min(len(frames), _REPLAYED_FRAMES), replace=False, p=chances / chances.sum())
    views = []
    for index in chosen.tolist():
        varied = [View(frames[index], int(number)) for number in 1 + random.permutation(_MOST_VIEWS_OF_A_FRAME - 1)]
        views += [View(frames[index], 0), *filter(is_cached, varied)][: _REPLAYED_VIEWS // len(chosen)]
    return views
