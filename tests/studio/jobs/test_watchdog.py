import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from huggingface_hub.utils import close_session, http_stream_backoff

from fewframes.store.database import open_database
from fewframes.store.schedule import Schedule
from fewframes_studio.jobs.watchdog import ProgressMonitor
from tests.support.file_server import server
from tests.support.studio import wait_for

IGNORE_CPU_TIMEOUT_S = 1e7
"""With this timeout, no CPU time of a test counts as progress."""
ROUND_SCRIPT = """
import ctypes, sys, time
from fewframes.store.database import open_database
from fewframes.store.lease import leased
from fewframes_studio.jobs.watchdog import exit_on_timeout
from fewframes_studio.settings import ServerSettings

settings = ServerSettings.load()
database = open_database(None, settings.data_dir)
with exit_on_timeout(settings, database), leased(database, 1, 1):
    exec(sys.argv[1])
"""


@contextmanager
def monitor_job(timeout_s, job):
    with ThreadPoolExecutor(1) as pool:
        monitor = pool.submit(ProgressMonitor, timeout_s).result()
        pool.submit(job)
        yield monitor


def run_round(directory, statement, **environment):
    database = open_database(None, directory)
    Schedule(database).hint(1)
    environment |= {"FEWFRAMES_DATA_DIR": str(directory), "FEWFRAMES_STALL_TIMEOUT_S": "1"}
    command = [sys.executable, "-c", ROUND_SCRIPT, statement]
    process = subprocess.run(
        command, cwd=directory, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    row = Schedule(database).get(1)
    database.kw["bind"].dispose()
    return process, row


def test_a_hung_round_loses_its_lease_and_its_process_exits(tmp_path):
    process, row = run_round(tmp_path, "while True: time.sleep(0.5)")
    assert process.returncode == 1
    assert (row.lease_owner, row.failures) == ("", 1)
    assert "no progress for 1 s (FEWFRAMES_STALL_TIMEOUT_S)" in row.problems["round"]


@pytest.mark.slow
def test_a_hang_that_holds_the_gil_ends_the_process(tmp_path):
    process, _ = run_round(tmp_path, "ctypes.PyDLL(None).sleep(600)")
    assert process.returncode == 1
    assert "Timeout" in process.stderr


@pytest.mark.slow
def test_a_computation_outlasts_the_stall_timeout_but_not_the_job_timeout(tmp_path):
    _, row = run_round(tmp_path, "while True: sum(range(200_000)); time.sleep(0.02)", FEWFRAMES_JOB_TIMEOUT_S="3")
    assert "FEWFRAMES_JOB_TIMEOUT_S" in row.problems["round"]


def test_computation_in_a_subprocess_is_progress():
    monitor = ProgressMonitor(timeout_s=10)
    monitor.count_idle_samples()
    code = "import time\nwhile time.process_time() < 0.1: pass\nprint(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trainer:
        trainer.stdout.readline()
        idle_sample_count = monitor.count_idle_samples()
        trainer.communicate(b"\n")
    assert idle_sample_count == 0


def test_a_download_makes_progress_while_bytes_arrive():
    sender, receiver = socket.socketpair()
    with receiver, receiver.makefile("rb") as body, monitor_job(IGNORE_CPU_TIMEOUT_S, body.read) as monitor, sender:
        for _ in range(3):
            wait_for(lambda: monitor.count_idle_samples() == 0, every=0.01)
            wait_for(lambda: monitor.count_idle_samples() > 2, every=0.01)
            sender.send(b"x")


def test_a_wait_for_the_model_hub_is_progress():
    has_request = threading.Event()
    may_reply = threading.Event()

    def delay_reply(handler):
        has_request.set()
        may_reply.wait(60)
        handler.send_error(404)

    with server(instead=delay_reply) as (url, _):

        def download_weights():
            with http_stream_backoff("GET", f"{url}/model.safetensors"):
                pass

        with monitor_job(IGNORE_CPU_TIMEOUT_S, download_weights) as monitor:
            assert has_request.wait(60)
            idle_sample_counts = [monitor.count_idle_samples() for _ in range(5)]
            may_reply.set()
    close_session()
    assert idle_sample_counts == [0] * 5
