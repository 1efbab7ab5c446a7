"""Refilling the queue while the detector is in use."""

import time

import pytest

from fewframes.loop.round import Round
from fewframes.memo import Memo
from fewframes.store.database import open_database
from fewframes.store.schedule import Schedule
from fewframes.video.library import Library
from tests.engine.loop.test_round import Recorder
from tests.support.stub_detector import StubDetector


def test_a_refill_keeps_the_prefill_and_needs_no_detector(stub_detector, engine, scene, tmp_path, monkeypatch):
    platform = Recorder(Library(engine.data_dir).index(scene.path), {f: scene.boxes(f) for f in (0, 30)})
    cache = Memo()
    monkeypatch.setattr(Round, "score", lambda _: False)  # As in a large project, the prefill is the detector's own.
    Round(platform, tmp_path, engine, memo=cache).run()
    *answered, remaining = platform.questions
    platform.labels |= {question.frame: scene.boxes(question.frame) for question in answered}

    monkeypatch.delattr(StubDetector, "detect")
    Round(platform, tmp_path, engine, memo=cache).refill_queue()
    prefills = {question.frame: question.prefill for question in platform.questions}
    assert len(prefills.keys() - platform.labels.keys()) == 10
    assert len(remaining.prefill) == 2
    assert prefills[remaining.frame].digest() == remaining.prefill.digest()


@pytest.mark.parametrize(("due_in_s", "expected"), [(-1, True), (60, False)])
def test_scoring_yields_to_a_refilled_project_that_is_still_due(tmp_path, due_in_s, expected):
    database = open_database(None, tmp_path)
    schedule = Schedule(database)
    schedule.hint(1)
    schedule.update(1, changed=False, due_at=time.time() + due_in_s)
    assert not schedule.others_wait()
    schedule.mark_overdue(1)
    assert schedule.others_wait() is expected
    database.kw["bind"].dispose()
