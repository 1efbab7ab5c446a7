"""Objects are squares of side 0.1, at 10 frames a second."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewframes.boxes import Boxes, iou
from fewframes.tracks.appearance import colours_of, untangle
from fewframes.tracks.filling import fill_tracks
from fewframes.tracks.track import boxes_by_frame
from fewframes.video.shots import Shots
from fewframes.video.video import Video
from tests.support import clips
from tests.support.boxes import corners

COUNT = 41
TIME = np.arange(COUNT)
NOTHING = Boxes.empty(2)


def path(x, y=0.5):
    left, top = np.broadcast_arrays(x, y, TIME)[:2]
    return np.column_stack([left, top, left + 0.1, top + 0.1])


def seen(*paths, frames=TIME, confidence=0.8):
    return [
        Boxes(np.array([p[f] for p in paths]), np.tile([confidence, 0], (len(paths), 1))) if f in frames else NOTHING
        for f in TIME
    ]


def answered(frames, *paths, class_id=0):
    return {frame: Boxes.certain([p[frame] for p in paths], [class_id] * len(paths), 2) for frame in frames}


def fill(detections, labels, cuts=(), pan=None):
    shots = Shots(np.array(cuts, int), np.zeros((COUNT, 1), np.uint8), np.zeros((COUNT, 2)) if pan is None else pan)
    return fill_tracks(detections, labels, shots, 10)


WALK = path(0.1 + TIME * 0.015)


def test_an_occlusion_is_bridged_and_flicker_dropped():
    detections = seen(WALK, frames=np.r_[:15, 25:COUNT])
    detections[20] = seen(path(0.7, 0.1), confidence=0.6)[20]
    [track] = fill(detections, {})
    assert track.frames.tolist() == TIME.tolist()
    assert iou(track.xyxy, WALK).min() > 0.95
    assert track.confidence[20] < track.confidence[5]


def test_a_blind_detector_leaves_interpolation():
    other = path(0.8 - TIME * 0.002, 0.2)
    tracks = fill(seen(frames=[]), answered(range(0, COUNT, 10), WALK, other))
    assert len(tracks) == 2
    for track, truth in zip(sorted(tracks, key=lambda track: track.xyxy[0, 0]), (WALK, other), strict=True):
        assert np.allclose(track.xyxy, truth, atol=1e-3)


def test_irregular_motion_follows_the_detector_and_a_correction_is_carried():
    swerve = path(0.1 + TIME * 0.015, 0.5 + 0.2 * np.sin(TIME * np.pi / 20))
    too_low = swerve + np.array([0, 0.02, 0, 0.02])
    [track] = fill(seen(too_low), answered([0, 20, 40], swerve))
    overlap = iou(track.xyxy, swerve)
    assert overlap.min() > iou(too_low, swerve).max()
    assert overlap[[1, 19, 21, 39]].min() > 0.85


def test_noise_around_smooth_motion_is_removed():
    noisy = WALK + np.random.default_rng(0).normal(0, 0.004, WALK.shape)
    [track] = fill(seen(noisy), answered([0, 20, 40], WALK))
    assert iou(noisy, WALK).mean() < 0.9
    assert iou(track.xyxy, WALK).mean() > 0.97


def test_crossing_objects_keep_their_identities():
    back = path(0.7 - TIME * 0.015, 0.505)
    tracks = fill(seen(WALK, back), {})
    assert sorted((track.xyxy[[0, -1], 0] * 10).round().tolist() for track in tracks) == [[1, 7], [7, 1]]


def test_objects_that_meet_and_turn_back_are_told_apart_by_colour():
    red, blue = path(0.4 - np.abs(TIME - 20) * 0.015), path(0.4 + np.abs(TIME - 20) * 0.015, 0.505)
    detections, colours = seen(red, blue), []
    for frame in TIME:
        picture = np.zeros((100, 100, 3), np.uint8)
        for channel, xyxy in ((0, red[frame]), (2, blue[frame])):
            left, top, right, bottom = np.rint(xyxy * 100).astype(int)
            picture[top:bottom, left:right, channel] = 200
        colours.append(colours_of(picture, detections[frame]))
    tracks = untangle(fill(detections, {}), detections, colours, 10)
    assert sorted((track.xyxy[[0, -1], 0] * 10).round().tolist() for track in tracks) == [[1, 1], [7, 7]]


def test_no_track_crosses_a_cut_or_a_human_frame_that_lacks_it():
    assert [track.frames[[0, -1]].tolist() for track in fill(seen(WALK), {}, cuts=[20])] == [[0, 19], [20, 40]]
    assert all(20 not in track.frames for track in fill(seen(WALK), {20: NOTHING}))


def test_the_persons_class_wins():
    [track] = fill(seen(WALK), answered([20], WALK, class_id=1))
    assert (track.class_id, len(track.frames)) == (1, COUNT)


def test_a_shaking_camera_moves_the_boxes_with_it():
    pan = np.random.default_rng(0).normal(0, 0.05, (COUNT, 2))
    shaken = path(0.4) + np.tile(pan, 2)
    [track] = fill(seen(shaken, frames=np.r_[:15, 22:COUNT]), answered([0, 40], shaken), pan=pan)
    assert iou(track.xyxy, shaken).min() > 0.99


def test_the_cameras_pan_is_measured(tmp_path):
    ground = np.random.default_rng(0).integers(0, 255, (30, 60, 3), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    pictures = [np.ascontiguousarray(ground[:, 3 * frame : 3 * frame + 320]) for frame in range(21)]
    pan = Shots.scan(Video.open(clips.encode(tmp_path / "pan.mp4", pictures))).pan
    assert pan[-1] == pytest.approx([-60 / 320, 0], abs=0.01)


FRAME_BOXES = st.lists(st.tuples(corners(), st.integers(0, 1)), max_size=3)


@settings(max_examples=40)
@given(st.dictionaries(st.integers(0, COUNT - 1), FRAME_BOXES, max_size=6), st.integers(0, 99), st.booleans())
def test_human_frames_are_reproduced_exactly(frames, seed, has_cut):
    labels = {f: Boxes.certain([b[0] for b in boxes], [b[1] for b in boxes], 2) for f, boxes in frames.items()}
    random = np.random.default_rng(seed)
    detections = seen(WALK, path(random.uniform(0, 0.9, COUNT)), frames=random.choice(COUNT, 30))
    tracks = fill(detections, labels, cuts=[17] * has_cut, pan=random.normal(0, 0.01, (COUNT, 2)))
    filled = boxes_by_frame(tracks, COUNT, 2)
    for frame, boxes in labels.items():
        rows = [
            sorted(np.hstack([b.xyxy, b.probabilities]).astype(float).round(5).tolist()) for b in (filled[frame], boxes)
        ]
        assert rows[0] == rows[1]
    assert all(((track.xyxy >= 0) & (track.xyxy <= 1)).all() for track in tracks)
