"""The concept loop's rounds, with simulated people and no platform between."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from sklearn.metrics import average_precision_score

from fewframes.boxes import Floats, Mask
from fewframes.concepts.collection import Collection, Media
from fewframes.concepts.index import Indexer
from fewframes.concepts.learning import Learned
from fewframes.concepts.results import Results
from fewframes.concepts.tally import Answer, Tag, Tally
from fewframes.loop.concepts.platform import ConceptProject, ConceptWork, Question
from fewframes.loop.concepts.round import run_concept_round
from fewframes.memo import Memo
from fewframes.settings import ConceptSettings, EngineSettings

_ANSWER_S = 2


@dataclass(frozen=True, eq=False)
class ConceptExperiment:
    """truth: for the pool's units. held_out: pictures that are never asked about, with `held_out_truth`."""

    concept: str
    pool: Collection
    truth: Mask
    held_out: Sequence[Media]
    held_out_truth: Mask
    settings: ConceptSettings
    budget: int
    step: int
    error_rate: float
    seed: int


class _People:
    """Each second look goes to someone new, who errs as often as the first."""

    def __init__(self, experiment: ConceptExperiment) -> None:
        self._experiment = experiment
        self._random = np.random.default_rng([experiment.seed, crc32(experiment.concept.encode())])
        self.answers: list[Answer] = []
        self.questions: Sequence[Question] = ()
        self.second_looks: Sequence[Question] = ()
        self.first_answers = self.first_errors = 0
        self._doubted: set[int] = set()

    def read(self) -> ConceptProject:
        experiment = self._experiment
        work = {experiment.concept: ConceptWork("", tuple(self.answers), frozenset(self._doubted))}
        is_a_team = experiment.error_rate > 0
        return ConceptProject(experiment.pool, experiment.settings, work, experiment.step, is_a_team=is_a_team)

    def ask(self, questions: Sequence[Question], second_looks: Sequence[Question]) -> None:
        self.questions, self.second_looks = questions, second_looks

    def publish(self, presence: Mapping[str, Floats]) -> bool:
        return True

    def is_waiting(self) -> bool:
        return False

    def answer_questions(self) -> None:
        for _, [unit] in self.questions[: self._experiment.budget - self.first_answers]:
            self.first_errors += not self._answer(unit, author=0)
            self.first_answers += 1

    def answer_second_looks(self) -> None:
        for _, [unit] in self.second_looks:
            self._doubted.add(unit)
            self._answer(unit, author=len(self.answers))

    def _answer(self, unit: int, author: int) -> bool:
        is_right = self._random.random() >= self._experiment.error_rate
        tag = Tag.POSITIVE if self._experiment.truth[unit] == is_right else Tag.NEGATIVE
        self.answers.append(Answer(_ANSWER_S * len(self.answers), unit, tag, author))
        return bool(is_right)


def simulate_concept(experiment: ConceptExperiment, engine: EngineSettings) -> Iterator[dict[str, Any]]:
    """A row for each step, once its second looks are settled."""
    people, memo = _People(experiment), Memo()
    with tempfile.TemporaryDirectory() as folder:
        while True:
            started = time.perf_counter()
            run_concept_round(people, Path(folder), engine, memo, experiment.seed)
            if people.second_looks:
                people.answer_second_looks()
                continue
            row = {"round_s": time.perf_counter() - started}
            yield _measures(experiment, people, Results(Path(folder), experiment.pool.catalogue), engine) | row
            if people.first_answers >= experiment.budget or not people.questions:
                return
            people.answer_questions()


def _measures(
    experiment: ConceptExperiment, people: _People, results: Results, engine: EngineSettings
) -> dict[str, Any]:
    tally, truth = results.tally(experiment.concept), experiment.truth
    found = int(truth[tally.tags == Tag.POSITIVE].sum())
    return {
        "concept": experiment.concept,
        "strategy": experiment.settings.strategy,
        "seed": experiment.seed,
        "answers": people.first_answers,
        "found": found / max(1, int(truth.sum())),
        "ap": _held_out_ap(experiment, tally, Indexer(engine, experiment.settings.longest_shot_s)),
        "positives": int(truth.sum()),
        "unfound": int(truth[tally.tags == Tag.UNASKED].sum()),
        "unfound_estimate": results.summary.concepts[0].unfound,
        "second_looks": len(people.answers) - people.first_answers,
        "errors_made": people.first_errors,
        "errors_left": int((truth[tally.order] != (tally.tags[tally.order] == Tag.POSITIVE)).sum()),
        "annotator_s": _ANSWER_S * len(people.answers),
    }


def _held_out_ap(experiment: ConceptExperiment, tally: Tally, indexer: Indexer) -> float | None:
    """None where no held-out picture has the concept."""
    if not experiment.held_out_truth.any():
        return None
    embeddings = np.concatenate([item.index.embeddings for item in experiment.held_out])
    colours = np.concatenate([item.index.colours for item in experiment.held_out])
    logits = Learned(experiment.concept, "", experiment.pool, tally, indexer).foreign_logits(embeddings, colours)
    return float(average_precision_score(experiment.held_out_truth, logits))
