"""The answered shots of one concept, for the admin to look through."""

from dataclasses import dataclass

import numpy as np

from fewframes.concepts.results import Results
from fewframes.concepts.tally import Tag

GALLERY_SIZE = 24
SHOWN_TAGS = {tag.word: tag for tag in (Tag.POSITIVE, Tag.NEGATIVE, Tag.SKIP, Tag.DISPUTED)}


@dataclass(frozen=True)
class Card:
    """answers: who said what, and whether that stands. is_suspect: the classifier contradicts the label."""

    key: int
    fingerprint: str
    frame: int
    title: str
    task: int
    seconds: float | None
    answers: list[tuple[str, str, bool]]
    is_suspect: bool


def cards(results: Results, concept: str, tag: Tag, page: int) -> list[Card]:
    """The most contradicted first, and then the latest."""
    tally, scores, catalogue = results.tally(concept), results.scores(concept), results.catalogue
    suspects = np.zeros(0, int) if scores is None else scores.suspects
    order = np.concatenate([suspects, tally.order[::-1]])
    units = list(dict.fromkeys(order[tally.tags[order] == tag].tolist()))[(page - 1) * GALLERY_SIZE :][:GALLERY_SIZE]
    said: dict[int, list[tuple[str, str, bool]]] = {unit: [] for unit in units}
    for answer, counts in zip(tally.answers, tally.counts, strict=True):
        if answer.unit in said:
            who = "Overruled" if answer.is_overrule else results.summary.name_of(answer.author)
            said[answer.unit].append((who, answer.tag.word, counts))
    return [
        Card(
            key=int(catalogue.keys[unit]),
            fingerprint=str(catalogue.fingerprints[catalogue.media[unit]]),
            frame=int(catalogue.key_frames[unit]),
            title=str(catalogue.titles[catalogue.media[unit]]),
            task=int(catalogue.tasks[catalogue.media[unit]]),
            seconds=float(catalogue.key_times[unit]) if catalogue.ends[unit] else None,
            answers=said[unit],
            is_suspect=unit in suspects,
        )
        for unit in units
    ]
