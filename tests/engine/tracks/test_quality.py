import numpy as np
import pytest

from fewframes.boxes import Boxes
from fewframes.tracks.doubt import Doubt, doubt_of
from fewframes.tracks.quality import Trial, estimate_f1, frames_needed
from fewframes.tracks.suspicion import STRONG, suspicion
from tests.support.boxes import found

LEFT, RIGHT = [0, 0, 0.2, 0.2], [0.5, 0, 0.7, 0.2]
NOTHING = Boxes.empty(2)
BOTH = Boxes.certain([LEFT, RIGHT], [0, 1], 2)
SURE = found([*LEFT, 0.9, 0], [*RIGHT, 0, 0.9])


def test_doubt_counts_weak_boxes_unused_detections_and_expected_objects():
    filled = [BOTH, found([*LEFT, 0.75, 0]), NOTHING]
    doubt = doubt_of(filled, [NOTHING, SURE, NOTHING], {0: BOTH}, np.array([True, True, False]))
    assert doubt.errors == pytest.approx(np.array([[0, 0], [0.26, 0.2 * 0.9 + 0.15], [0.45, 0.45]]))
    assert doubt.objects == pytest.approx(np.array([[1, 1], [1, 0.5], [0.9, 0.9]]))


def test_trials_scale_the_doubt():
    doubt = Doubt(np.full((10, 1), 0.1), np.ones((10, 1)))
    assert Trial(SURE[:1], 0, BOTH).errors == pytest.approx(0.5)
    assert estimate_f1(doubt, []) == pytest.approx(0.95)
    assert estimate_f1(doubt, [Trial(SURE, 1, BOTH)] * 4) == pytest.approx(0.975)
    assert estimate_f1(doubt, [Trial(NOTHING, 0.5, BOTH)] * 8) == pytest.approx(0.875)


def test_hard_frames_that_go_as_badly_as_usual_do_not_lower_the_estimate():
    doubt = Doubt(np.full((10, 1), 0.02), np.ones((10, 1)))
    assert estimate_f1(doubt, [Trial(NOTHING, 2, BOTH)] * 10) == estimate_f1(doubt, [])


def test_frames_needed():
    assert frames_needed(0.96, 0.95, 10) == 0
    assert 0 < frames_needed(0.94, 0.95, 10) < frames_needed(0.9, 0.95, 10) < frames_needed(0.9, 0.99, 10)


def test_a_missed_object_or_a_wrong_class_is_suspect():
    assert suspicion(BOTH, SURE, SURE) == suspicion(NOTHING, NOTHING, NOTHING) == 0
    assert suspicion(BOTH[:1], SURE, SURE) == pytest.approx(0.9)
    assert suspicion(Boxes.certain([LEFT, RIGHT], [0, 0], 2), SURE, SURE) == pytest.approx(0.9)
    assert suspicion(BOTH[:1], SURE, NOTHING) < STRONG < suspicion(BOTH[:1], NOTHING, SURE)
