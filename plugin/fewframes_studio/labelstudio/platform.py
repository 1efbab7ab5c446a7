"""A connected Label Studio project as the box loop's Platform, for the length of one round."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fewframes.boxes import Mask
from fewframes.errors import FewframesError
from fewframes.loop.learner import Model
from fewframes.loop.platform import Footage, Outcome, Project, Question, Stretch
from fewframes.loop.round import Round
from fewframes.progress import Progress
from fewframes.repeating import repeating
from fewframes.store.chores import Kind
from fewframes.store.reports import Reports
from fewframes_studio.labelstudio import companion, connection
from fewframes_studio.labelstudio.box_report import BoxReporter
from fewframes_studio.labelstudio.config import frames_config, parse_video_config
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings
from fewframes_studio.labelstudio.frame_tasks import FrameTasks
from fewframes_studio.labelstudio.frames_project import open_frames_project, sync_frames_project
from fewframes_studio.labelstudio.handing_out import Handout
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.orders import VideoOrder
from fewframes_studio.labelstudio.prediction_history import PredictionHistory
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.recovery import restore_frames
from fewframes_studio.labelstudio.relabelling import FramesConfig, apply_renames
from fewframes_studio.labelstudio.replacements import look_for_replacements
from fewframes_studio.labelstudio.round_options import RoundOptions
from fewframes_studio.labelstudio.safekeeping import Safekeeping
from fewframes_studio.labelstudio.second_looks import ask_again
from fewframes_studio.labelstudio.video_tasks import VideoTasks
from fewframes_studio.reports.state import DeferredWork

_WORK_S = 20
_FEW_CORES = 4
_PREPARED_AHEAD = 3
"""Scoring makes way so many answers before a training, to have the earlier ones prepared by then."""
_OPENING_WAIT_S = 8
"""For more videos to arrive, so that the first frames are not all from one."""
_REFILL_INTERVAL_S = 0.5


class BoxPlatform:
    """Building it reconciles the project with Label Studio: ordering, the companion and the tasks."""

    def __init__(self, link: Link, settings: BoxProjectSettings, folder: Path) -> None:
        self._link, self._settings, self._folder = link, settings, folder
        self._answer_count_at_read, self._was_read_again = 0, False
        self._reconcile_project()

    def _reconcile_project(self) -> None:
        link, settings, folder = self._link, self._settings, self._folder
        self._reconciled_at = time.monotonic()
        self._config, self._handout = parse_video_config(link.source["label_config"]), Handout(link)
        tasks = link.task_list(link.source)
        configured_labels = self._config.labels  # The frames config must not record renames that can be withdrawn.
        self._config = replace(self._config, labels=apply_renames(configured_labels, settings.renamed_labels))
        history = PredictionHistory(folder)
        self._videos = VideoTasks(tasks, link.files(), history, self._config, settings, link.report, link.memo)
        self._hand_out_chores()
        addresses = {item.task.id: item.address for items in self._videos.by_video.values() for item in items}
        look_for_replacements(link, addresses, addresses.__getitem__)
        connection.ensure_ordering(link.client, link.source, bool(self._videos.count))
        self._reports = Reports(link.database, link.source["id"])
        self._kept_config = self._reports.read(FramesConfig)
        # Without frame tasks no companion is made, but the answers in an existing one still count.
        label_config = self._kept_config.xml or frames_config(configured_labels)
        is_fetching = bool(self._videos.to_fetch.keys() - self._handout.given_up)
        self._companion = open_frames_project(
            link, self._config, self._videos, label_config if settings.frame_tasks else None, is_fetching
        )
        self._frames = self._read_frames(self._companion) if self._companion else None
        self._inputs = {key: self._videos.read_inputs(key, self._frames) for key in self._videos.by_video}
        self._is_a_team = bool(self._frames and self._frames.is_a_team)
        for fingerprint in self._inputs:
            self._ask_again(fingerprint, ())
        self._queue_length = 0
        self._wishes = self._reports.wishes()
        self._reporter = BoxReporter(link, settings, folder, self._videos, self._frames)

    def run_round(self, progress: Progress, options: RoundOptions) -> float | None:
        """Return in how many seconds another is due, if work is left."""
        wait_s = self._handout.step.started_at + _OPENING_WAIT_S - time.time()
        if self._videos.to_fetch and wait_s > 0 and not (self._frames and self._frames.tasks):
            return wait_s
        link = self._link
        round_ = Round(self, self._folder, link.server, progress=progress, memo=link.memo, check_lease=link.lease.renew)
        if options.queue_only:
            round_.refill_queue()
            has_more = True
        else:
            has_more = round_.run(
                before_scoring=lambda: self._reporter.write_if_behind(round_),
                training_context=partial(self._keep_queues_filled, round_, options),
            )
        self._reporter.write(round_)
        if self._frames:
            self._safe.note_missed_webhooks()
        if has_more or self._was_read_again or self._videos.has_dropped_a_copy:
            return 0
        return self._schedule_deferred_work(round_)

    def read(self) -> Project:
        footage = [self._footage(fingerprint) for fingerprint in self._videos.by_video]
        self._queue_length = sum(len(item.queued) for item in footage)
        to_index = self._videos.to_fetch.keys() | self._videos.to_scan.keys()
        return Project(
            classes=self._config.classes,
            settings=self._settings,
            footage=footage,
            annotators=self._frames.annotators if self._frames else 1,
            retrain=self._link.lease.project.retrains > 0,
            complete=self._videos.to_fetch.keys() <= self._handout.given_up,
            paused=self._settings.paused,
            is_a_team=self._is_a_team,
            work_s=_WORK_S,
            is_crowded=bool(to_index - self._handout.given_up) and (os.cpu_count() or 1) <= _FEW_CORES,
            idle_training_s=self._link.server.idle_training_s,
        )

    def ask(self, questions: Sequence[Question]) -> None:
        self._link.lease.renew()
        self._queue_length, on_timeline = len(questions), defaultdict(list)
        if self._frames and self._companion:
            self._frames.ask(questions if self._settings.frame_tasks else [])
            if self._settings.paused:
                self._frames.close_second_looks()
            connection.ensure_ordering(self._link.client, self._companion, bool(self._frames.tasks))
        for question in () if self._settings.frame_tasks else questions:
            on_timeline[question.footage.video.fingerprint].append(question.frame)
        for fingerprint in self._videos.by_video:
            self._videos.mark(fingerprint, on_timeline[fingerprint])

    def share(self, stretches: Sequence[Stretch], model: Model) -> Generator[Stretch]:
        return self._handout.share(stretches, model)

    def publish(self, outcome: Outcome, go_on: Callable[[], bool]) -> bool:
        self._link.lease.renew()
        self._ask_again(outcome.analysis.footage.video.fingerprint, outcome.second_looks)
        if is_written := self._videos.publish(outcome, go_on):
            self._reporter.write_timeline(outcome)
        return is_written

    def has_answers(self, count: int) -> bool:
        hints = self._link.schedule.get(self._link.source["id"])
        return hints is not None and hints.answers >= max(1, count)

    def is_waiting(self, answers_for_training: int) -> bool:
        hints = self._link.schedule.get(self._link.source["id"])
        if hints is None or hints.urgent or self._link.schedule.others_wait():
            return True
        return self.has_answers(min(answers_for_training - _PREPARED_AHEAD, self._count_answers_until_low()))

    def report(self, error: FewframesError, footage: Footage | None = None) -> None:
        if footage is None:
            self._link.report("model", str(error))
        elif footage.video.fingerprint in self._videos.by_video:  # It may have been deleted during the training.
            self._videos.report_damage(footage.video.fingerprint, error)

    def _count_answers_until_low(self) -> int:
        """Return after how many answers, counted from the start of the round, the queue has under half a batch."""
        batch_size = self._settings.batch_size * (self._frames.annotators if self._frames else 1)
        return self._answer_count_at_read + max(1, self._queue_length - math.ceil(batch_size / 2) + 1)

    @contextmanager
    def _keep_queues_filled(self, round_: Round, options: RoundOptions, is_training: bool) -> Iterator[None]:
        """Refill every project's queue from a thread until the block ends, and the others' before a training too."""
        errors: list[Exception] = []

        def refill_queues() -> None:
            try:
                if not errors:
                    self._refill_own_queue(round_)
            except Exception as error:
                errors.append(error)
            options.refill_other_queues(True)

        if is_training:
            options.refill_other_queues(False)
        with repeating(refill_queues, _REFILL_INTERVAL_S):
            yield
        if errors:  # Only now, so that the trained model is kept.
            raise errors[0]

    def _refill_own_queue(self, round_: Round) -> None:
        hints = self._link.schedule.get(self._link.source["id"])
        is_poll_due = time.monotonic() >= self._reconciled_at + self._link.server.poll_s
        if hints is None or not (is_poll_due or hints.answers >= self._count_answers_until_low()):
            return
        self._reporter.write(round_)  # Reading again discards why the queued frames were picked.
        self._answer_count_at_read, self._was_read_again = hints.answers, True
        self._reconcile_project()
        round_.read_project()
        round_.refill_queue()

    def _schedule_deferred_work(self, round_: Round) -> float | None:
        """Record what is left for later, and return in how many seconds it is due, if that is before the poll."""
        deferred = DeferredWork(
            training_at=None if self._settings.paused else round_.learner.get_idle_deadline(),
            publish_at=min(round_.survey.get_publish_times().values(), default=None),
        )
        if deferred != self._reports.read(DeferredWork):
            self._reports.write(deferred)
        delay_s = min(deferred.training_at or math.inf, deferred.publish_at or math.inf) - time.time()
        return max(0, delay_s) if delay_s < self._link.server.poll_s else None

    def _hand_out_chores(self) -> None:
        videos = self._videos
        orders: dict[Kind, Iterable[VideoOrder]] = {
            "fetch": (VideoOrder(media=dict([one]), scan=False) for one in (videos.to_fetch | videos.to_retry).items()),
            "index": (VideoOrder(media=dict([one]), scan=True) for one in videos.to_scan.items()),
        }
        if self._settings.paused:
            orders["score"] = ()
        self._handout.index(orders, len(videos.to_fetch | videos.to_retry | videos.to_scan), videos.count)

    def _ask_again(self, fingerprint: str, suspects: Sequence[int]) -> None:
        """Someone who works alone would only be left with tasks that nobody can answer."""
        wanted = self._settings.frame_tasks and self._settings.second_looks and not self._settings.paused
        if self._frames and wanted and self._is_a_team:
            ask_again(self._frames, fingerprint, self._inputs[fingerprint].consensus_by_frame, suspects)

    def _read_frames(self, project: Json) -> FrameTasks:
        link, labels = self._link, apply_renames(self._config.labels, self._settings.renamed_labels, project)
        self._safe = safe = Safekeeping(link, companion.FRAMES, project)
        frames = FrameTasks(link.client, link.task_list(project), self._videos, labels, link.report, link.memo)
        restore_frames(safe.journal, safe.companion, frames)
        safe.record(frames.tasks)
        sync_frames_project(link, self._config, project, frames)
        if self._kept_config.xml != project["label_config"]:
            self._reports.write(FramesConfig(xml=project["label_config"]))
        connection.ensure_ordering(link.client, project, bool(frames.tasks))
        return frames

    def _askable(self, fingerprint: str) -> Mask:
        items = self._videos.by_video[fingerprint]
        if not (self._frames and self._settings.frame_tasks):
            open_to_marks = self._videos.unanswered(fingerprint) if self._config.marks else []
            return open_to_marks[0].slots.reachable if open_to_marks else np.zeros(len(items[0].indexed.video), bool)
        return items[0].slots.reachable

    def _footage(self, fingerprint: str) -> Footage:
        frames, inputs, askable = self._frames, self._inputs[fingerprint], partial(self._askable, fingerprint)
        labels = inputs.labels
        if frames and self._settings.frame_tasks:
            asked, waiting = frames.asked(fingerprint), frames.waiting(fingerprint, self._settings.batch_size)
        else:
            asked = waiting = self._videos.marked_frames(fingerprint)
        queued = frozenset(waiting - labels.keys())
        passed = frozenset(asked - queued - labels.keys())
        confirmed = frozenset(frame for frame, verdict in inputs.consensus_by_frame.items() if verdict.voters > 1)
        wishes = self._wishes[fingerprint]
        wished = frozenset(frame for frame in wishes - labels.keys() - passed if askable()[frame])
        self._reports.drop_wishes(fingerprint, wishes - wished)
        published = self._videos.published(fingerprint)
        published = published if self._reporter.has_timeline(fingerprint, published) else None
        indexed = self._videos.by_video[fingerprint][0].indexed
        return Footage(indexed, askable, labels, queued, passed, confirmed, published, wished, inputs.corrections)
