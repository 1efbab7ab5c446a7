"""Hung and killed child processes, stop signals and a broken `.env`, with RQ and without."""

import os
import time
from contextlib import ExitStack, closing

import psutil
import pytest
from redis import Redis

from fewframes.store.chores import Chores
from fewframes_studio.demo.processes import running
from fewframes_studio.jobs.heartbeat import live_workers
from tests.end_to_end.test_frame_loop import start
from tests.support.backend import run_backend
from tests.support.file_server import stalling_server
from tests.support.studio import FEWFRAMES, config, run_redis, wait_for

HANGING_DETECTOR = """
import threading

def build(classes, settings, engine):
    threading.Event().wait()
"""


def install_hanging_detector(directory):
    metadata_directory = directory / "hanging_detector-1.0.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: hanging_detector\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text("[fewframes.detectors]\nhanging = hanging_detector:build\n")
    (directory / "hanging_detector.py").write_text(HANGING_DETECTOR)
    return str(directory)


@pytest.fixture(params=["local", "RQ"])
def backend(request, tmp_path, studio, stub_model):
    """Its leases outlast the test, so only an explicit release ends them."""
    environment = stub_model | {
        "PYTHONPATH": os.pathsep.join([stub_model["PYTHONPATH"], install_hanging_detector(tmp_path / "packages")]),
        "FEWFRAMES_LEASE_S": "3600",
        "FEWFRAMES_STALL_TIMEOUT_S": "5",
    }
    (tmp_path / ".env").write_text("FEWFRAMES_ALLOWED_HOSTS=127.0.0.1\n")
    with ExitStack() as stack:
        if request.param == "RQ":
            environment["REDIS_URL"] = stack.enter_context(run_redis(tmp_path))
        yield stack.enter_context(run_backend(tmp_path, studio, environment))


@pytest.mark.slow
def test_projects_continue_after_a_hung_round_a_killed_job_and_a_typo_in_the_env_file(admin, backend, scene, tmp_path):
    parent = backend.processes.get("worker", backend.processes["server"])
    hanging_project = admin.create_project("Hanging", config(), [scene.path])
    # In a subprocess, as only the backend's PYTHONPATH has that detector.
    result = backend.command("connect", hanging_project["id"], "--extra-params", '{"detector": "hanging"}')
    assert result.returncode == 0, result.stderr
    wait_for(lambda: "no progress" in backend.schedule.get(hanging_project["id"]).problems.get("round", ""), 180)
    backend.schedule.update(hanging_project["id"], not_before=time.time() + 3600)  # The backoff is only 5 s here.
    project, _ = start(admin, backend, scene, "Beside a hanging project")
    admin.delete(f"/api/projects/{hanging_project['id']}")

    def get_download_owner():
        return next((job.holder for job in Chores(backend.database).of(project["id"]) if job.kind == "fetch"), "")

    (tmp_path / ".env").write_text("FEWFRAMES_ALOWED_HOSTS=127.0.0.1\n")
    with stalling_server(scene.path) as (url, may_reply):
        admin.add_tasks(project, [{"data": {"clip": url}}])
        first_owner = wait_for(get_download_owner, every=0.05)
        for child in psutil.Process(parent.pid).children():
            if child.nice() == 19:
                child.kill()
        wait_for(lambda: get_download_owner() not in ("", first_owner), 120, every=0.05)
        may_reply.set()
        assert backend.settle(project).problems == {}

    parent.terminate()
    assert parent.wait(30) == 0
    admin.delete(f"/api/projects/{project['id']}")


def test_sigterm_stops_a_worker_that_is_still_starting(tmp_path, stub_model):
    with run_redis(tmp_path) as url, closing(Redis.from_url(url)) as redis:
        environment = stub_model | {"REDIS_URL": url, "FEWFRAMES_DATA_DIR": str(tmp_path / "data")}
        with running([*FEWFRAMES, "worker"], tmp_path / "worker.log", environment) as worker:
            children = wait_for(psutil.Process(worker.pid).children, every=0.05)
            worker.terminate()
            assert worker.wait(30) == 0
            assert live_workers(redis) == []
            wait_for(lambda: not any(map(is_running, children)), every=0.05)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
