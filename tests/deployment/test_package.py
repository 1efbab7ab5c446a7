"""Installing as users do, outside the checkout. The libraries are borrowed from this environment, to save gigabytes."""

import os
import re
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import requests

from fewframes.mot import read_boxes
from fewframes_studio.demo.processes import HOST, free_port, running
from tests.support.environments import LABEL_STUDIO_ENV, ROOT
from tests.support.studio import wait_for

pytestmark = pytest.mark.slow


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    """The new environment's site-packages, and its `fewframes` command. The git URL installs the last commit."""
    folder = tmp_path_factory.mktemp(request.param)
    source, python = f"git+{ROOT.as_uri()}", folder / "venv/bin/python"
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        if request.param == "wheel":
            output(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
            [source] = folder.glob("*.whl")
        venv.create(folder / "venv", with_pip=True, symlinks=True)
        output(python, "-m", "pip", "install", "--no-deps", source, cwd=folder)
        [packages] = folder.glob("venv/lib/*/site-packages")
        # Python does not read the .pth files of a folder added this way, so the editable checkout stays unseen.
        (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        yield packages, python.with_name("fewframes")


def test_everything_is_in_the_package_and_comes_from_it(installed, tmp_path):
    packages, command = installed
    code = "import fewframes as a, fewframes_studio as b, sys; print(a.__file__, b.__file__, *sys.path, sep='\\n')"
    engine, plugin, *paths = map(Path, output(command.with_name("python"), "-c", code, cwd=tmp_path).splitlines())
    assert engine.parents[1] == plugin.parents[1] == packages
    assert [path for path in paths if (path / "fewframes").is_dir()] == [packages]
    tracked = output("git", "ls-tree", "-r", "--name-only", "HEAD", "backend", "plugin", cwd=ROOT).splitlines()
    assert [name for name in tracked if not (packages / name.split("/", 1)[1]).exists()] == []
    [info] = packages.glob("fewframes-*.dist-info")
    assert "License-Expression: Apache-2.0" in (info / "METADATA").read_text()
    assert (info / "licenses/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_serve(installed, tmp_path, studio, small_model):
    port, log = free_port(), tmp_path / "server.log"
    settings = {"LABEL_STUDIO_URL": studio.url, "LABEL_STUDIO_API_KEY": studio.token, "FEWFRAMES_DATA_DIR": "data"}
    with running([installed[1], "serve", "--port", str(port)], log, settings | small_model, port):
        assert requests.get(f"http://{HOST}:{port}/health").json() == {"status": "UP"}
        wait_for(lambda: "the worker is ready" in log.read_text(), 120)
    assert "Traceback" not in log.read_text()


def test_fill_with_progress_bars(installed, tmp_path, scene, small_model):
    (tmp_path / "seen.txt").write_text(scene.mot_rows([0, 20, 39, 59], identities=False))
    command = [installed[1], "fill", scene.path, "--labels", "seen.txt", "--out", "tracks.txt"]
    environment = os.environ | small_model | {"FEWFRAMES_DATA_DIR": "data"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(read_boxes(tmp_path / "tracks.txt", 60, (320, 240)).identities) == {1, 2}
    assert re.search(r"Training +━+ +(\d+)/\1", done.stderr)


def test_demo(installed, tmp_path, scene, small_model):
    command = [installed[1], "demo", scene.path, "--classes", "widget,gadget", "--label-studio-env", LABEL_STUDIO_ENV]
    log = tmp_path / "demo.log"
    with running(command, log, small_model) as demo:
        try:
            wait_for(lambda: "Press Label All Tasks" in log.read_text() or demo.poll() is not None, 300)
            assert "Demo: scene" in output(installed[1], "status", cwd=tmp_path / ".demo")
        finally:
            demo.send_signal(signal.SIGINT)
            demo.wait(30)
    assert demo.returncode == 0, log.read_text()
