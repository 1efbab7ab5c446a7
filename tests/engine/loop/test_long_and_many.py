"""Rounds on long videos and on many, with short parts and a detector that reads the scene's colours."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fewframes.boxes import Boxes
from fewframes.limits import MOST_LABELS
from fewframes.loop import learner, parts, queue, scoring, survey
from fewframes.loop.platform import Footage, Project, Unhurried
from fewframes.loop.round import Round
from fewframes.settings import LoopSettings
from fewframes.video import library
from fewframes.video.library import Library
from tests.support import clips


class RedFinder:
    def __init__(self):
        self.asked, self.class_id, self.class_count = [], 0, len(clips.CLASSES)

    def detect(self, video, frames):
        self.asked.append((video.fingerprint, list(frames)))
        for picture in video.pictures(frames):
            left, top, width, height = cv2.boundingRect(cv2.inRange(picture, (190, 0, 0), (255, 70, 70)))
            xyxy = np.array([left, top, left + width, top + height]) / [320, 240, 320, 240]
            yield Boxes.certain(xyxy, [self.class_id], self.class_count)


class Desk(Unhurried):
    def __init__(self, videos, classes=clips.CLASSES, **project):
        self.videos, self.classes, self.project, self.labels = videos, classes, project, {}
        self.questions, self.outcomes, self.written = [], {}, []

    def read(self):
        return Project(
            self.classes, LoopSettings(labels_per_round=100), list(map(self._footage, self.videos)), **self.project
        )

    def ask(self, questions):
        self.questions = questions

    def publish(self, outcome, go_on):
        self.outcomes[outcome.analysis.footage.indexed] = outcome
        self.written.append(outcome.analysis.footage.indexed)
        return True

    def report(self, error, footage=None):
        raise error

    def _footage(self, indexed):
        labels, outcome = self.labels.get(indexed, {}), self.outcomes.get(indexed)
        queued = frozenset(q.frame for q in self.questions if q.footage.indexed is indexed) - labels.keys()
        footage = Footage(indexed, lambda: np.ones(len(indexed.video), bool), labels, queued)
        return replace(footage, published=outcome and outcome.stamp)


@pytest.fixture
def finder(monkeypatch):
    for module, name, value in (
        (parts, "LONGEST_PART", 25),
        (scoring, "LONGEST_PART", 25),
        (scoring, "_RUN_EVERY", 10),
        (survey, "_PAUSE_A_PART_S", 0),
        (queue, "_MOST_NEW_VIDEOS", 2),
        (learner, "build_detector", lambda *_: found),
    ):
        monkeypatch.setattr(module, name, value)
    return (found := RedFinder())


@pytest.fixture(scope="module")
def lone(tmp_path_factory):
    return clips.scene(tmp_path_factory.mktemp("lone") / "lone.mp4", 60, class_ids=[0])


def test_a_long_video_is_seen_coarsely_then_finely_and_its_track_is_whole(finder, lone, engine, tmp_path):
    desk = Desk([indexed := Library(tmp_path).index(lone.path)])
    assert Round(desk, tmp_path, engine).run() is False
    passes = [frames for _, frames in finder.asked[1:7]]
    assert [len(frames) for frames in passes] == [6, 6, 6, 14, 14, 14]
    assert (passes[0], sorted(np.concatenate(passes))) == ([0, 1, 2, 12, 13, 14], list(range(60)))
    [track] = desk.outcomes[indexed].analysis.tracks
    assert track.frames.tolist() == list(range(60))

    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("findings-*/parts/*")}
    desk.labels[indexed] = {30: lone.boxes(30)}
    Round(desk, tmp_path, engine).run()
    assert [path.stem[-3:] for path, at in written.items() if path.stat().st_mtime_ns != at] == ["-20"]
    [track] = desk.outcomes[indexed].analysis.tracks
    assert np.allclose(track.xyxy[30], lone.truth[30, 0], atol=1e-5)


def test_frames_are_asked_before_the_cuts_are_known_and_tracks_wait(finder, lone, engine, tmp_path, monkeypatch):
    monkeypatch.setattr(library, "_SCANNED_AT_ONCE", 0)
    desk = Desk([indexed := Library(tmp_path).open(lone.path)])
    desk.labels[indexed] = {30: lone.boxes(30)}
    assert Round(desk, tmp_path, engine).run() is False
    assert (len(desk.questions), desk.outcomes[indexed].analysis.tracks) == (20, [])
    assert desk.outcomes[indexed].analysis.is_seen.sum() == 18
    Library(tmp_path).index(lone.path)
    Round(desk, tmp_path, engine).run()
    assert len(desk.outcomes[indexed].analysis.tracks) == 1


def test_labels_that_never_occur_take_no_room_and_change_no_choice(finder, lone, engine, tmp_path):
    indexed, asked = Library(tmp_path).index(lone.path), []
    for count in (1, MOST_LABELS):
        finder.class_id, finder.class_count = count - 1, count
        desk = Desk([indexed], [f"kind {number}" for number in range(count)])
        desk.labels[indexed] = {30: Boxes.certain(lone.truth[30, 0], [count - 1], count)}
        (folder := tmp_path / str(count)).mkdir()
        Round(desk, folder, engine).run()
        analysis = desk.outcomes[indexed].analysis
        assert analysis.doubt.errors.shape == (60, 2)
        assert analysis.boxes_on(10).class_ids.tolist() == [count - 1]
        asked.append([question.frame for question in desk.questions])
    assert asked[0] == asked[1]


def test_with_no_time_to_spare_every_video_still_gets_its_turn(finder, engine, tmp_path):
    scenes = [clips.scene(tmp_path / f"{seed}.mp4", 12, seed, class_ids=[0]) for seed in range(6)]
    desk = Desk([Library(tmp_path).index(scene.path) for scene in scenes], work_s=0.04)
    rounds = next(count for count in range(1, 200) if not Round(desk, tmp_path, engine).run())
    assert rounds > 1
    assert [len(desk.outcomes[indexed].analysis.tracks) for indexed in desk.videos] == [1] * 6

    finder.asked, desk.written = [], []
    desk.labels[desk.videos[3]] = {5: scenes[3].boxes(5)}
    while Round(desk, tmp_path, engine).run():
        pass
    assert (finder.asked, desk.written) == ([], [desk.videos[3]])
