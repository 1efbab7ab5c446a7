"""How a concept project stands: the data of its reports."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
from pydantic import BaseModel

from fewframes.concepts.tally import Tag, Tally

_CURVE_POINTS = 60


class ConceptReport(BaseModel):
    """tags: units by merged label. passes: answers by pass, and then by what they said; pass 0 is the admin's.

    by_author: the answers that stand. found, accuracy: against the share of the units answered.
    accuracy: the average precision on the answers so far, each scored as if it had been left out.
    unfound: the positives expected among the unanswered units. sources: those that the classifier uses.
    """

    name: str
    description: str
    tags: dict[str, int]
    passes: dict[int, dict[str, int]]
    by_day: dict[str, int]
    by_author: dict[int, int]
    found: list[tuple[float, int]]
    accuracy: list[tuple[float, float]] = []
    unfound: float | None = None
    sources: list[str] = []

    @classmethod
    def of(cls, name: str, description: str, tally: Tally) -> "ConceptReport":
        passes: dict[int, Counter[str]] = {number: Counter() for number in sorted(set(tally.passes))}
        for (number, tag), count in Counter(zip(tally.passes, (a.tag for a in tally.answers), strict=True)).items():
            passes[number][tag.word] = count
        days = Counter(int(answer.at // 86400) for answer in tally.answers)
        standing = [answer for answer, counts in zip(tally.answers, tally.counts, strict=True) if counts]
        found = np.append(0, np.cumsum(tally.tags[tally.order] == Tag.POSITIVE))
        steps = np.unique(np.linspace(0, len(tally), _CURVE_POINTS).astype(int))
        return cls(
            name=name,
            description=description,
            tags={tag.word: int((tally.tags == tag).sum()) for tag in Tag},
            passes={number: dict(counts) for number, counts in passes.items()},
            by_day={datetime.fromtimestamp(day * 86400, UTC).date().isoformat(): count for day, count in days.items()},
            by_author=Counter(answer.author for answer in standing if not answer.is_overrule),
            found=[(step / len(tally.tags), found[step]) for step in steps],
        )

    @property
    def answered(self) -> int:
        return sum(self.tags.values()) - self.tags["Unasked"]

    def __str__(self) -> str:
        rest = "" if self.unfound is None else f", about {self.unfound:.0f} more to find"
        return f"{self.tags['Positive']} positive of {self.answered} answered{rest}"


class TeamReport(BaseModel):
    """needed: answers, for its share; None until all is indexed. unknown: members who are not users."""

    name: str
    members: list[str]
    unknown: list[str]
    answers: int
    needed: int | None

    @property
    def is_done(self) -> bool:
        return self.needed is not None and self.answers >= self.needed


class Summary(BaseModel):
    """people: their names, by id. to_index: videos or images that are still to come.

    as_of: it has every answer from before this time.
    """

    as_of: float = 0
    index_version: str = ""
    units: int = 0
    to_index: int = 0
    concepts: list[ConceptReport] = []
    teams: list[TeamReport] = []
    people: dict[int, str] = {}

    @property
    def answered(self) -> int:
        return sum(concept.answered for concept in self.concepts)

    @property
    def positives(self) -> int:
        return sum(concept.tags["Positive"] for concept in self.concepts)

    @property
    def by_author(self) -> Counter[int]:
        return sum((Counter(concept.by_author) for concept in self.concepts), Counter())

    def name_of(self, author: int) -> str:
        return self.people.get(author, f"user {author}")
