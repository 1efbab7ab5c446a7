"""One round of the concept loop: answers -> classifiers -> queue, reports and predictions."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fewframes.concepts.index import Indexer
from fewframes.concepts.presence import presence
from fewframes.concepts.reports import ConceptReport, Summary
from fewframes.concepts.results import Results
from fewframes.concepts.tally import Tally
from fewframes.concepts.teams import team_reports
from fewframes.files import read_record, write_record
from fewframes.loop.concepts.platform import ConceptPlatform, ConceptProject, Question
from fewframes.loop.concepts.queue import questions_about
from fewframes.loop.concepts.runs import Plan, plan_runs, tasks_for
from fewframes.loop.concepts.trainer import Trainer
from fewframes.loop.fencing import LeaseCheck, skip_lease_check
from fewframes.memo import Memo
from fewframes.progress import Progress, no_progress
from fewframes.settings import EngineSettings

_TRAINING_S = 0.5
"""Then the queue is served, and the other concepts with new answers come after."""
_WHILE_INDEXING_S = 120
"""Each new video makes every score stale, so until the last one they are all brought up to date only this often."""
_MOST_DOUBTED = 0.07
"""Of a concept's labels. Third opinions come on top."""


def run_concept_round(
    platform: ConceptPlatform,
    folder: Path,
    engine: EngineSettings,
    memo: Memo,
    seed: int = 0,
    progress: Progress = no_progress,
    check_lease: LeaseCheck = skip_lease_check,
    queue_only: bool = False,
) -> bool:
    """Does whatever is due, and returns whether work is left. Safe to repeat, and to kill at any point.

    With `queue_only`, it stops once the queue is filled, and leaves the rest to another round.
    """
    project = platform.read()
    if project is None:
        return False
    return _Round(platform, project, folder, engine, memo, seed, progress, check_lease).run(queue_only)


class _Round:
    def __init__(
        self,
        platform: ConceptPlatform,
        project: ConceptProject,
        folder: Path,
        engine: EngineSettings,
        memo: Memo,
        seed: int,
        progress: Progress,
        check_lease: LeaseCheck,
    ) -> None:
        self._check_lease = check_lease
        self._platform, self._project, self._memo, self._seed, self._progress = platform, project, memo, seed, progress
        self._results = Results(folder, project.collection.catalogue)
        self._tallies = {
            concept: memo.get(("tally", concept), (project.collection, work.answers), partial(self._tally, concept))
            for concept, work in project.concepts.items()
        }
        # What is known of the files holds only while the summary is the one that this worker wrote.
        self._on_disk = memo.get("on disk", None, Memo)
        files = [self._results.catalogue_path, *(self._results.path("answers", concept) for concept in self._tallies)]
        if self._on_disk.get("as of", None, float) != self._results.summary.as_of or not all(map(Path.exists, files)):
            self._on_disk.clear()
        check_lease()
        self._on_disk.get("catalogue", project.collection, self._results.save_catalogue)
        for concept, tally in self._tallies.items():
            self._on_disk.get(("tally", concept), tally, partial(self._results.save_tally, concept, tally))
        self._indexer = Indexer(engine, project.settings.longest_shot_s)
        self._trainer = Trainer(project, self._tallies, self._results, self._indexer, self._on_disk, check_lease)

    def run(self, queue_only: bool) -> bool:
        if self._project.paused:
            self._platform.ask([], [])
            self._save_summary()
            return False
        deadline = time.monotonic() + _TRAINING_S
        for concept in filter(self._trainer.news, self._trainer.due()):
            if time.monotonic() < deadline:
                self._train(concept)
        self._platform.ask(self._questions(), list(self._second_looks()))
        self._save_summary()
        if queue_only:
            return True
        turns: set[float] = self._memo.get("turns", None, set)
        if self._project.to_index:
            if (turn := time.time() // _WHILE_INDEXING_S) in turns:
                return False
            turns.add(turn)
        if self._trainer.due():
            while (due := self._trainer.due()) and not self._platform.is_waiting():
                self._train(due[0])
            if not due:  # The queue and the second looks were chosen by the replaced classifiers.
                self._platform.ask(self._questions(), list(self._second_looks()))
            self._save_summary()
            if due:
                return True
        tallies = self._tallies.items()
        return not self._platform.publish({c: presence(t.tags, self._trainer.scores(c).logits) for c, t in tallies})

    def _train(self, concept: str) -> None:
        self._progress("Training", len(self._tallies) - len(self._trainer.due()), len(self._tallies))
        self._trainer.train(concept)

    def _tally(self, concept: str) -> Tally:
        return Tally(self._project.concepts[concept].answers, len(self._project.collection))

    def _questions(self) -> list[Question]:
        project, size, path = self._project, self._project.settings.shots_per_task, self._results.folder / "runs.json"
        counts = {name: len(self._tallies[name]) for name, work in project.concepts.items() if not work.is_finished}
        earlier, length = read_record(path, Plan).runs, project.settings.run_length
        runs = plan_runs(earlier, counts, len(project.collection), length, size, project.queue_length)
        self._check_lease()
        write_record(path, Plan(runs=runs))
        turns = []
        for run in runs:
            turns += [run.concept] * tasks_for(run.stop - counts[run.concept], size)
            counts[run.concept] = run.stop
        turns = turns[: project.queue_length]
        ready = {
            c: questions_about(c, turns.count(c), project, self._tallies[c], self._trainer.scores(c).logits, self._seed)
            for c in dict.fromkeys(turns)
        }
        return [ready[concept].pop(0) for concept in turns if ready[concept]]

    def _second_looks(self) -> Iterator[Question]:
        """Someone who works alone would only be left with tasks that nobody can answer."""
        if not (self._project.settings.second_looks and self._project.is_a_team):
            return
        for concept, tally in self._tallies.items():
            doubted, scores = self._project.concepts[concept].doubted, self._trainer.at_hand(concept)
            suspects = [] if scores is None else scores.suspects.tolist()
            new = [unit for unit in suspects if unit in tally.unconfirmed and unit not in doubted]
            room = int(_MOST_DOUBTED * len(tally.labelled) + 0.5) - len(doubted - tally.skipped)
            after_skips = [unit for unit in suspects if unit in tally.skipped and tally.votes_on(unit) == 1]
            units = [*tally.unsettled, *sorted(doubted & tally.unconfirmed), *after_skips, *new[: max(room, 0)]]
            yield from (Question(concept, (unit,)) for unit in dict.fromkeys(units))

    def _save_summary(self) -> None:
        project = self._project
        concepts = [
            self._memo.get(
                ("report", concept),
                (self._tallies[concept], self._trainer.at_hand(concept), work.description),
                partial(self._report, concept),
            )
            for concept, work in project.concepts.items()
        ]
        summary = Summary(
            as_of=project.as_of,
            index_version=self._indexer.version,
            units=len(project.collection),
            to_index=project.to_index,
            concepts=concepts,
            people=dict(project.people),
        )
        summary.teams = team_reports(project.teams, project.team_share, summary)
        self._check_lease()
        self._results.save_summary(summary)
        self._on_disk.forget("as of")
        self._on_disk.get("as of", None, lambda: summary.as_of)

    def _report(self, concept: str) -> ConceptReport:
        tally, scores = self._tallies[concept], self._trainer.at_hand(concept)
        report = ConceptReport.of(concept, self._project.concepts[concept].description, tally)
        if scores is not None:
            report.sources, report.accuracy = scores.sources, list(map(tuple, scores.accuracy.tolist()))
            report.unfound = None if np.isnan(scores.unfound) else scores.unfound
        return report
