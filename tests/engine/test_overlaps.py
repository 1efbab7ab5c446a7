import numpy as np
import pytest

from fewframes.boxes import Boxes
from fewframes.overlaps import covered_areas, objects_on


def random_boxes(random, count):
    corner = random.random((count, 2)) * 0.3
    return Boxes(np.hstack([corner, corner + 0.2]), random.random((count, 2)) / 2)


def test_many_frames_at_once_have_the_boxes_of_one_at_a_time():
    random = np.random.default_rng(0)
    detections = [random_boxes(random, count) for count in random.integers(0, 30, 200)]
    twins = Boxes.certain([[0, 0, 1, 1]] * 3, [0, 1, -1], 2)
    frames, boxes = objects_on(range(5, 205), detections, {7: twins}, 0.3)
    for frame, found in enumerate(detections, 5):
        assert boxes[frames == frame].digest() == (twins[:2] if frame == 7 else found.distinct(0.3)).digest()


def test_each_group_covers_its_own_area():
    xyxy = np.tile([[0, 0, 0.5, 0.5], [0.25, 0.25, 1, 0.75], [0.3, 0.3, 0.4, 0.4]], (3000, 1))
    areas = covered_areas(xyxy, np.arange(9000) // 3 * 2, 6001)
    assert areas == pytest.approx([*[0.25 + 0.375 - 0.0625, 0] * 3000, 0])
