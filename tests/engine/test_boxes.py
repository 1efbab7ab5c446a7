import numpy as np
import pytest
from hypothesis import given

from fewframes.boxes import UNKNOWN_CLASS, Boxes, iou
from fewframes.matching import f1_score
from tests.support.boxes import corners, found


def test_a_persons_boxes_are_cut_at_the_edge_and_may_lack_a_class():
    boxes = Boxes.certain([[-0.5, 0, 0.5, 2], [1.1, 0, 1.2, 1], [0, 0, 1, 1]], [1, 0, UNKNOWN_CLASS], 2)
    assert boxes.xyxy.tolist() == [[0, 0, 0.5, 1], [0, 0, 1, 1]]
    assert boxes.class_ids.tolist() == [1, UNKNOWN_CLASS]


def test_shapes_are_checked():
    with pytest.raises(ValueError, match="shape"):
        Boxes(np.zeros((2, 4)), np.zeros((1, 3)))


def test_confidence_is_the_chance_of_being_any_class():
    assert len(found([0, 0, 1, 1, 0.25, 0.25], [0, 0, 1, 1, 0.3, 0]).confident()) == 1


@given(corners(), corners())
def test_iou_agrees_with_counting_pixels(first, second):
    masks = np.zeros((2, 100, 100), bool)
    for mask, (left, top, right, bottom) in zip(masks, np.rint([first * 100, second * 100]).astype(int), strict=True):
        mask[top:bottom, left:right] = True
    assert iou(first, second) == pytest.approx(masks.all(axis=0).sum() / masks.any(axis=0).sum())


def test_f1_needs_the_right_class_and_forgives_boxes_on_ignored_areas():
    labels = Boxes.certain([[0, 0, 0.2, 0.2], [0.4, 0, 0.6, 0.2], [0.8, 0, 1, 0.2]], [0, 1, UNKNOWN_CLASS], 2)
    boxes = found([0, 0, 0.2, 0.2, 1, 0], [0.4, 0, 0.6, 0.2, 1, 0], [0.8, 0, 1, 0.2, 1, 0])
    assert f1_score([boxes], [labels]) == 0.5
