"""Whose turn it is. People stay on one concept for a run, and then get the one with the fewest answers."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel


class Run(BaseModel):
    """It lasts while the concept has from `start` to `stop` answered units."""

    concept: str
    start: int
    stop: int


class Plan(BaseModel):
    runs: list[Run] = []


def plan_runs(
    earlier: Sequence[Run], answered: Mapping[str, int], unit_count: int, run_length: int, per_task: int, tasks: int
) -> list[Run]:
    """Enough for so many tasks. The run that people have got to comes first, if it is not over."""
    begun = [run for run in earlier if answered.get(run.concept, 0) > run.start]
    counts, runs = dict(answered), []
    current = begun[-1] if begun and answered[begun[-1].concept] < min(begun[-1].stop, unit_count) else None
    while tasks > 0 and min(counts.values(), default=unit_count) < unit_count:
        concept = current.concept if current else min(counts, key=counts.__getitem__)
        start = current.start if current else counts[concept]
        length = max(1, round(run_length / per_task)) * per_task
        stop = min(unit_count, max(start + length, counts[concept]))
        runs.append(Run(concept=concept, start=start, stop=stop))
        tasks -= tasks_for(stop - counts[concept], per_task)
        counts[concept], current = stop, None
    return runs


def tasks_for(units: int, per_task: int) -> int:
    return -(-units // per_task)
