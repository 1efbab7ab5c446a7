import pytest

from fewframes.boxes import Boxes
from fewframes.loop.verdicts import decide

TWO = Boxes.certain([[0, 0, 0.2, 0.2], [0.5, 0, 0.7, 0.2]], [0, 1], 2)
TWO_AGAIN = Boxes.certain([[0, 0, 0.21, 0.2], [0.5, 0, 0.7, 0.22]], [0, 1], 2)
ONE = TWO[:1]


@pytest.mark.parametrize(
    ("answers", "boxes", "voters", "is_split"),
    [
        ([("a", ONE)], ONE, 1, False),
        ([("a", ONE), ("a", TWO)], TWO, 1, False),
        ([("a", TWO), ("b", TWO_AGAIN)], TWO_AGAIN, 2, False),
        ([("a", ONE), ("b", TWO)], TWO, 2, True),
        ([("a", ONE), ("b", TWO), ("a", ONE)], ONE, 2, True),
        ([("a", TWO), ("b", TWO_AGAIN), ("c", ONE)], TWO_AGAIN, 3, False),
        ([("a", ONE), ("b", TWO), ("c", ONE)], ONE, 3, False),
    ],
)
def test_verdicts(answers, boxes, voters, is_split):
    verdict = decide(answers)
    assert (verdict.boxes, verdict.voters, verdict.is_split) == (boxes, voters, is_split)
