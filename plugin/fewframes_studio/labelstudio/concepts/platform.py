"""A connected Label Studio project as the concept loop's platform, for the length of one round."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from fewframes.boxes import Floats
from fewframes.concepts.borrowing import Lender
from fewframes.concepts.collection import Collection
from fewframes.concepts.index import Indexer
from fewframes.concepts.results import Results
from fewframes.concepts.tally import Answer
from fewframes.loop.concepts.platform import ConceptProject, ConceptWork, Question
from fewframes.loop.concepts.round import run_concept_round
from fewframes.progress import Progress
from fewframes.settings import ConceptSettings
from fewframes_studio.labelstudio import companion, connection
from fewframes_studio.labelstudio.adoption import ProjectContent, open_companion, replace_imported_media
from fewframes_studio.labelstudio.concepts.ballots import SECOND_LOOK, Ballot
from fewframes_studio.labelstudio.concepts.concept_tasks import ConceptTasks
from fewframes_studio.labelstudio.concepts.config import parse_concept_config
from fewframes_studio.labelstudio.concepts.layout import LABEL_CONFIG
from fewframes_studio.labelstudio.concepts.restoring import restore
from fewframes_studio.labelstudio.concepts.sources import Sources
from fewframes_studio.labelstudio.concepts.video_tags import VideoTags
from fewframes_studio.labelstudio.extra_params import ConceptProjectSettings
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.protocol import ACTIVE_FOR_S, Json
from fewframes_studio.labelstudio.renames import report_removed_labels
from fewframes_studio.labelstudio.safekeeping import Safekeeping
from fewframes_studio.reports.wording import counted

_SINGLES_AHEAD, _GRIDS_AHEAD = 15, 3
"""For each person at work."""
_BLANKS_REST_FOR = 10
"""A cell that was left blank is asked again after so many more tasks on its concept."""
_LONGEST_SLICE_S = 20


class ConceptPlatform:
    """Building it reconciles the video project with Label Studio, and reading it the companion."""

    def __init__(self, link: Link, settings: ConceptProjectSettings, progress: Progress) -> None:
        self._link, self._settings, self._progress, self._started = link, settings, progress, time.time()
        self._config = parse_concept_config(link.source["label_config"], settings.concepts)
        source_list, indexer = link.task_list(link.source), Indexer(link.server, settings.longest_shot_s)
        self._sources = Sources(link, self._config, indexer, source_list.read())
        self._source_list = source_list
        self._tags = VideoTags(source_list, self._sources, self._config, link.report)
        self._is_all_asked = True
        self._companion: Json = self._open_companion() or {}

    def run_round(self, folder: Path, queue_only: bool) -> float | None:
        """Return in how many seconds another is due, if work is left."""
        self._sources.hand_out_chores(self._settings.longest_shot_s, self._settings.paused)
        has_more = run_concept_round(
            self,
            folder,
            self._link.server,
            self._link.memo,
            progress=self._progress,
            check_lease=self._link.lease.renew,
            queue_only=queue_only,
        )
        summary = Results(folder).summary
        counts = {"shot": summary.units, "concept": len(self._config.concepts), "label": summary.answered}
        headline = " · ".join(counted(count, noun) for noun, count in counts.items())
        self._link.schedule.update(self._link.source["id"], headline=headline)
        if self._companion and self._sources.collection is not None:
            self._safe.note_missed_webhooks()
        return 0 if has_more or not self._is_all_asked else None

    def read(self) -> ConceptProject | None:
        collection, settings = self._sources.collection, self._settings
        if not self._companion:
            return None
        if collection is None:
            if settings.paused or not self._sources.is_fetching:
                self._close_open_tasks()
            return None
        self._catalogue, self._tasks = collection.catalogue, self._read_tasks(collection)
        examples = defaultdict(list)
        for task in (task for task in self._sources.tasks.values() if task.annotations):
            find = partial(self._tags.examples, task, collection.catalogue)
            for concept, answer in self._link.memo.get(("examples", task.id), (task, collection, self._config), find):
                examples[concept].append(answer)
        finished = {name.casefold() for name in settings.finished}
        if unknown := finished - {name.casefold() for name in self._config.concepts}:
            self._link.report("extra params", f"finished: there is no concept {', '.join(sorted(unknown))}")
        self._work = {
            name: _work(description, examples[name], self._tasks.by_concept[name], name.casefold() in finished)
            for name, description in self._config.concepts.items()
        }
        latest: dict[int, float] = defaultdict(float)
        for answer in (answer for work in self._work.values() for answer in work.answers if not answer.is_overrule):
            latest[answer.author] = max(latest[answer.author], answer.at)
        annotators = sum(at > time.time() - ACTIVE_FOR_S for at in latest.values())
        return ConceptProject(
            collection=collection,
            settings=settings,
            concepts=self._work,
            queue_length=max(1, annotators) * (_GRIDS_AHEAD if settings.view == "grid" else _SINGLES_AHEAD),
            waiting=list(self._tasks.waiting()),
            annotators=annotators,
            is_a_team=len(latest) > 1,
            paused=settings.paused,
            people=self._link.memo.get("people", (set(latest), settings.teams, time.time() // 60), self._people),
            teams=settings.teams,
            team_share=settings.team_share,
            lender=self._lender(),
            to_index=self._sources.to_index,
            as_of=self._started,
        )

    def ask(self, questions: Sequence[Question], second_looks: Sequence[Question]) -> None:
        self._link.lease.renew()
        answered = {
            name: {answer.unit for answer in work.answers} for name, work in self._work.items() if not work.is_finished
        }
        self._is_all_asked = self._tasks.ask(questions, second_looks, answered)
        connection.ensure_ordering(self._link.client, self._companion, bool(questions or self._tasks.tasks))

    def publish(self, presence: Mapping[str, Floats]) -> bool:
        self._link.lease.renew()
        is_done = self._tags.publish(presence, self._catalogue, self.is_waiting)
        connection.ensure_ordering(self._link.client, self._link.source, self._source_list.has_predictions)
        return is_done

    def is_waiting(self) -> bool:
        return self._link.is_hinted() or time.time() > self._started + _LONGEST_SLICE_S

    def _open_companion(self) -> Json | None:
        names = {name.casefold() for name in self._config.concepts}
        content = ProjectContent(
            fingerprints=set(self._sources.fingerprints.values()),
            is_fetching=self._sources.is_fetching,
            shares_labels=lambda _, data: str(data.get("concept")).casefold() in names,
        )
        return open_companion(self._link, companion.CONCEPTS, LABEL_CONFIG, content)

    def _close_open_tasks(self) -> None:
        """Close the queue of a project that has no usable video left."""
        task_list = self._link.task_list(self._companion)
        for task in task_list.read():
            if "shots" in task.data:
                task_list.change(task, task.overlap, is_labeled=True)

    def _read_tasks(self, collection: Collection) -> ConceptTasks:
        link, project, catalogue = self._link, self._companion, collection.catalogue
        size = self._settings.shots_per_task
        self._safe = safe = Safekeeping(link, companion.CONCEPTS, project)
        tasks = ConceptTasks(link, link.task_list(project), self._sources, catalogue, self._config.concepts, size)
        restore(link.client, safe.journal, safe.companion, tasks, catalogue)
        safe.journal.record(dict.fromkeys(safe.journal.lost(safe.companion)))
        safe.record(tasks.tasks)
        if replace_imported_media(link, project, tasks.tasks, tasks.replace_media):
            tasks.task_list.read_with_predictions()  # An export has only the ids of predictions.
            tasks.read()
        report_removed_labels(link, tasks.list_removed_concepts(), self._config.concepts)
        return tasks

    def _people(self) -> dict[int, str]:
        return {user["id"]: user["email"] for user in self._link.client.get("/api/users")}

    def _lender(self) -> Lender | None:
        if self._settings.start_from in (None, self._link.source["id"]):
            return None
        row = self._link.schedule.get(self._settings.start_from or 0)
        results = Results(self._link.server.project_folder(row.identity)) if row and row.identity else None
        if row is None or results is None or not results.summary.concepts:
            self._link.report("start_from", f"project {self._settings.start_from} is not a connected concept project")
            return None
        longest_shot_s = row.last_good_settings.get("longest_shot_s", ConceptSettings().longest_shot_s)
        return Lender(results, Indexer(self._link.server, longest_shot_s))


def _work(description: str, examples: Sequence[Answer], ballots: Sequence[Ballot], is_finished: bool) -> ConceptWork:
    doubted = [b for b in ballots if b.task.overlap > 1 or b.task.data.get("reason") == SECOND_LOOK]
    submitted = [ballot for ballot in ballots if ballot.task.annotations]
    return ConceptWork(
        description=description,
        answers=[*examples, *(answer for ballot in submitted for answer in ballot.answers)],
        doubted={unit for ballot in doubted if ballot.is_single for unit in ballot.units if unit is not None},
        left_blank={unit for ballot in submitted[-_BLANKS_REST_FOR:] for unit in ballot.left_blank},
        is_finished=is_finished,
    )
