from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fewframes.boxes import iou
from fewframes.tracks.thinning import keyframe_rows, thinned
from fewframes.tracks.track import Track, interpolate


def track(lefts, frames=None):
    xyxy = np.array(lefts)[:, None] * [1, 0, 1, 0] + [0, 0, 0.1, 0.1]
    return Track(0, np.arange(len(lefts)) if frames is None else np.array(frames), xyxy, np.ones(len(lefts)))


def test_turns_gaps_and_pinned_frames_are_kept():
    there_and_back = track([0, 0.1, 0.2, 0.3, 0.2, 0.1, 0.1, 0.1, 0.1], [0, 1, 2, 3, 4, 5, 10, 11, 12])
    assert keyframe_rows(there_and_back, np.arange(9) == 1).tolist() == [0, 1, 3, 5, 6, 8]
    assert keyframe_rows(track([0.5]), np.zeros(1, bool)).tolist() == [0]


def test_a_long_slow_track_has_few_keyframes_and_keeps_its_pinned_ones():
    slow = track(0.4 + 0.1 * np.sin(np.arange(3000) / 400))
    rows = keyframe_rows(slow, np.arange(3000) == 1001)
    assert 1001 in rows and len(rows) <= 11
    assert iou(thinned(slow, [1001]).xyxy, slow.xyxy).min() >= 0.9 - 1e-9


@given(st.lists(st.floats(-0.008, 0.008), min_size=2, max_size=9))
def test_no_fewer_keyframes_would_do(steps):
    wander = track(np.cumsum(steps))
    assert (iou(thinned(wander, []).xyxy, wander.xyxy) >= 0.9 - 1e-9).all()
    count = len(keyframe_rows(wander, np.zeros(len(steps), bool)))
    for inner in combinations(range(1, len(steps) - 1), count - 3) if count > 2 else ():
        rows = np.array([0, *inner, len(steps) - 1])
        assert iou(interpolate(wander.frames, rows, wander.xyxy[rows]), wander.xyxy).min() < 0.9 + 1e-9
