import json
from dataclasses import replace

import numpy as np
import pytest

from fewframes.boxes import Boxes
from fewframes.loop import round as round_module
from fewframes.loop.parts import parts_of
from fewframes.loop.platform import Footage, Project, Unhurried
from fewframes.loop.round import Round
from fewframes.settings import LoopSettings
from fewframes.video.library import Library
from tests.support import clips


class Recorder(Unhurried):
    """A platform that keeps what it is given, and can interrupt."""

    def __init__(self, indexed, labels):
        self.indexed, self.labels, self.waiting = indexed, labels, False
        self.questions, self.outcomes, self.errors = [], [], []
        self.idle_training_s = None

    def read(self):
        queued = frozenset(question.frame for question in self.questions) - self.labels.keys()
        published = self.outcomes[-1].stamp if self.outcomes else None
        askable = np.ones(len(self.indexed.video), bool)
        footage = Footage(self.indexed, lambda: askable, dict(self.labels), queued, published=published)
        return Project(clips.CLASSES, LoopSettings(), [footage], idle_training_s=self.idle_training_s)

    def ask(self, questions):
        self.questions = questions

    def publish(self, outcome, go_on):
        self.outcomes.append(outcome)
        return True

    def is_waiting(self, answers_for_training):
        return self.waiting

    def report(self, error, footage=None):
        self.errors.append(str(error))


def run_until_idle(platform, directory, engine):
    """Run rounds until one leaves no work, and return that one."""
    while (round_ := Round(platform, directory, engine)).run():
        pass
    return round_


@pytest.fixture
def platform(engine, scene):
    return Recorder(Library(engine.data_dir).index(scene.path), {frame: scene.boxes(frame) for frame in (0, 30)})


def test_a_repeated_round_does_nothing_and_a_damaged_model_is_trained_anew(platform, engine, tmp_path):
    assert Round(platform, tmp_path, engine).run() is False
    steps = []
    Round(platform, tmp_path, engine, progress=lambda step, *_: steps.append(step)).run()
    assert (steps, len(platform.outcomes), len(platform.questions)) == ([], 1, 20)

    next(tmp_path.glob("model-*/*")).write_bytes(b"damaged")
    next(tmp_path.glob("findings-*/detections/*.npz")).write_bytes(b"damaged")
    while Round(platform, tmp_path, engine).run():
        pass
    assert "cannot be read" in platform.errors[0]
    assert all(len(question.prefill) for question in platform.questions)


def test_only_a_trained_model_is_put_on_trial(platform, engine, scene, tmp_path):
    for frames in ([], [0, 30], [0, 30, 15]):
        platform.labels = {frame: scene.boxes(frame) for frame in frames}
        while Round(platform, tmp_path, engine).run():
            pass
    forecasts = json.loads(next(tmp_path.glob("findings-*/reviews/*.json")).read_text())["forecasts"]
    assert [frame for frame, forecast in forecasts.items() if forecast["expected_errors"]] == ["15"]


def test_scoring_makes_way_and_goes_on_where_it_stopped(platform, engine, tmp_path, monkeypatch):
    monkeypatch.setattr(round_module, "_LEAST_SCORING_S", 0)
    platform.labels, platform.waiting = {}, True
    for seen in (1, 2):
        round_ = Round(platform, tmp_path, engine)
        assert round_.run() is True
        assert (
            sum(boxes is not None for boxes in round_.survey.detections.load(*parts_of(platform.indexed.video)).boxes)
            == seen
        )
    assert len(platform.questions) == 10
    platform.waiting = False
    assert Round(platform, tmp_path, engine).run() is False


@pytest.mark.parametrize("count", [1, 3])
def test_tiny_videos_without_objects(engine, tmp_path, count):
    indexed = Library(tmp_path).index(clips.encode(tmp_path / "tiny.mp4", clips.numbered(count)))
    platform = Recorder(indexed, {})
    Round(platform, tmp_path, engine).run()
    assert sorted(question.frame for question in platform.questions) == list(range(count))
    platform.labels = dict.fromkeys(range(count), Boxes.empty(2))
    assert Round(platform, tmp_path, engine).run() is False
    assert (platform.questions, platform.outcomes[-1].analysis.tracks, platform.errors) == ([], [], [])


def test_a_paused_round_only_updates_the_tracks_and_a_wish_comes_first(platform, engine, tmp_path):
    project, steps = platform.read(), []
    footage = replace(project.footage[0], wished=frozenset({1}))
    platform.read, platform.questions = lambda: replace(project, paused=True), None
    Round(platform, tmp_path, engine, progress=lambda step, *_: steps.append(step)).run()
    assert (platform.questions, set(steps), len(platform.outcomes)) == ([], {"Writing tracks"}, 1)

    platform.read = lambda: replace(project, footage=[footage], settings=LoopSettings(target_quality=0.01))
    Round(platform, tmp_path, engine).run()
    assert [question.frame for question in platform.questions] == [1]
