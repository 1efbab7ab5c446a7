"""The product as its users run it, with default settings, and the stopwatches around it."""

import json
import re
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime

import psutil

from fewframes.repeating import repeating
from fewframes_studio.labelstudio.companion import identity_of
from tests.support.backend import run_backend
from tests.support.studio import frame_result, run_redis, wait_for

PATIENCE_S = 900


class Rig:
    """`truth` takes a frame task's data and gives its boxes."""

    def __init__(self, backend, admin):
        self.backend, self.admin = backend, admin
        self.peak_gb = 0.0

    def connect(self, project, classes, truth, **params):
        """Seconds until an annotator is served a frame."""
        self.project, self.classes, self.truth, started = project, classes, truth, time.monotonic()
        self.folder = self.backend.folder / "data" / "projects" / identity_of(project)
        self.backend.connect(project, **params)
        self.frames = wait_for(lambda: self.admin.frames_project(project), PATIENCE_S, every=0.5)
        wait_for(lambda: self.admin.next_task(self.frames), PATIENCE_S)
        return time.monotonic() - started

    def settle(self):
        self.backend.settle(self.project, PATIENCE_S)

    def answer(self, count, pause_s=0.0, tasks=None):
        """Answers that start a training. Returns the seconds from the last until the new model's prefill is there."""
        trainings, tasks = self.trainings(), iter(tasks or ())
        for _ in range(count):
            time.sleep(pause_s)
            task = next(tasks, None) or wait_for(lambda: self.admin.next_task(self.frames), PATIENCE_S)
            self.admin.submit(task, frame_result(self.truth(task["data"]), self.classes))
        self.answered_at = time.monotonic()
        wait_for(lambda: self.trainings() > trainings, PATIENCE_S, every=0.1)
        trained_at = (self.folder / "learner.json").stat().st_mtime
        latest = wait_for(self.open_task_ids, PATIENCE_S, every=0.3)[-3:]

        def is_refreshed():
            """Predictions are written in the order of their tasks."""
            predictions = [one for task_id in latest for one in self.admin.get("/api/predictions", task=task_id)]
            return any(datetime.fromisoformat(one["updated_at"]).timestamp() > trained_at for one in predictions)

        wait_for(is_refreshed, PATIENCE_S, every=0.3)
        return time.monotonic() - self.answered_at

    def open_task_ids(self):
        item = {"filter": "filter:tasks:total_annotations", "operator": "equal", "type": "Number", "value": 0}
        query = json.dumps({"filters": {"conjunction": "and", "items": [item]}})
        listed = self.admin.pages("/api/tasks", "tasks", 1000, project=self.frames["id"], include="id", query=query)
        return sorted(task["id"] for task in listed)

    def trainings(self):
        return self.backend.learner(self.project)["trainings"]

    def training_round_s(self):
        """As the worker logs it, once the round of the latest training has ended."""

        def logged():
            found = re.findall(r"Training.* in ([\d.]+) s", self.backend.log("worker"))
            return len(found) >= self.trainings() and found

        return float(wait_for(logged, PATIENCE_S)[-1])

    def note_memory(self):
        """Of the worker and the processes beside it together."""
        with suppress(psutil.NoSuchProcess):
            worker = psutil.Process(self.backend.processes["worker"].pid)
            self.peak_gb = max(self.peak_gb, sum(one.memory_info().rss for one in [worker, *worker.children()]) / 1e9)


@contextmanager
def rigged(work, studio, **environment):
    """The worker has loaded its models."""
    work.mkdir(exist_ok=True)
    with ExitStack() as stack:
        environment["REDIS_URL"] = stack.enter_context(run_redis(work))
        rig = Rig(stack.enter_context(run_backend(work, studio, environment)), studio.admin)
        wait_for(lambda: "ready" in rig.backend.log("worker"), PATIENCE_S)
        with repeating(rig.note_memory, 0.5):
            yield rig


def local_project(studio, name, label_config, make_files):
    """A task for each file that `make_files` puts in the folder that it is given. Returns their ids too."""
    folder, project = studio.local_files / name, studio.admin.create_project(name, label_config)
    folder.mkdir()
    tasks = [{"data": {"clip": f"/data/local-files/?d={name}/{path.name}"}} for path in make_files(folder)]
    studio.admin.post("/api/storages/localfiles", {"project": project["id"], "path": str(folder)})
    return project, studio.admin.add_tasks(project, tasks)


def prefixed(prefix, figures):
    return {f"{prefix}: {name}": value for name, value in figures.items()}
