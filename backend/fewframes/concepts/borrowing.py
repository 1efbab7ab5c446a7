"""Another project's labels, as a start."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fewframes.boxes import Floats, Mask
from fewframes.concepts.index import Indexer, MediaIndex
from fewframes.concepts.results import Results
from fewframes.concepts.tally import Tag

_DROPPED_AT = 0.25


@dataclass(frozen=True, eq=False)
class Borrowed:
    """A row for each labelled picture."""

    embeddings: Floats
    colours: Floats
    is_positive: Mask

    def phased_out(self, own_is_positive: Mask, answered_share: float) -> Borrowed:
        """Each own label replaces a borrowed one of its kind, and all go once a quarter of the units are answered."""
        kept = np.full(len(self.is_positive), answered_share < _DROPPED_AT)
        for kind in (True, False):
            kept[np.flatnonzero(self.is_positive == kind)[: np.sum(own_is_positive == kind)]] = False
        return Borrowed(self.embeddings[kept], self.colours[kept], self.is_positive[kept])


class Lender:
    """`indexer` is that of the other project."""

    def __init__(self, results: Results, indexer: Indexer) -> None:
        self._results, self._indexer = results, indexer

    def stamp(self, concept: str) -> str:
        """Empty where it lacks the concept."""
        report = next((c for c in self._results.summary.concepts if c.name.casefold() == concept.casefold()), None)
        return f"{self._results.folder.parent.name} {report.tags}" if report else ""

    def lend(self, concept: str) -> Borrowed | None:
        if not self.stamp(concept):
            return None
        tally, catalogue = self._results.tally(concept), self._results.catalogue
        indexes: dict[int, MediaIndex | None] = {}
        rows = []
        for unit in tally.labelled:
            media = int(catalogue.media[unit])
            if media not in indexes:
                indexes[media] = self._indexer.load(catalogue.fingerprints[media])
            if index := indexes[media]:
                row = unit - catalogue.bounds[media]
                rows.append((index.embeddings[row], index.colours[row], tally.tags[unit] == Tag.POSITIVE))
        return Borrowed(*map(np.array, zip(*rows, strict=True))) if rows else None
