"""What a project is doing."""

import time
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from fewframes.store.chores import Chores
from fewframes.store.database import Database
from fewframes.store.incidents import Incidents
from fewframes.store.reports import Reports
from fewframes.store.step import Step
from fewframes.store.tables import ProjectRow
from fewframes_studio.reports.problems import Problem
from fewframes_studio.reports.wording import roughly

Tone = Literal["working", "waiting", "failing", "paused", "ready"]
_LONG_WAIT_S = 60


class DeferredWork(BaseModel):
    """What the last round left for later, as times since the epoch.

    training_at: when the untrained answers are trained on. publish_at: when a long video's new tracks are written.
    """

    training_at: float | None = None
    publish_at: float | None = None


@dataclass(frozen=True)
class State:
    """share_done: of the step at hand, if that is known. last_problem: it may be over."""

    tone: Tone
    name: str
    detail: str
    share_done: float | None
    is_paused: bool
    last_problem: Problem | None

    @classmethod
    def of(cls, database: Database, row: ProjectRow) -> State:
        now, is_paused = time.time(), bool(row.last_good_settings.get("paused"))
        step = Step.model_validate(row.progress) if row.lease_until > now else Step()
        if not step.name and not row.failures and (kinds := {chore.kind for chore in Chores(database).of(row.id)}):
            scoring = Step(name="Scoring frames") if row.due_at > now and kinds == {"score"} else Step()
            step = Reports(database, row.id).read(Step) if kinds - {"score"} else scoring
        problem = next(map(Problem.of, Incidents(database, row.id).latest(1)), None)
        deferred = Reports(database, row.id).read(DeferredWork)
        return cls(*_describe(row, step, deferred, is_paused, now), step.share_done(now), is_paused, problem)


def _describe(
    row: ProjectRow, step: Step, deferred: DeferredWork, is_paused: bool, now: float
) -> tuple[Tone, str, str]:
    if step.name:
        left = step.seconds_left(now)
        counts = [f"{step.done:,} of {step.total:,}"] if step.total > 1 else []
        timing = f"{roughly(now - step.started_at)} so far" if left is None else f"about {roughly(left)} left"
        return "working", step.name, ", ".join([*counts, timing]) if step.started_at else ""
    if row.failures:
        return "failing", "Failing", f"trying again in {roughly(row.not_before - now)}"
    if is_paused:
        return "paused", "Paused", "nobody is asked, and nothing is trained"
    if row.lease_until > now:
        return "working", "Syncing with Label Studio", ""
    if row.changed or row.due_at < now:
        is_long = 0 < row.due_at < now - _LONG_WAIT_S
        advice = "if no project is busy, check that the server and a worker are running"
        return "waiting", "Waiting for a worker", advice * is_long
    if deferred.training_at is not None:
        return "waiting", "Waiting for more answers", f"training on the latest in {roughly(deferred.training_at - now)}"
    if deferred.publish_at is not None:
        return "waiting", "Waiting to write tracks", f"in {roughly(deferred.publish_at - now)}"
    return "ready", "Up to date", ""
