"""The next questions about one concept, reusing the open tasks that are still good."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from fewframes.boxes import Floats
from fewframes.concepts.sampling import choose_units, neighbours_of
from fewframes.concepts.tally import Tag, Tally
from fewframes.detection.batches import batched
from fewframes.loop.concepts.platform import ConceptProject, Question

_LOYALTY = 0.25
"""A new task has to beat an open one by this share of the queue's length. Making one costs, and none is deleted."""


def questions_about(
    concept: str, count: int, project: ConceptProject, tally: Tally, logits: Floats, seed: int
) -> list[Question]:
    size, eligible = project.settings.shots_per_task, tally.tags == Tag.UNASKED
    still_open = [q for q in project.waiting if q.concept == concept and eligible[list(q.units)].all()]
    # Someone is probably looking at these grids, so their shots must not come up in another.
    held = [q for q in project.waiting[: project.annotators] if q in still_open][:count] if size > 1 else []
    eligible[[unit for question in held for unit in question.units]] = False
    count -= len(held)
    blank = list(project.concepts[concept].left_blank)
    if eligible.sum() - len(blank) >= count * size:
        eligible[blank] = False

    seed = seed << 32 | crc32(concept.encode())
    pictures = project.collection.features.pictures
    best = choose_units(project.settings.strategy, logits, pictures, eligible, 2 * count * size, seed).tolist()
    urgent = []
    if project.settings.neighbours:
        newest_first = tally.order[tally.tags[tally.order] == Tag.POSITIVE][::-1]
        around = neighbours_of(newest_first, project.collection.catalogue.sequences)
        urgent = around[eligible[around]].tolist()
    ranks = {unit: rank for rank, unit in enumerate(dict.fromkeys([*urgent, *best]))}
    usable = [question for question in still_open if eligible[list(question.units)].all()]
    return held + _best(concept, ranks, len(set(urgent)), usable, count, size)


def _best(
    concept: str, ranks: dict[int, int], urgent: int, usable: Sequence[Question], count: int, size: int
) -> list[Question]:
    """The first `urgent` ranks are neighbours."""

    def place(question: Question, handicap: float = 0) -> tuple[bool, float]:
        own = [ranks.get(unit, len(ranks)) for unit in question.units]
        return min(own) >= urgent, float(np.mean(own)) + handicap

    kept: list[Question] = []
    taken: set[int] = set()
    for question in sorted(usable, key=place):
        if len(kept) < count and taken.isdisjoint(question.units) and place(question)[1] < len(ranks):
            kept.append(question)
            taken.update(question.units)
    free = [unit for unit in ranks if unit not in taken][: count * size]
    new = [Question(concept, tuple(units)) for units in batched(free, size)]
    chosen = sorted(kept + new, key=lambda q: place(q, 0 if q in kept else _LOYALTY * count * size))[:count]
    return sorted(chosen, key=place)
