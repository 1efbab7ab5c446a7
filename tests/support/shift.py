"""A project with two annotators at work, and every part of the set-up within reach."""

import html
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import requests
from sqlalchemy.exc import OperationalError

from fewframes.repeating import repeating
from fewframes.store.incidents import Incidents
from fewframes_studio.demo.processes import HOST, free_port, running
from fewframes_studio.labelstudio.companion import source_id_of
from fewframes_studio.reports.problems import Problem
from tests.support import clips
from tests.support.backend import run_backend
from tests.support.dashboard import log_in
from tests.support.saboteur import saboteur_before
from tests.support.studio import FEWFRAMES, config, frame_result, wait_for

RESUMES_WITHIN_S = 120
_PACE_S = 2


class Shift:
    def __init__(self, stack, folder, studio, environment, frames_a_video, has_redis):
        self.stack, self.folder, self.studio, self.admin = stack, folder, studio, studio.admin
        self.given, self.failures, self._locks = [], [], [threading.Lock(), threading.Lock()]
        self._port, self._redis_port = free_port(), free_port()
        self.api = stack.enter_context(saboteur_before(studio.url))
        self.webhooks = stack.enter_context(saboteur_before(f"http://{HOST}:{self._port}"))
        owner = studio.sign_up()
        environment = environment | {
            "LABEL_STUDIO_URL": self.api.url,
            "LABEL_STUDIO_API_KEY": owner.post("/api/token/", {})["token"],
            "FEWFRAMES_BACKEND_URL": self.webhooks.url,
            "FEWFRAMES_DASHBOARD_PASSWORD": "sesame",
            "FEWFRAMES_LEASE_S": "3",
            "FEWFRAMES_POLL_S": "3",
        }
        if has_redis:
            environment["REDIS_URL"] = f"redis://{HOST}:{self._redis_port}/0"
            self.start_redis()
        self.backend = stack.enter_context(run_backend(folder, studio, environment, self._port))
        scenes = [clips.scene(folder / f"{seed}.mp4", frames_a_video, seed) for seed in (1, 2)]
        self.project = self.admin.create_project("A shift", config())
        self._scenes = dict(zip(self.admin.add_videos(self.project, [s.path for s in scenes]), scenes, strict=True))
        self.backend.connect(self.project, batch_size=4, labels_per_round=2)
        self.find_frames()
        for lock in self._locks:
            stack.enter_context(repeating(partial(self._take_a_task, studio.sign_up(), lock), _PACE_S))

    def find_frames(self):
        self.frames = wait_for(lambda: self.admin.frames_project(self.project), RESUMES_WITHIN_S)

    def start_redis(self):
        command = ["redis-server", "--bind", HOST, "--port", str(self._redis_port), "--save", ""]
        self.redis = self.stack.enter_context(running(command, self.folder / "redis.log", {}, self._redis_port))

    def start_server(self):
        serve, log = [*FEWFRAMES, "serve", "--port", str(self._port)], self.folder / "server.log"
        self.backend.processes["server"] = self.stack.enter_context(
            running(serve, log, self.backend.environment, self._port)
        )

    @contextmanager
    def taking_a_break(self):
        """For the faults under which nobody can work."""
        with self._locks[0], self._locks[1]:
            yield

    def step(self):
        row = self.backend.schedule.get(self.project["id"])
        return row and row.lease_until > time.time() and row.progress.get("name")

    def problem(self, subject, since):
        with suppress(OperationalError):
            rows = Incidents(self.backend.database, self.project["id"]).latest(20)
            return next((Problem.of(r) for r in rows if r.subject == subject and (r.ended_at or since) >= since), None)

    def is_on_the_dashboard(self, problem):
        with requests.Session() as browser:
            log_in(browser, "sesame", f"{self.backend.url}/dashboard/login")
            page = browser.get(f"{self.backend.url}/dashboard/projects/{self.project['id']}/problems")
        return problem.heading in html.unescape(page.text)

    def wait_until_resumed(self):
        """Someone is served a task and answers it, and the model then learns every answer so far."""
        count = len(self.given)

        def has_learned():
            keys = {key for key, *_ in self.given[: count + 1]}
            return len(self.given) > count and keys <= self.backend.learner(self.project)["learned"].keys()

        wait_for(has_learned, RESUMES_WITHIN_S)

    def check_nothing_is_lost_or_doubled(self):
        with self.taking_a_break():
            tasks = self.admin.all_tasks(self.frames)
            found = [(_key(t), a["completed_by"], repr(a["result"])) for t in tasks for a in t["annotations"]]
            assert Counter(found) == Counter(self.given)
        assert self.failures == []
        assert max(Counter(map(_key, tasks)).values()) == 1
        assert max(len(task["predictions"]) for task in tasks + self.admin.all_tasks(self.project)) == 1
        projects = self.admin.pages("/api/projects", "results", 100, include="id,description")
        assert [one["id"] for one in projects if source_id_of(one) == self.project["id"]] == [self.frames["id"]]

    def answer(self, user, task):
        boxes = self._scenes[task["data"]["source_task"]].boxes(round(task["data"]["timestamp"] * 25))
        annotation = user.submit(task, frame_result(boxes, clips.CLASSES))
        self.given.append((_key(task), annotation["completed_by"], repr(annotation["result"])))

    def _take_a_task(self, user, lock):
        with lock:
            try:
                if task := user.next_task(self.frames):
                    self.answer(user, task)
            except Exception as error:
                self.failures.append(error)


@contextmanager
def shift(folder, studio, environment, frames_a_video, has_redis=True):
    with ExitStack() as stack:
        yield Shift(stack, folder, studio, environment, frames_a_video, has_redis)


def _key(task):
    return f"{task['data']['fingerprint']}-{round(task['data']['timestamp'] * 25)}"
