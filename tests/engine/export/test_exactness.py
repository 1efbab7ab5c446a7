import numpy as np

from fewframes.boxes import UNKNOWN_CLASS, Boxes
from fewframes.export.exactness import agrees, with_human_frames
from fewframes.tracks.track import Track

LEFT, NEAR_LEFT, RIGHT = [0, 0, 0.25, 0.5], [0.125, 0, 0.25, 0.5], [0.5, 0.5, 1, 1]
STILL = Track(0, np.arange(4), np.array([LEFT] * 4), np.ones(4))


def test_human_frames_move_remove_and_add_boxes():
    labels = {1: Boxes.certain([RIGHT, NEAR_LEFT, LEFT], [1, 0, UNKNOWN_CLASS], 2), 2: Boxes.empty(2)}
    tracks = with_human_frames([STILL], labels)
    assert [(track.class_id, track.frames.tolist(), track.xyxy.tolist()) for track in tracks] == [
        (0, [0, 1, 3], [LEFT, NEAR_LEFT, LEFT]),
        (1, [1], [RIGHT]),
    ]
    assert [agrees(tracks, frame, boxes) for frame, boxes in labels.items()] == [True, True]
    assert [agrees([STILL], frame, boxes) for frame, boxes in labels.items()] == [False, False]


def test_a_track_that_people_have_denied_on_every_frame_goes():
    assert with_human_frames([STILL], dict.fromkeys(range(4), Boxes.empty(2))) == []
