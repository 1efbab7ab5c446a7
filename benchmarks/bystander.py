"""An annotator in another project of the same Label Studio, who feels every write of ours and causes none."""

import time
from contextlib import contextmanager

import numpy as np

from fewframes.repeating import repeating
from fewframes_studio.labelstudio.protocol import MODEL_VERSION

_CONFIG = '<View><Text name="t" value="$t"/><Choices name="c" toName="t"><Choice value="a"/></Choices></View>'
_TASKS, _IDLE_REQUESTS, _EVERY_S = 1500, 100, 0.5


class Bystander:
    def __init__(self, studio):
        self._user, self._project = studio.sign_up(), studio.admin.create_project("Bystander", _CONFIG)
        predictions = [[{"result": [], "score": n / _TASKS, "model_version": MODEL_VERSION}] for n in range(_TASKS)]
        studio.admin.add_tasks(self._project, [{"data": {"t": "text"}, "predictions": one} for one in predictions])
        ordering = {"sampling": "Uncertainty sampling", "model_version": MODEL_VERSION}
        studio.admin.patch(f"/api/projects/{self._project['id']}", ordering)
        self.idle_s = np.percentile([self._next_task_s() for _ in range(_IDLE_REQUESTS)], 99)

    @contextmanager
    def working(self, figures):
        """Adds to `figures` at the end."""
        times = []
        with repeating(lambda: times.append(self._next_task_s()), _EVERY_S):
            yield
        figures |= {
            "next task when idle, p99 s": self.idle_s,
            "next task while we work, p99 s": np.percentile(times, 99),
            "next task while we work, worst s": max(times),
            "next-task requests": len(times),
        }

    def _next_task_s(self):
        started = time.perf_counter()
        task = self._user.next_task(self._project)
        seconds = time.perf_counter() - started
        self._user.submit(task, [])
        return seconds
