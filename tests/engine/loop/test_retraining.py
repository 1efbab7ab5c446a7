"""Corrections, deletions and the last answers reach the model and the tracks."""

import json
import shutil
import time

import pytest

from fewframes.boxes import Boxes
from fewframes.errors import BrokenModelError
from fewframes.loop import parts, survey
from fewframes.loop.fencing import skip_lease_check
from fewframes.loop.idle_timer import update_idle_deadline
from fewframes.video.library import Library
from tests.engine.loop.test_round import Recorder, run_until_idle
from tests.support.distractor import DISTRACTOR_FRAMES, create_distractor_scene, create_wrong_answer
from tests.support.stub_detector import StubDetector

CORRECT_FRAMES = (0, 5, 10, 15, 20, 42, 48, 54, 59)
WRONG_FRAME = 30


@pytest.fixture(scope="module")
def distractor_scene(tmp_path_factory):
    return create_distractor_scene(tmp_path_factory.mktemp("distractor"))


@pytest.fixture
def platform(distractor_scene, engine):
    labels = {frame: distractor_scene.boxes(frame) for frame in CORRECT_FRAMES}
    labels[WRONG_FRAME] = create_wrong_answer(distractor_scene, WRONG_FRAME, class_id=1)
    return Recorder(Library(engine.data_dir).index(distractor_scene.path), labels)


@pytest.fixture
def empty_detector(stub_detector, monkeypatch):
    """Detects nothing, which is faster."""
    monkeypatch.setattr(StubDetector, "detect", lambda _, video, frames: (Boxes.empty(2) for _ in frames))


@pytest.fixture
def advance_clock(monkeypatch):
    clock = [time.time()]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    return lambda seconds: clock.__setitem__(0, clock[0] + seconds)


def get_track_lengths(platform):
    return sorted(len(track.frames) for track in platform.outcomes[-1].analysis.tracks)


def read_learner(directory):
    return json.loads((directory / "learner.json").read_text())


def check_wrong_track_disappears(platform, scene, engine, tmp_path):
    run_until_idle(platform, tmp_path / "wrong", engine)
    assert get_track_lengths(platform) == [len(DISTRACTOR_FRAMES), 60]
    correct_labels = {frame: platform.labels[frame] for frame in CORRECT_FRAMES}
    for name, labels in {
        "box-deleted": correct_labels | {WRONG_FRAME: scene.boxes(WRONG_FRAME)},
        "answer-deleted": correct_labels,
    }.items():
        platform.labels = labels
        round_ = run_until_idle(platform, shutil.copytree(tmp_path / "wrong", tmp_path / name), engine)
        assert (name, get_track_lengths(platform), platform.errors) == (name, [60], [])
        assert max(len(boxes.distinct()) for boxes in round_.survey.dossiers[0].detections()) == 1, name


def test_a_wrong_track_disappears(stub_detector, platform, distractor_scene, engine, tmp_path):
    check_wrong_track_disappears(platform, distractor_scene, engine, tmp_path)


@pytest.mark.slow
def test_a_wrong_track_disappears_with_the_real_detector(platform, distractor_scene, engine, tmp_path):
    platform.labels[WRONG_FRAME] = create_wrong_answer(distractor_scene, WRONG_FRAME, class_id=0)
    check_wrong_track_disappears(platform, distractor_scene, engine, tmp_path)


def test_only_a_deletion_starts_a_new_model(empty_detector, platform, distractor_scene, engine, tmp_path, monkeypatch):
    run_until_idle(platform, tmp_path, engine)
    frame_counts = []
    monkeypatch.setattr(StubDetector, "train", lambda _, new, old, seed: frame_counts.append((len(new), len(old))))
    platform.labels[WRONG_FRAME] = distractor_scene.boxes(WRONG_FRAME)
    run_until_idle(platform, tmp_path, engine)
    del platform.labels[WRONG_FRAME]
    run_until_idle(platform, tmp_path, engine)
    assert frame_counts == [(1, 9), (9, 0)]


def test_removing_every_box_deletes_the_model(empty_detector, platform, engine, tmp_path):
    run_until_idle(platform, tmp_path, engine)
    platform.labels = {0: Boxes.empty(2)}
    run_until_idle(platform, tmp_path, engine)
    assert (get_track_lengths(platform), read_learner(tmp_path)["model"], list(tmp_path.glob("model-*"))) == (
        [],
        None,
        [],
    )


def test_a_refused_correction_is_not_repeated(
    empty_detector, platform, distractor_scene, engine, tmp_path, monkeypatch
):
    def raise_broken_model(*_):
        raise BrokenModelError("diverged")

    run_until_idle(platform, tmp_path, engine)
    monkeypatch.setattr(StubDetector, "train", raise_broken_model)
    platform.labels[WRONG_FRAME] = distractor_scene.boxes(WRONG_FRAME)
    for _ in range(2):
        run_until_idle(platform, tmp_path, engine)
    assert len(platform.errors) == 1


def test_the_last_answers_train_after_the_idle_delay(
    empty_detector, platform, distractor_scene, engine, tmp_path, advance_clock
):
    platform.idle_training_s = 20
    run_until_idle(platform, tmp_path, engine)
    advance_clock(3600)
    platform.labels[2] = distractor_scene.boxes(2)
    assert run_until_idle(platform, tmp_path, engine).learner.get_idle_deadline() == time.time() + 20
    advance_clock(19)
    run_until_idle(platform, tmp_path, engine)
    assert len(read_learner(tmp_path)["learned"]) == 10
    advance_clock(2)
    assert run_until_idle(platform, tmp_path, engine).learner.get_idle_deadline() is None
    assert len(read_learner(tmp_path)["learned"]) == 11


@pytest.mark.parametrize(("interval_s", "expected_delay_s"), [(2, 20), (25, 75), (100, 120), (3600, 20)])
def test_the_idle_delay_follows_the_time_per_answer(tmp_path, advance_clock, interval_s, expected_delay_s):
    for label_hash in "abc":
        advance_clock(interval_s)
        deadline = update_idle_deadline(tmp_path, label_hash, 20, skip_lease_check)
    assert deadline - time.time() == pytest.approx(expected_delay_s)


def test_postponed_tracks_have_a_publish_time(empty_detector, platform, engine, tmp_path, advance_clock, monkeypatch):
    monkeypatch.setattr(parts, "LONGEST_PART", 30)
    assert run_until_idle(platform, tmp_path, engine).survey.get_publish_times() == {}
    del platform.labels[WRONG_FRAME]
    publish_times = run_until_idle(platform, tmp_path, engine).survey.get_publish_times()
    assert publish_times == {0: time.time() + survey._PAUSE_A_PART_S}
    advance_clock(survey._PAUSE_A_PART_S)
    assert run_until_idle(platform, tmp_path, engine).survey.get_publish_times() == {}
    assert WRONG_FRAME not in platform.outcomes[-1].analysis.footage.labels
