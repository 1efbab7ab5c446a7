"""Frame numbers, rectangles and tracks, as the editor means them."""

import copy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.boxes import UNKNOWN_CLASS, Boxes, iou
from fewframes.tracks.track import Track
from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.human_frames import read_human_frames, shape_at
from fewframes_studio.labelstudio.rectangles import read_frame_result, to_xyxy, write_frame_result
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.video_results import write_tracks
from tests.support.boxes import corners
from tests.support.studio import config

CONFIG = parse_video_config(config())
NTSC = Fraction(30000, 1001)


def video(times, size=(200, 100)):
    pts = np.array([round(time * 90_000) for time in times])
    return Video(Path(), "", *size, 0, Fraction(1, 90_000), pts, np.zeros(1, int), float(2 * times[-1] - times[-2]))


def steady(count, rate, start=0):
    return video([start + index / Fraction(rate) for index in range(count)])


VARIABLE = video(
    [*(n / 30 for n in range(300)), *(10 + n / 10 for n in range(300)), *(40 + n / 30 for n in range(300))]
)
SLOTS = Slots(steady(100, 25), 25)


@pytest.mark.parametrize(
    ("clip", "rate", "shown", "count"),
    [
        (steady(3000, 25), 25, {1: 0, 37: 36, 2999: 2998}, 3000),
        (steady(3600, NTSC), 29.97, {37: 36, 3599: 3598}, 3600),
        (steady(3600, NTSC), 30, {37: 36, 1002: 1000, 3500: 3495}, 3604),
        (steady(3000, 25), 24, {2: 1, 25: 25, 2800: 2915}, 2880),
        (steady(3600, NTSC), 24, {37: 45, 2800: 3495}, 2883),
        (VARIABLE, 30, {301: 300, 302: 300, 640: 413, 1400: 799}, 1500),
        (VARIABLE, 18, {37: 60, 640: 555}, 900),
    ],
)
def test_slots_show_what_the_editor_was_seen_to_show(clip, rate, shown, count):
    slots = Slots(clip, rate)
    assert ({number: slots.frame_of(number) for number in shown}, slots.count) == (shown, count)


def test_timestamps_are_not_rebased():
    assert Slots(steady(252, 25, 0.5), 25).frame_of([13, 14, 15, 37]).tolist() == [0, 0, 1, 23]


@given(st.lists(st.integers(10, 200), min_size=2, max_size=40), st.sampled_from([10, 24, 29.97, 60]))
def test_every_reachable_frame_has_a_slot_that_shows_it(gaps_ms, rate):
    slots = Slots(video(np.cumsum(gaps_ms) / 1000), rate)
    assert all(slots.frame_of(slots.number_of(frame)) == frame for frame in np.flatnonzero(slots.reachable))


@given(st.lists(st.tuples(corners(), st.integers(0, 1)), max_size=5))
def test_frame_results_come_back_as_they_went(rows):
    boxes = Boxes.certain([row[0] for row in rows], [row[1] for row in rows], 2)
    result = write_frame_result(boxes, CONFIG.labels, SLOTS.video)
    assert read_frame_result(result, CONFIG.labels, SLOTS.video).digest() == boxes.digest()


def test_rotated_overhanging_and_unlabelled_boxes():
    values = [
        {"x": 50, "y": 20, "width": 10, "height": 40, "rotation": 90, "rectanglelabels": ["gadget"]},
        {"x": 90, "y": -10, "width": 20, "height": 30, "rectanglelabels": []},
    ]
    boxes = read_frame_result([{"type": "rectanglelabels", "value": v} for v in values], CONFIG.labels, SLOTS.video)
    assert np.allclose(boxes.xyxy, [[0.3, 0.2, 0.5, 0.4], [0.9, 0, 1, 0.2]])
    assert boxes.class_ids.tolist() == [1, UNKNOWN_CLASS]


def keyframe(number, x, enabled=True):
    return {"frame": number, "enabled": enabled, "x": x, "y": 0, "width": 10, "height": 10}


def test_enabled_governs_what_follows_a_keyframe():
    sequence = [keyframe(10, 0), keyframe(20, 50, False), keyframe(30, 70)]
    shown = [shape_at(sequence, number) for number in (9, 10, 15, 20, 21, 30, 99)]
    assert [None if shape is None else shape[0] for shape in shown] == [None, 0, 25, 50, None, 70, 70]


def wandering_track(seed):
    frames = np.r_[5:40, 50:90]
    xyxy = 0.4 + np.cumsum(np.random.default_rng(seed).normal(0, 0.004, (len(frames), 2)), axis=0)
    return Track(1, frames, np.hstack([xyxy, xyxy + 0.2]), np.ones(len(frames)))


@given(st.integers(0, 100), st.sampled_from([10, 24, 25, 60]))
def test_the_editor_shows_a_written_track_on_its_frames_and_only_there(seed, rate):
    track, slots = wandering_track(seed), Slots(SLOTS.video, rate)
    [region] = write_tracks([track], [20], slots, CONFIG)
    for number, frame in enumerate(slots.frames, 1):
        shape = shape_at(region["value"]["sequence"], number)
        assert (shape is not None) == (frame in track.frames)
        if shape is not None:
            assert iou(to_xyxy(shape, slots.video), track.xyxy[track.frames == frame][0]) > (
                0.999 if frame == 20 else 0.899
            )


def test_only_added_or_moved_keyframes_make_human_frames():
    served = write_tracks([wandering_track(0), wandering_track(1)], [], SLOTS, CONFIG)
    assert read_human_frames(served, [], SLOTS, CONFIG) == {}
    edited = copy.deepcopy(served)
    sequence = edited[0]["value"]["sequence"]
    sequence[0]["x"] += 0.5
    sequence.append({**sequence[-1], "frame": 95})  # The editor copies a neighbour's keys.
    edited[1]["value"]["labels"] = ["widget"]
    frames = read_human_frames(edited, [], SLOTS, CONFIG)
    assert {frame: boxes.class_ids.tolist() for frame, boxes in frames.items()} == {5: [1, 0], 94: [1]}


def test_another_models_untouched_track_is_not_human_either():
    def region(sequence, **fields):
        return [{"type": "videorectangle", "value": {"labels": ["widget"], "sequence": sequence}, **fields}]

    theirs, moved = [keyframe(1, 0), keyframe(9, 40)], [keyframe(1, 0), keyframe(9, 44)]
    predictions = [{"result": region(theirs)}]
    assert list(read_human_frames(region(theirs, origin="prediction"), predictions, SLOTS, CONFIG)) == []
    assert list(read_human_frames(region(moved, origin="prediction"), predictions, SLOTS, CONFIG)) == [8]
    assert list(read_human_frames(region(moved, origin="prediction"), [], SLOTS, CONFIG)) == []
    assert list(read_human_frames(region(moved, origin="manual"), [], SLOTS, CONFIG)) == [0, 8]
    # Some backends write `origin: "manual"`, which "Create Annotations From Predictions" copies.
    assert list(read_human_frames(region(theirs, origin="manual"), predictions, SLOTS, CONFIG)) == []
    assert list(read_human_frames(region(moved, origin="manual"), predictions, SLOTS, CONFIG)) == [8]
    assert list(read_human_frames(region(theirs, origin="manual", score=0.9), [], SLOTS, CONFIG)) == []
