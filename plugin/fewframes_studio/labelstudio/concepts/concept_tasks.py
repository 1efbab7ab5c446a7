"""The tasks of the concepts project: the answers in them, and the queue."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count

from fewframes.concepts.catalogue import Catalogue
from fewframes.loop.concepts.platform import Question
from fewframes_studio.labelstudio.concepts.ballots import OVERRULE, SECOND_LOOK, Ballot, read_ballot, task_place
from fewframes_studio.labelstudio.concepts.layout import task_display
from fewframes_studio.labelstudio.concepts.ordering import scores_in_order
from fewframes_studio.labelstudio.concepts.shot_media import show_units
from fewframes_studio.labelstudio.concepts.sources import Sources
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.protocol import LAST_IN_LINE, MODEL_VERSION, Json
from fewframes_studio.labelstudio.renames import resolve_renames
from fewframes_studio.labelstudio.tasks import Task, TaskList

_SECOND_LOOK_SCORE = 1e-6
"""Times the concept's number, which keeps the second looks at one concept together, before all other tasks."""
_SECOND_LOOKS_A_ROUND = 5
"""A backlog of them must not hold up the queue."""


class ConceptTasks:
    """concepts: descriptions by name. by_concept: the tasks about each, oldest first."""

    def __init__(
        self,
        link: Link,
        tasks: TaskList,
        sources: Sources,
        catalogue: Catalogue,
        concepts: Mapping[str, str],
        size: int,
    ) -> None:
        self._link, self.task_list, self._sources, self._catalogue = link, tasks, sources, catalogue
        self._concepts, self._size = concepts, size
        self.read()

    def read(self) -> None:
        self.tasks = self.task_list.read()
        parsed: dict[int, Ballot] = self._link.memo.get("ballots", self._catalogue, dict)
        names = {name.casefold(): name for name in self._concepts}
        renames = {old.casefold(): new.casefold() for old, new in self._link.settings.renamed_labels.items()}
        self._renames = resolve_renames(renames, names)
        self.by_concept: dict[str, list[Ballot]] = defaultdict(list)
        self._open: list[Ballot] = []
        for task in self.tasks:
            if task.id not in parsed or parsed[task.id].task is not task:
                parsed[task.id] = read_ballot(task, self._catalogue)
            ballot = parsed[task.id]
            self.by_concept[names.get(self._renames.get(ballot.concept, ballot.concept), "")].append(ballot)
            if ballot.units and not (task.is_labeled and task.annotations):
                self._open.append(ballot)
            for subject, cause in ballot.problems.items():
                self._link.report(subject, cause)
        self._names = names
        self._open.sort(key=lambda ballot: _score_of(ballot.task) or 0)

    def list_removed_concepts(self) -> list[str]:
        """Return the concepts that have answers, are no longer in the project, and that no rename accounts for."""
        answered = (ballot for ballot in self.by_concept[""] if ballot.answers and ballot.concept not in self._renames)
        return list({ballot.concept: ballot.task.data["concept"] for ballot in answered}.values())

    def replace_media(self, tasks: Sequence[Task]) -> list[Task]:
        """Upload new key frames for each of `tasks` whose videos are available, and return those tasks."""
        questions = []
        for ballot in (read_ballot(task, self._catalogue) for task in tasks):
            units = tuple(unit for unit in ballot.units if unit is not None)
            if units and units == ballot.units:
                questions.append((ballot, Question(ballot.task.data["concept"], units)))
        displays = self.displays([(question, not ballot.is_single) for ballot, question in questions], with_clips=False)
        for (ballot, _), display in zip(questions, displays, strict=True):
            self.task_list.update_data(ballot.task, display)
        return [ballot.task for ballot, _ in questions]

    def waiting(self) -> dict[Question, Task]:
        """The unanswered tasks that fit the present settings, next first."""
        waiting: dict[Question, Task] = {}
        for ballot in self._open:
            fits = ballot.is_single == (self._size == 1) and len(ballot.units) <= self._size
            if fits and not ballot.task.annotations and not ballot.reason and (question := self._question(ballot)):
                waiting.setdefault(question, ballot.task)
        return waiting

    def ask(
        self, questions: Sequence[Question], second_looks: Sequence[Question], answered: Mapping[str, set[int]]
    ) -> bool:
        """Other open tasks go to the back, or are closed if they are of no more use. None is deleted.

        `answered` has the units of each concept that is still asked about. Return whether all second looks are set.
        """
        waiting = self.waiting()
        scores = scores_in_order([_score_of(waiting[q]) if q in waiting else None for q in questions])
        placed = {waiting[q].id: score for q, score in zip(questions, scores, strict=True) if q in waiting}
        new = [(q, "", score) for q, score in zip(questions, scores, strict=True) if q not in waiting]
        singles = self._single_tasks({question.concept for question in second_looks})
        missing = [question for question in second_looks if question not in singles]
        new += [(q, SECOND_LOOK, self._second_look_score(q)) for q in missing[:_SECOND_LOOKS_A_ROUND]]
        wanted = {q: task for q, task in waiting.items() if questions and q.concept in answered}
        useful = {task.id for q, task in wanted.items() if not answered[q.concept].issuperset(q.units)}
        # The new ones first, so that the queue is never empty.
        self.add(new)
        reopened = {singles[question].id for question in second_looks if question in singles}
        for task in (ballot.task for ballot in self._open if ballot.task.id not in reopened):
            self.task_list.change(task, task.overlap, is_labeled=task.id not in useful)
            if task.id in useful:
                self.task_list.write_prediction(task, [], placed.get(task.id, LAST_IN_LINE))
        closed = [q for q in second_looks if q in singles and not self._is_reopened(q, singles[q])]
        for question in closed[:_SECOND_LOOKS_A_ROUND]:
            self.task_list.write_prediction(singles[question], [], self._second_look_score(question))
            self.task_list.change(singles[question], _one_more_person(singles[question]), is_labeled=False)
        return max(len(missing), len(closed)) <= _SECOND_LOOKS_A_ROUND

    def add(self, new: Sequence[tuple[Question, str, float]]) -> None:
        """Takes each question with its reason and score."""
        displays = self.displays([(question, self._size > 1 and not reason) for question, reason, _ in new], True)
        tasks = [
            {
                "data": display | task_place(self._catalogue, question.units, reason),
                "predictions": [{"result": [], "score": score, "model_version": MODEL_VERSION}],
            }
            for (question, reason, score), display in zip(new, displays, strict=True)
        ]
        if tasks:
            self._link.client.import_tasks(self.task_list.listed_in, tasks)

    def displays(self, questions: Sequence[tuple[Question, bool]], with_clips: bool) -> list[Json]:
        """Takes each question, and whether it is a grid."""
        units = {unit for question, _ in questions for unit in question.units}
        looping = {question.units[0] for question, is_grid in questions if with_clips and not is_grid}
        shown = show_units(self._link.client, self.task_list.listed_in, self._sources, self._catalogue, units, looping)
        colours = self._colours()
        return [
            task_display(name, self._concepts.get(name, ""), colours.get(name, 0), [shown[u] for u in cells], is_grid)
            for (name, cells), is_grid in questions
        ]

    def _colours(self) -> dict[str, int]:
        """A concept keeps the colour of its first task, and a new one gets a colour that no task has had."""
        asked = (ballot for ballots in self.by_concept.values() for ballot in reversed(ballots))
        had = {ballot.concept: ballot.task.data.get("colour") for ballot in asked if ballot.reason != OVERRULE}
        unused = (number for number in count() if number not in had.values())
        return {
            name: number if isinstance(number := had.get(name.casefold()), int) else next(unused)
            for name in self._concepts
        }

    def _single_tasks(self, concepts: Collection[str]) -> dict[Question | None, Task]:
        """Those that a second look can use."""
        return {
            self._question(ballot): ballot.task
            for concept in concepts
            for ballot in sorted(self.by_concept[concept], key=lambda ballot: ballot.reason == SECOND_LOOK)
            if ballot.is_single and ballot.reason != OVERRULE and (ballot.answers or ballot.reason)
        }

    def _is_reopened(self, question: Question, task: Task) -> bool:
        is_first = task.our_predictions == [] or _score_of(task) == self._second_look_score(question)
        return is_first and not task.is_labeled and task.overlap == _one_more_person(task)

    def _second_look_score(self, question: Question) -> float:
        return round(_SECOND_LOOK_SCORE * list(self._concepts).index(question.concept), 6)

    def _question(self, ballot: Ballot) -> Question | None:
        units = tuple(unit for unit in ballot.units if unit is not None)
        is_whole = ballot.concept in self._names and len(units) == len(ballot.units)
        return Question(self._names[ballot.concept], units) if is_whole else None


def _score_of(task: Task) -> float | None:
    return next((prediction["score"] for prediction in task.our_predictions), None)


def _one_more_person(task: Task) -> int:
    """Label Studio serves a task to nobody who has answered it, and closes it at `overlap` different people."""
    return len({answer["completed_by"] for answer in task.answers}) + 1
