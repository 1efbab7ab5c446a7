import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.boxes import Boxes
from fewframes.selection.scores import score_frames
from fewframes.selection.weights import distance_to_nearest, gap_depth, weight_curve
from tests.support.boxes import corners, found

NOTHING = Boxes.empty(1)


def strips(count):
    return Boxes.certain([[n / 10, 0, (n + 1) / 10, 1] for n in range(count)], [0] * count, 1)


def marked(length, *frames):
    return np.isin(np.arange(length), frames)


def highest_entropy(boxes):
    return score_frames([boxes], {}, [range(1)], boxes.probabilities.shape[1]).entropy[0]


def test_entropy_includes_not_an_object_and_is_per_class():
    assert highest_entropy(found([0, 0, 0.5, 1, 0.5], [0.5, 0, 1, 1, 1])).tolist() == [1]
    assert highest_entropy(found([0, 0, 1, 1, 0, 0.5, 0])) == pytest.approx([0, 0.5, 0])  # log 2 / log 4
    assert highest_entropy(NOTHING).tolist() == [0]


def test_boxes_count_from_confidence_04():
    scores = score_frames([found([0, 0, 1, 1, 0.39]), found([0, 0, 1, 1, 0.5])], {}, [range(2)], 1)
    assert scores.entropy[:, 0].tolist() == [0, 1]


def test_count_change_compares_with_interpolated_human_counts():
    detections = [strips(count) for count in (1, 9, 2, 8, 5, 0, 3)]
    scores = score_frames(detections, {1: strips(2), 5: strips(6)}, [range(7)], 1)
    # Expected: 2 (held), 2, 3, 4, 5, 6, 6 (held).
    assert scores.count_change[:, 0] == pytest.approx([1 / 2, 0, 1 / 3, 1, 0, 0, 3 / 6])


def test_count_change_divides_by_at_least_one_and_stops_at_cuts():
    scores = score_frames([NOTHING, strips(1), strips(4)], {0: NOTHING}, [range(2), range(2, 3)], 1)
    assert scores.count_change[:, 0].tolist() == [0, 1, 0]


def test_mask_change_averages_both_neighbours_inside_a_piece():
    detections = [strips(2), strips(4), strips(4), NOTHING, NOTHING, strips(1)]
    scores = score_frames(detections, {}, [range(3), range(3, 5), range(5, 6)], 1)
    assert scores.mask_change[:, 0] == pytest.approx([0.5, 0.25, 0, 0, 0, 0])


def test_a_change_of_class_shows_in_both_classes_and_unseen_frames_have_no_score():
    scores = score_frames([found([0, 0, 1, 1, 1, 0]), found([0, 0, 1, 1, 0, 1]), None], {}, [range(3)], 2)
    assert scores.mask_change[:2].tolist() == [[1, 1], [1, 1]]
    assert np.isnan(scores.localization[2]).all()


@given(st.lists(corners(), min_size=1, max_size=5), st.lists(corners(), max_size=5))
def test_mask_change_agrees_with_counting_pixels(first, second):
    masks = np.zeros((2, 100, 100), bool)
    for mask, boxes in zip(masks, (first, second), strict=True):
        for left, top, right, bottom in (np.rint(box * 100).astype(int) for box in boxes):
            mask[top:bottom, left:right] = True
    expected = masks.all(axis=0).sum() / masks.any(axis=0).sum()
    labels = {frame: Boxes.certain(xyxy, [0] * len(xyxy), 1) for frame, xyxy in enumerate((first, second))}
    assert 1 - score_frames([None, None], labels, [range(2)], 1).mask_change == pytest.approx(expected, abs=1e-5)


def test_weights():
    assert weight_curve(marked(9, 2, 6, 8)).tolist() == [1, 0.5, 0, 0.5, 1, 0.5, 0, 1, 0]
    assert weight_curve(marked(3)).tolist() == [1, 1, 1]
    assert distance_to_nearest(marked(9, 2, 6)).tolist() == [2, 1, 0, 1, 2, 1, 0, 1, 2]
    assert gap_depth(marked(7, 5)).tolist() == [1, 2, 3, 2, 1, 0, 1]
