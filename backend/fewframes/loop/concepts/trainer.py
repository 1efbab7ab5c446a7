"""Keeps each concept's scores in step with its answers."""

from collections.abc import Mapping

import numpy as np
from sklearn.metrics import average_precision_score

from fewframes.boxes import Floats, Mask
from fewframes.concepts.index import Indexer
from fewframes.concepts.learning import Learned
from fewframes.concepts.results import Results, Scores
from fewframes.concepts.tally import Tag, Tally
from fewframes.concepts.unfound import estimate_unfound
from fewframes.digest import digest
from fewframes.loop.concepts.platform import ConceptProject
from fewframes.loop.fencing import LeaseCheck, skip_lease_check
from fewframes.memo import Memo

_CONTRADICTED = 1.0
"""An answer is suspect when the logit, learned without it, is this far on the other side."""
_ACCURACY_EVERY = 1.05
"""The accuracy report gets a point each time the answers have grown by this factor."""


class Trainer:
    def __init__(
        self,
        project: ConceptProject,
        tallies: Mapping[str, Tally],
        results: Results,
        indexer: Indexer,
        memo: Memo,
        check_lease: LeaseCheck = skip_lease_check,
    ) -> None:
        self._check_lease = check_lease
        self._project, self._tallies, self._results, self._indexer = project, tallies, results, indexer
        self._scores: dict[str, Scores | None] = memo.get("scores", project.collection, dict)
        for concept in project.concepts.keys() - self._scores.keys():
            self._scores[concept] = results.scores(concept)
        self._stamps = {concept: self._stamp(concept) for concept in project.concepts}

    def at_hand(self, concept: str) -> Scores | None:
        return self._scores[concept]

    def scores(self, concept: str) -> Scores:
        """They may lag behind the answers: people do not wait for the trainer."""
        scores = self._scores[concept]
        return self.train(concept) if scores is None or np.isnan(scores.logits).any() else scores

    def due(self) -> list[str]:
        """The concept with the most new answers first."""
        stale = [name for name, stamp in self._stamps.items() if getattr(self._scores[name], "stamp", "") != stamp]
        return sorted(stale, key=lambda concept: -self.news(concept))

    def news(self, concept: str) -> int:
        return abs(len(self._tallies[concept].answers) - getattr(self._scores[concept], "answers", 0))

    def train(self, concept: str) -> Scores:
        collection, tally, lender = self._project.collection, self._tallies[concept], self._project.lender
        description = self._project.concepts[concept].description
        learned = Learned(
            concept, description, collection, tally, self._indexer, lender.lend(concept) if lender else None
        )
        agreement = np.where(learned.is_positive, learned.left_out, -learned.left_out)
        worst_first, logits = agreement.argsort(), learned.logits()
        self._scores[concept] = scores = Scores(
            logits=logits,
            suspects=tally.labelled[worst_first[agreement[worst_first] < -_CONTRADICTED]],
            stamp=self._stamps[concept],
            answers=len(tally.answers),
            sources=learned.sources,
            unfound=estimate_unfound(logits[tally.tags == Tag.UNASKED], learned.left_out, learned.is_positive),
            accuracy=self._accuracy(concept, learned.is_positive, learned.left_out),
        )
        self._check_lease()
        self._results.save_scores(concept, scores)
        return scores

    def _accuracy(self, concept: str, is_positive: Mask, left_out: Floats) -> Floats:
        before, share = self._scores[concept], len(self._tallies[concept]) / len(self._project.collection)
        points = before.accuracy[before.accuracy[:, 0] < share] if before else np.zeros((0, 2))
        if len(points) > 1 and points[-1, 0] < _ACCURACY_EVERY * points[-2, 0]:
            points = points[:-1]
        if is_positive.all() or not is_positive.any():
            return points
        return np.vstack([points, (share, average_precision_score(is_positive, left_out))])

    def _stamp(self, concept: str) -> str:
        project, tally = self._project, self._tallies[concept]
        labels = np.array([tally.order, tally.tags[tally.order]], np.int32).tobytes().hex()
        prompt, borrowed = project.concepts[concept].description, project.lender and project.lender.stamp(concept)
        return digest(project.collection.stamp, prompt, labels, len(tally.answers), borrowed)
