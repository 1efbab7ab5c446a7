"""One round of the box-labelling loop: labels -> model -> scores -> queue and tracks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import count
from pathlib import Path

from fewframes.boxes import Boxes
from fewframes.digest import digest
from fewframes.errors import VideoError
from fewframes.loop.allowance import Allowance
from fewframes.loop.fencing import LeaseCheck, skip_lease_check
from fewframes.loop.learner import Learner
from fewframes.loop.platform import Outcome, Platform, Question
from fewframes.loop.queue import Queue
from fewframes.loop.scoring import plan_scoring, score_stretch
from fewframes.loop.survey import Survey
from fewframes.memo import Memo
from fewframes.progress import Progress, no_progress
from fewframes.selection.pool import Pick
from fewframes.settings import EngineSettings

_LEAST_SCORING_S, _LEAST_WRITING_S = 2.0, 0.5
_WRITING_SHARE = 0.25
_WORTH_SHOWING = 0.5
"""Below this confidence, checking and deleting the false boxes takes longer than drawing the true ones."""


class Round:
    """Does whatever is due, which may be nothing. Safe to repeat, and to kill at any point.

    Videos go by their index in the project.
    """

    def __init__(
        self,
        platform: Platform,
        folder: Path,
        engine: EngineSettings,
        seed: int = 0,
        progress: Progress = no_progress,
        memo: Memo | None = None,
        check_lease: LeaseCheck = skip_lease_check,
    ) -> None:
        self._platform, self._progress, self._asked_marker = platform, progress, folder / "asked"
        self._directory, self._seed, self._cache, self._check_lease = folder, seed, memo or Memo(), check_lease
        self._provisional_prefill_marker = folder / "provisional_prefill"
        self.read_project()
        self.learner = Learner(folder, self.project, engine, seed, platform.report, check_lease)

    def read_project(self) -> None:
        """Read the platform's answers and queue. The learner keeps the labels that the round began with."""
        self.project = self._platform.read()
        self.survey = Survey(self.project, self._directory, self._cache, self._check_lease)
        self.queue = Queue(self.project, self.survey, self._seed)

    def refill_queue(self) -> None:
        """Top up a low queue. It never calls the detector, so it may run in a thread while a detector trains."""
        self.survey.note_new_answers(self.learner.has_learned)
        if self.project.paused:
            self._close_queue()
        elif self._top_up_low_queue():
            self._check_lease()
            self._provisional_prefill_marker.touch()
            self._ask(use_detector=False)

    def run(
        self,
        before_scoring: Callable[[], None] = lambda: None,
        training_context: Callable[[bool], AbstractContextManager[object]] = nullcontext,
    ) -> bool:
        """Return whether work is left for another round. People get what helps them first, and the tracks last.

        `training_context` surrounds each training, with True, and each preparation for one, with False. It may call
        `read_project` and `refill_queue`.
        """
        self.survey.note_new_answers(self.learner.has_learned)
        if self.project.paused:
            self._close_queue()
            return not all([self.review(), self._publish()])
        if self.project.settings.target_quality is not None:
            self.review()
        if self._top_up_low_queue() or self._provisional_prefill_marker.exists():
            self._ask()
        is_preparing = False
        if self.learner.is_due(nothing_to_ask=not self.queue):
            with training_context(True):
                self.train()
            self._ask()
        elif self.learner.has_untrained_answers:
            with training_context(False):
                is_preparing = self.learner.prepare()

        def is_training_next() -> bool:
            return is_preparing and self._platform.has_answers(self.learner.answers_missing)

        if is_training_next():
            return True
        before_scoring()
        # A model that has more labels to take in would be outdated at once.
        is_scored = not self.learner.has_backlog and self.score()
        is_reviewed = self.review()
        if is_training_next():
            return True
        self._fill_queue()
        return is_training_next() or not all([is_scored, is_reviewed, self._publish()]) or self.learner.has_backlog

    def train(self) -> None:
        self._progress("Training", 0, 1)
        self.learner.train()
        self._progress("Training", 1, 1)

    def score(self) -> bool:
        """Bring the detections up to date, as far as time allows. Return whether other workers have all the rest."""
        allowance, store = self._allowance(_LEAST_SCORING_S, 1), self.survey.detections
        footage, failed = {item.video.fingerprint: item for item in self.project.footage}, set[str]()

        def go_on() -> bool:
            self._progress("Scoring frames", min(next(done), plan.total), plan.total)
            return allowance.go_on()

        while not allowance.is_used_up:
            version, has_worked = self.learner.version, False
            plan = plan_scoring(self.project, store, version, failed)
            # The two kinds take turns, so that a large project has tracks to show early.
            is_coarse_turn = plan.coarse and plan.fine and self.survey.next_turn() % 2
            stretches, done = (
                plan.coarse + plan.fine if is_coarse_turn else plan.fine + plan.coarse,
                count(plan.done + 1),
            )
            # Loading can find the model damaged, which changes the version.
            if stretches and self.learner.detector and self.learner.version != version:
                continue
            store.set_current_version(version, self._check_lease)
            self._check_lease()
            with closing(self._platform.share(stretches, self.learner.model)) as ours:
                for stretch in ours:
                    self._check_lease()
                    has_worked, item = True, footage[stretch.part.fingerprint]
                    try:
                        score_stretch(stretch, item.video, self.learner.detector, version, store, go_on)
                    except VideoError as error:
                        self._platform.report(error, item)
                        failed.add(stretch.part.fingerprint)
                    if allowance.is_used_up:
                        break
            if not has_worked:
                return True
        return False

    def review(self) -> bool:
        """Work out the tracks and the standing of the videos that changed. Return whether it got through them all."""
        allowance, queued = self._allowance(_LEAST_WRITING_S, _WRITING_SHARE), {pick.video for pick in self.queue.picks}
        try:
            for index in self.survey.unreviewed():
                dossier = self.survey.dossiers[index]
                if not allowance.go_on():
                    return False
                for number, part in enumerate(dossier.outdated_parts()):
                    if number and not allowance.go_on():
                        return False
                    self._check_lease()
                    dossier.refresh(part)
                self.survey.review(index)
                if index not in queued:
                    dossier.release()
            return True
        finally:
            self.survey.save()

    @property
    def _batch_size(self) -> int:
        return self.project.settings.batch_size * self.project.annotators

    def _top_up_low_queue(self) -> bool:
        """Return whether the queue now has frames that the platform lacks."""
        is_low = len(self.queue) < self._batch_size / 2
        return bool(is_low and self.queue.top_up(self._batch_size)) or self.queue.has_new_wishes

    def _close_queue(self) -> None:
        self._asked_marker.unlink(missing_ok=True)
        self._platform.ask([])

    def _fill_queue(self) -> None:
        batch = self._batch_size
        videos = sorted({pick.video for pick in self.queue.picks})
        choices = (self.project.settings, self.queue.picks, [self.survey.stamp(index) for index in videos])
        stamp = digest(self.learner.version, choices)
        size = batch * 2 if any(footage.labels for footage in self.project.footage) else batch
        is_new = not self._asked_marker.exists() or self._asked_marker.read_text() != stamp
        if self.queue.top_up(size) or is_new:
            self._ask()
            self._asked_marker.write_text(stamp)

    def _ask(self, use_detector: bool = True) -> None:
        picks, frames, questions = self.queue.ranked(), defaultdict(list), {}
        for pick in sorted(picks):
            frames[pick.video].append(pick.frame)
        for index, wanted in frames.items():
            footage = self.project.footage[index]
            try:
                for frame, boxes in self._prefill(index, wanted, use_detector).items():
                    questions[Pick(index, frame)] = Question(footage, frame, boxes[boxes.confidence >= _WORTH_SHOWING])
            except VideoError as error:
                self._platform.report(error, footage)
        self._platform.ask([questions[pick] for pick in picks if pick in questions])
        if use_detector:
            self._provisional_prefill_marker.unlink(missing_ok=True)
        self._last_prefills.clear()
        self._last_prefills.update({q.footage.video.frame_key(q.frame): q.prefill for q in questions.values()})

    @property
    def _last_prefills(self) -> dict[str, Boxes]:
        """What this worker last put into the queue, by frame key."""
        return self._cache.get("prefills", list(self.project.classes), dict)

    def _prefill(self, index: int, frames: Sequence[int], use_detector: bool) -> dict[int, Boxes]:
        """The tracks need fewer corrections, but are up to date only once their whole part has been scored."""
        dossier = self.survey.dossiers[index]
        raw = [frame for frame in frames if not dossier.is_current(dossier.part_of(frame), self.learner.version)]
        if not use_detector:
            previous = {frame: self._last_prefills.get(dossier.footage.video.frame_key(frame)) for frame in raw}
            return {frame: previous.get(frame) or dossier.analysis().boxes_on(frame) for frame in frames}
        found = dict(zip(raw, self.learner.detector.detect(dossier.footage.video, raw), strict=True)) if raw else {}
        return {f: found[f].distinct(_WORTH_SHOWING) if f in found else dossier.analysis().boxes_on(f) for f in frames}

    def _publish(self) -> bool:
        allowance, changed = self._allowance(_LEAST_WRITING_S, _WRITING_SHARE), self.survey.unpublished()
        try:
            for done, index in enumerate(changed):
                if not allowance.go_on():
                    return False
                self._progress("Writing tracks", done, len(changed))
                standing, dossier = self.survey.standing(index), self.survey.dossiers[index]
                wanted = self.project.settings.second_looks and self.project.is_a_team and standing.f1 is not None
                second_looks = self.survey.review_of(index).second_looks() if wanted else []
                outcome = Outcome(dossier.analysis(), standing, second_looks, self.survey.stamp(index))
                if not self._platform.publish(outcome, allowance.go_on):
                    return False
                self.survey.note_published(index)
                dossier.release()
                self._progress("Writing tracks", done + 1, len(changed))
            return True
        finally:
            self.survey.save()

    def _allowance(self, least_s: float, share: float) -> Allowance:
        most_s = self.project.work_s * share
        return Allowance(least_s, most_s, lambda: self._platform.is_waiting(self.learner.answers_missing))
