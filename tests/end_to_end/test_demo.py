import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest
import requests

from fewframes_studio.demo.processes import free_port, running
from tests.support.backend import run_command
from tests.support.browser import logged_in_page
from tests.support.dashboard import log_in
from tests.support.environments import LABEL_STUDIO_ENV
from tests.support.studio import FEWFRAMES, wait_for


@contextmanager
def demo(folder, environment, *arguments):
    command = [*FEWFRAMES, "demo", "--label-studio-env", LABEL_STUDIO_ENV, *arguments]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    ) as process:
        printed = "".join(process.stdout.readline() for _ in range(9))
        programs = psutil.Process(process.pid).children(recursive=True)
        try:
            yield dict(re.findall(r"(Open|Password) +(\S+)", printed)), [program.name() for program in programs]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert [p for p in psutil.wait_procs(programs, timeout=5)[1] if p.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.slow
def test_the_demo_starts_stops_and_resumes(tmp_path, small_model):
    with demo(tmp_path, small_model) as (first, programs):
        assert "redis-server" in programs
        status = run_command("status", folder=tmp_path / ".demo", environment={}).stdout
        with requests.Session() as http:
            login = re.search(r"Dashboard: (\S+)", status)[1] + "/login"
            assert "Demo: bikes" in status
            assert "Demo: bikes" in log_in(http, first["Password"], login).text
    with demo(tmp_path, {**small_model, "PATH": ""}) as (second, programs):
        assert "redis-server" not in programs
        url, path = second["Open"].split("/projects")
        assert first["Open"].endswith(path)
        with logged_in_page(url, first["Password"]) as page:

            def sizes():
                projects = page.request.get(f"{url}/api/projects").json()["results"]
                return [(project["title"], project["task_number"]) for project in projects]

            wait_for(lambda: dict(sizes()).get("Demo: tagging · concepts"), 180)
            assert sizes()[1:] == [("Demo: tagging", 3), ("Demo: bikes · frames", 10), ("Demo: bikes", 1)]


@pytest.mark.slow
def test_demos_started_together_use_their_own_ports(tmp_path, stub_model, scene):
    requested_port = free_port()
    port_options = {"first": [], "second": ["--port", str(requested_port)]}
    command = [*FEWFRAMES, "demo", scene.path, "--classes", "widget", "--label-studio-env", LABEL_STUDIO_ENV]
    log_paths = [tmp_path / name / "demo.log" for name in port_options]
    with ExitStack() as stack:
        for log_path, options in zip(log_paths, port_options.values(), strict=True):
            process = stack.enter_context(running([*command, *options], log_path, stub_model))
            stack.callback(process.wait, 60)
            stack.callback(process.terminate)
        wait_for(lambda: all("Ctrl+C" in path.read_text() for path in log_paths), 400)
        urls = {re.search(r"Open +(http://[^/]+)", path.read_text())[1] for path in log_paths}
        assert len(urls) == 2
        assert f":{requested_port}/dashboard" in log_paths[1].read_text()
        assert "already running" in run_command("demo", folder=tmp_path / "first", environment={}).stderr
    for log_path in log_paths:
        assert " 401 " not in (log_path.parent / ".demo/label-studio.log").read_text()
        assert 'LABEL_STUDIO_API_KEY=""' in (log_path.parent / ".demo/.env").read_text()
