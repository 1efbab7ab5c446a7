"""The demo: start everything, say where to log in, and stop everything on Ctrl+C."""

import json
import secrets
import shutil
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from subprocess import Popen

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, SecretStr

from fewframes.errors import FewframesError, InputError
from fewframes_studio.demo.environments import install_environment
from fewframes_studio.demo.label_studio import LABEL_STUDIO_SPEC, USER, label_studio
from fewframes_studio.demo.ports import reserve_port
from fewframes_studio.demo.processes import HOST, free_port, running
from fewframes_studio.demo.sample import (
    SAMPLE_CLASSES,
    SAMPLE_CONCEPTS,
    concept_config,
    ensure_project,
    open_for_upload,
    sample_clips,
    video_config,
)
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.companion import FRAMES, find_companion
from fewframes_studio.labelstudio.connection import connect, find_backend
from fewframes_studio.labelstudio.protocol import MODEL_VERSION, Json
from fewframes_studio.settings import ServerSettings

_FEWFRAMES_COMMAND = (sys.executable, "-m", "fewframes_studio")
_SAMPLE_SETTINGS = json.dumps({"longest_shot_s": 1, "run_length": 8})
"""The sample clips last seconds."""


class _Login(BaseModel):
    password: str = Field(default_factory=lambda: secrets.token_hex(6))
    token: str = Field(default_factory=lambda: secrets.token_hex(20))


def run_demo(
    paths: Sequence[Path],
    classes: Sequence[str],
    folder: Path,
    label_studio_env: Path,
    requested_server_port: int | None,
    requested_studio_port: int | None,
) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "demo.lock", blocking=False))
        except Timeout:
            raise InputError(f"A demo is already running in {folder}. Stop it, or choose another --folder.") from None
        studio_port = stack.enter_context(reserve_port(requested_studio_port, 8080))
        server_port = stack.enter_context(reserve_port(requested_server_port, 9090))
        videos = [open_for_upload(path) for path in paths or sample_clips(folder)]
        python = install_environment(label_studio_env, LABEL_STUDIO_SPEC)
        login = _login(folder / "login.json")
        url = f"http://{HOST}:{studio_port}"
        _say("Starting Label Studio and fewframes. The first start takes about a minute.")
        environment = _build_environment(folder, server_port, url, login)
        _write_env_file(folder, environment | {"LABEL_STUDIO_API_KEY": ""})
        programs = _start_worker(stack, folder, environment)
        programs["label-studio"] = stack.enter_context(
            label_studio(python, folder, studio_port, login.password, login.token)
        )
        # The token is usable only while our Label Studio owns the port: the server starts after it and stops first.
        _write_env_file(folder, environment)
        stack.callback(_write_env_file, folder, environment | {"REDIS_URL": "", "LABEL_STUDIO_API_KEY": ""})
        serve_command = [*_FEWFRAMES_COMMAND, "serve", "--port", str(server_port)]
        programs["server"] = stack.enter_context(
            running(serve_command, folder / "server.log", environment, server_port)
        )
        client = stack.enter_context(closing(Client(url, login.token)))
        project = ensure_project(
            client,
            f"Demo: {videos[0].path.stem}",
            videos if paths else videos[:1],
            video_config(classes or SAMPLE_CLASSES),
        )
        settings = ServerSettings.model_construct(backend_url=f"http://{HOST}:{server_port}", secret=SecretStr(""))
        connect(client, project, settings, None)
        _say(f"Choosing the first frames. The logs are in {folder}.")
        while (frames := _ready_companion(client, project)) is None:
            _pause(programs, folder)
        # Only now, so that the first frames do not wait for a second model to be fetched.
        concepts = dict.fromkeys(classes, "") or SAMPLE_CONCEPTS
        tagging = ensure_project(client, "Demo: tagging", videos, concept_config(concepts))
        is_new = find_backend(client, tagging["id"]) is None
        connect(client, tagging, settings, _SAMPLE_SETTINGS if is_new and not paths else None)
        print(f"\nOpen      {url}/projects/{frames['id']}/data\nEmail     {USER}\nPassword  {login.password}\n")
        print(f"Press Label All Tasks. The tracks appear in {url}/projects/{project['id']}/data")
        print(f"Their quality is on http://{HOST}:{server_port}/dashboard, whose password is the same.")
        print("To tag shots with concepts, open “Demo: tagging · concepts” once the dashboard shows it up to date.")
        print("Ctrl+C stops everything, and the same command resumes.", flush=True)
        while True:
            _pause(programs, folder)


def _build_environment(data_root: Path, server_port: int, studio_url: str, login: _Login) -> dict[str, str]:
    return {
        "LABEL_STUDIO_URL": studio_url,
        "LABEL_STUDIO_API_KEY": login.token,
        "FEWFRAMES_BACKEND_URL": f"http://{HOST}:{server_port}",
        "FEWFRAMES_PUBLIC_URL": f"http://{HOST}:{server_port}",
        "FEWFRAMES_DASHBOARD_PASSWORD": login.password,
        "FEWFRAMES_DATA_DIR": str(data_root / "data"),
        **dict.fromkeys(("REDIS_URL", "DATABASE_URL", "FEWFRAMES_SECRET", "LABEL_STUDIO_HOST"), ""),
    }


def _write_env_file(directory: Path, environment: Mapping[str, str]) -> None:
    """Write the settings for `status`, `accept` and `export`, run in `directory`."""
    lines = [f"{name}={json.dumps(value, ensure_ascii=False)}\n" for name, value in environment.items()]
    (directory / ".env").write_text("".join(lines), encoding="utf-8")


def _start_worker(stack: ExitStack, log_directory: Path, environment: dict[str, str]) -> dict[str, Popen[bytes]]:
    """Start Redis and a worker if Redis is installed, and set REDIS_URL in `environment`."""
    redis = shutil.which("redis-server")
    if redis is None:
        return {}
    port = free_port()
    environment["REDIS_URL"] = f"redis://{HOST}:{port}/0"
    redis_command = [redis, "--bind", HOST, "--port", str(port), "--save", ""]
    worker_command = [*_FEWFRAMES_COMMAND, "worker"]
    return {
        "redis": stack.enter_context(running(redis_command, log_directory / "redis.log", {}, port)),
        "worker": stack.enter_context(running(worker_command, log_directory / "worker.log", environment)),
    }


def _login(path: Path) -> _Login:
    if not path.exists():
        path.write_text(_Login().model_dump_json())
    return _Login.model_validate_json(path.read_bytes())


def _ready_companion(client: Client, project: Json) -> Json | None:
    frames = find_companion(client, project, FRAMES)
    return frames if frames and frames["model_version"] == MODEL_VERSION else None


def _pause(programs: dict[str, Popen[bytes]], folder: Path) -> None:
    time.sleep(1)
    for name, program in programs.items():
        if program.poll() is not None:
            raise FewframesError(f"{name} has stopped: see {folder / name}.log")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
