"""Floods of webhooks, and weeks of rounds."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from tests.end_to_end.test_frame_loop import answer, start
from tests.support.backend import run_backend
from tests.support.saboteur import saboteur_before
from tests.support.studio import run_redis


@pytest.fixture(scope="module")
def api(studio):
    with saboteur_before(studio.url) as saboteur:
        yield saboteur


@pytest.fixture(scope="module")
def backend(tmp_path_factory, studio, api, small_model):
    folder = tmp_path_factory.mktemp("load")
    settings = {"LABEL_STUDIO_URL": api.url, "FEWFRAMES_CACHE_GB": "0.03", "FEWFRAMES_POLL_S": "600"}
    with (
        run_redis(folder) as redis,
        run_backend(folder, studio, small_model | settings | {"REDIS_URL": redis}) as running,
    ):
        yield running


@pytest.mark.slow
def test_a_thousand_webhooks_are_answered_in_time_and_cause_two_rounds_at_most(admin, backend, api, scene):
    project, frames = start(admin, backend, scene, "A flood")
    [(task, annotation)], lines = answer(admin, frames, scene, 1), []
    backend.settle(project)
    body = {"action": "ANNOTATION_UPDATED", "project": frames, "task": task, "annotation": annotation}

    def send(number):
        time.sleep(max(0, began + number / 100 - time.monotonic()))
        reply = requests.post(f"{backend.url}/webhook", json=body, timeout=1)  # Label Studio's limit.
        reply.raise_for_status()
        return reply.elapsed.total_seconds()

    with api.meddling(lambda line, forward: lines.append(line) or forward()), ThreadPoolExecutor(8) as pool:
        began = time.monotonic()
        seconds = sorted(pool.map(send, range(1000)))
        print(f"{time.monotonic() - began:.1f} s in all; median {seconds[500]:.3f} s, worst {seconds[-1]:.3f} s")
        backend.settle(project)
    assert 1 <= lines.count(f"GET /api/ml?project={project['id']}") <= 2


@pytest.mark.slow
def test_memory_open_files_and_disk_are_flat_over_200_rounds(admin, backend, scene):
    project, frames = start(admin, backend, scene, "Weeks on end", labels_per_round=10)
    answered = answer(admin, frames, scene, 10)
    processes = [psutil.Process(process.pid) for process in backend.processes.values()]
    # The worker's child that runs the rounds. The children that index exit when they are idle.
    processes += [child for process in processes for child in process.children() if child.nice() < 19]

    def after_rounds(count):
        """Each takes in an updated answer. Every tenth has a moved box, and trains."""
        for number in range(count):
            annotation = answered[number % 11 % 10][1]
            annotation["result"][0]["value"]["x"] += 0.02 * (number % 10 == 0)
            admin.patch(f"/api/annotations/{annotation['id']}", {"result": annotation["result"]})
            backend.settle(project)
        files = [
            path for path in (backend.folder / "data").rglob("*") if path.is_file() and "sqlite3-" not in path.name
        ]
        megabytes = sum(path.stat().st_size for path in files) / 1e6
        return sum(p.memory_info().rss for p in processes) / 1e6, sum(p.num_fds() for p in processes), megabytes

    before, after = after_rounds(30), after_rounds(200)
    print("MB of memory, open files and MB of disk:", before, after, backend.learner(project)["trainings"], "trainings")
    assert after[0] < 1.1 * before[0]
    assert after[1] <= before[1] + 6
    assert after[2] < before[2] + 2
