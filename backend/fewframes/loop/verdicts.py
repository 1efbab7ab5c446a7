"""Whose boxes count, where several people have answered one frame."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from fewframes.boxes import Boxes
from fewframes.matching import f1_score


@dataclass(frozen=True)
class Verdict:
    """is_split: two people disagree, and a third has to decide."""

    boxes: Boxes
    voters: int
    is_split: bool


def decide(answers: Sequence[tuple[Hashable, Boxes]]) -> Verdict:
    """Takes authors and their boxes, oldest first. The answer that agrees most with the others counts, or the latest.

    A person has one vote, their latest. Two answers agree when they have the same objects in the same classes.
    """
    votes: dict[Hashable, Boxes] = {}
    for author, boxes in reversed(answers):
        votes.setdefault(author, boxes)
    latest_first = list(votes.values())
    agreement = [
        round(
            sum(f1_score([one.confident()], [other]) for other in latest_first[:index] + latest_first[index + 1 :]), 6
        )
        for index, one in enumerate(latest_first)
    ]
    is_split = len(votes) == 2 and min(agreement) < 1
    return Verdict(latest_first[agreement.index(max(agreement))], len(votes), is_split)
