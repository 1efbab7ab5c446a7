"""One concept's answers, and what they decide about each unit."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewframes.boxes import Integers

OVERRULE = 0
"""The pass of an admin's ruling. People's answers have passes from 1."""


class Tag(IntEnum):
    """People answer with the first three."""

    POSITIVE = 0
    NEGATIVE = 1
    SKIP = 2
    DISPUTED = 3
    UNASKED = 4

    @property
    def word(self) -> str:
        return self.name.title()


class Answer(NamedTuple):
    """at: seconds since the epoch."""

    at: float
    unit: int
    tag: Tag
    author: int
    is_overrule: bool = False


class Tally:
    """tags: (units,) the merged label. passes: for each answer, its author's place among the unit's people.

    counts: for each answer, whether it stands. A person's repeat does not, unless they had skipped.
    order: the answered units, by their first answer.
    """

    def __init__(self, answers: Sequence[Answer], unit_count: int) -> None:
        self.answers, self.tags = sorted(answers), np.full(unit_count, Tag.UNASKED, np.int8)
        self.passes, self.counts = [], [True] * len(answers)
        self._voters: dict[int, dict[int, int]] = defaultdict(dict)
        self._rulings: dict[int, int] = {}
        for index, answer in enumerate(self.answers):
            voters = self._voters[answer.unit]
            if answer.is_overrule:
                loser, self._rulings[answer.unit] = self._rulings.get(answer.unit), index
            elif answer.author in voters and self.answers[voters[answer.author]].tag != Tag.SKIP:
                loser = index
            else:
                loser, voters[answer.author] = voters.get(answer.author), index
            if loser is not None:
                self.counts[loser] = False
            self.passes.append(OVERRULE if answer.is_overrule else list(voters).index(answer.author) + 1)
        self.order: Integers = np.fromiter(self._voters, int, len(self._voters))
        self.tags[self.order] = [self._verdict(unit) for unit in self._voters]

    def __len__(self) -> int:
        """Answered units."""
        return len(self.order)

    @cached_property
    def labelled(self) -> Integers:
        """The units that are Positive or Negative, by their first answer."""
        return self.order[self.tags[self.order] <= Tag.NEGATIVE]

    @cached_property
    def unconfirmed(self) -> frozenset[int]:
        """The units that rest on one person's word."""
        return frozenset(u for u, voters in self._voters.items() if len(voters) == 1 and u not in self._rulings)

    @cached_property
    def skipped(self) -> frozenset[int]:
        """By anyone."""
        return frozenset(answer.unit for answer in self.answers if answer.tag == Tag.SKIP)

    @cached_property
    def unsettled(self) -> list[int]:
        """One person has skipped it, or the votes are even."""
        doubtful = self.order[self.tags[self.order] > Tag.NEGATIVE].tolist()
        return [unit for unit in doubtful if unit in self.unconfirmed or self.tags[unit] == Tag.DISPUTED]

    def votes_on(self, unit: int) -> int:
        """Skips are none, and after a ruling none matter."""
        votes = (self.answers[index].tag != Tag.SKIP for index in self._voters[unit].values())
        return 0 if unit in self._rulings else sum(votes)

    def _verdict(self, unit: int) -> Tag:
        if unit in self._rulings:
            return self.answers[self._rulings[unit]].tag
        votes = [self.answers[index].tag for index in self._voters[unit].values()]
        positive, negative = votes.count(Tag.POSITIVE), votes.count(Tag.NEGATIVE)
        if positive == negative:
            return Tag.DISPUTED if positive else Tag.SKIP
        return Tag.POSITIVE if positive > negative else Tag.NEGATIVE
