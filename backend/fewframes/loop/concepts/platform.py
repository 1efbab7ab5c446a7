"""What the concept loop needs from the place where people answer, and what it gives back."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from fewframes.boxes import Floats
from fewframes.concepts.borrowing import Lender
from fewframes.concepts.collection import Collection
from fewframes.concepts.tally import Answer
from fewframes.settings import ConceptSettings


class Question(NamedTuple):
    """One task: a unit, or a grid of them."""

    concept: str
    units: tuple[int, ...]


@dataclass(frozen=True)
class ConceptWork:
    """What has been asked and answered about one concept.

    doubted: the units that have been put to another person. left_blank: lately passed over in a grid.
    """

    description: str = ""
    answers: Sequence[Answer] = ()
    doubted: Set[int] = frozenset()
    left_blank: Set[int] = frozenset()
    is_finished: bool = False


@dataclass(frozen=True)
class ConceptProject:
    """waiting: the open questions in the present view, next first. queue_length: how many there should be.

    annotators: how many are at work. people: names by id. to_index: videos or images that are still to come.
    as_of: when reading began.
    """

    collection: Collection
    settings: ConceptSettings
    concepts: Mapping[str, ConceptWork]
    queue_length: int
    waiting: Sequence[Question] = ()
    annotators: int = 1
    is_a_team: bool = False
    paused: bool = False
    people: Mapping[int, str] = field(default_factory=dict)
    teams: Mapping[str, Sequence[str]] = field(default_factory=dict)
    team_share: float = 0
    lender: Lender | None = None
    to_index: int = 0
    as_of: float = 0


class ConceptPlatform(Protocol):
    def read(self) -> ConceptProject | None:
        """None until something has been indexed."""

    def ask(self, questions: Sequence[Question], second_looks: Sequence[Question]) -> None:
        """Make these the queue, best first. Second looks go before it, to people who have not answered them."""

    def publish(self, presence: Mapping[str, Floats]) -> bool:
        """Takes each concept's probability in each unit. Return whether all is written."""

    def is_waiting(self) -> bool:
        """Whether slow work should make way for new answers."""
