"""What the answers in frame tasks say of the prefill, and of the time that a frame takes."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

from fewframes_studio.labelstudio.frame_tasks import SECOND_LOOK
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.tasks import Task
from fewframes_studio.reports.boxes import Effort

_RECENT_ANSWERS = 20
_SHORTEST_STRETCH, _MOST_STRETCHES = 5, 24


def measure_effort(tasks: Sequence[Task]) -> tuple[list[Effort], Effort]:
    """In stretches from the first answer on, and over the latest answers."""
    # A second look has no prefill, and wipes the one that the first person saw.
    answers = [(answer, task) for task in tasks if not task.data.get(SECOND_LOOK) for answer in task.answers]
    answers.sort(key=lambda pair: (pair[0]["created_at"], pair[0]["id"]))
    size = max(_SHORTEST_STRETCH, math.ceil(len(answers) / _MOST_STRETCHES))
    stretches = [
        _effort(answers[start : start + size], min(start + size, len(answers)))
        for start in range(0, len(answers), size)
    ]
    return stretches, _effort(answers[-_RECENT_ANSWERS:], len(answers))


def _effort(answers: Sequence[tuple[Json, Task]], so_far: int) -> Effort:
    effort = Effort(answers=so_far)
    for answer, task in answers:
        origins = Counter(str(region.get("origin")) for region in answer["result"])
        kept, adjusted = origins["prediction"], origins["prediction-changed"]
        effort.kept += kept
        effort.adjusted += adjusted
        effort.deleted += max(0, len(task.our_result) - kept - adjusted)
        effort.drawn += origins.total() - kept - adjusted
    # The median, as the clock keeps running while someone is away.
    seconds = [answer["lead_time"] for answer, _ in answers if 0 < (answer["lead_time"] or 0) < math.inf]
    effort.seconds = median(seconds) if seconds else None
    return effort
