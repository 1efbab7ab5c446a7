"""Reading the Compose files, and running their services as plain processes where there is no Docker engine."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from fewframes_studio.demo.label_studio import _LAUNCHER
from fewframes_studio.demo.processes import HOST, free_port, running
from fewframes_studio.labelstudio.ssrf_guard import build_guard_environment
from tests.support.environments import ROOT, install_label_studio
from tests.support.studio import FEWFRAMES, wait_for

SECRETS = ("FEWFRAMES_SECRET", "REDIS_PASSWORD", "LABEL_STUDIO_API_KEY", "POSTGRES_PASSWORD", "LABEL_STUDIO_PASSWORD")
CONTAINER_PORTS = ("5432", "6379", "8080", "9090")


@cache
def _compose():
    for command in ([ROOT / ".venv-compose/bin/docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            return command
    pytest.skip("needs the Compose plugin, or micromamba for tests/install-programs to fetch it")


def config(folder, files, **values):
    """`docker compose config` in a copy of docker/, with .env.example filled in as a user would."""
    shutil.copytree(ROOT / "docker", folder / "docker", dirs_exist_ok=True)
    values = {name: secrets.token_hex(20) for name in SECRETS} | {"LABEL_STUDIO_USERNAME": "a@example.com"} | values
    filled_in = "".join(f"{name}={value}\n" for name, value in values.items())
    (folder / "docker/.env").write_text((ROOT / "docker/.env.example").read_text() + filled_in)
    command = [*_compose(), *(f"--file={file}" for file in files), "config", "--format", "json"]
    environment = {name: value for name, value in os.environ.items() if name not in values}
    done = subprocess.run(command, cwd=folder / "docker", env=environment, capture_output=True, text=True)
    if done.returncode or done.stderr:
        raise ValueError(done.stderr)
    return json.loads(done.stdout)


def names_of(services, name, seen_from=None):
    """The host names of a service, on the networks that it shares with another."""
    shared = services[name]["networks"].keys() & services[seen_from or name]["networks"].keys()
    aliases = [alias for network in shared for alias in (services[name]["networks"][network] or {}).get("aliases", [])]
    return {name, *aliases} if shared else set()


class Stack:
    """Only what a container would provide is replaced: host names, ports, volumes and the place of programs."""

    def __init__(self, model, folder):
        self.model, self.services, self.folder, self.processes = model, model["services"], folder, {}
        self.ports = {port: str(free_port()) for port in CONTAINER_PORTS}

    @contextmanager
    def up(self):
        order = TopologicalSorter({name: service.get("depends_on", {}) for name, service in self.services.items()})
        with ExitStack() as stack:
            for name in order.static_order():
                command, log = self._command(name, self.services[name]["command"]), self.folder / f"{name}.log"
                if name == "postgres":
                    command = stack.enter_context(self._postgres(command))
                self.processes[name] = stack.enter_context(running(command, log, self.environment(name)))
                wait_for(lambda name=name: self.processes[name].poll() is not None or self.is_healthy(name), 300, 1)
                assert self.processes[name].poll() is None, log.read_text()
            yield self

    def exec(self, name, *command):
        environment = os.environ | self.environment(name)
        command = self._command(name, command)
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def is_healthy(self, name):
        kind, *command = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD"
        return self.exec(name, *command).returncode == 0

    def environment(self, name):
        hosts, values = self._hosts(name), self.services[name]["environment"]
        if "USER_ADDITIONAL_BANNED_SUBNETS" in values:  # The server's address is HOST here.
            values = values | build_guard_environment([HOST])
        return {
            key: HOST if key.endswith("_HOST") and value in hosts else self._local(name, value)
            for key, value in values.items()
        }

    def _hosts(self, name):
        return {host for other in self.services for host in names_of(self.services, other, name)}

    def _local(self, name, text):
        for volume in self.services[name].get("volumes", []):
            if text == volume["target"]:
                return str(self.folder / volume["source"])
        # A name that this service could not resolve in Docker must not reach a resolver here.
        for host, port in re.findall(r"(?://|@)([\w.-]+):(\d+)(?=/|$)", text):
            assert host in {*self._hosts(name), HOST, "localhost"}, f"{name} cannot resolve {host}"
            text = text.replace(f"{host}:{port}", f"{HOST}:{self.ports.get(port, port)}")
        return HOST if text == "0.0.0.0" else self.ports.get(text, text)

    def _command(self, name, command):
        program, *arguments = command
        programs = {
            "fewframes": FEWFRAMES,
            "python": [sys.executable],
            "python3": [sys.executable],
            # The same program, less the two outbound calls that have no switch.
            "label-studio": [install_label_studio(), "-c", _LAUNCHER],
        }
        return [*programs.get(program, [_find(program)]), *(self._local(name, str(word)) for word in arguments)]

    @contextmanager
    def _postgres(self, command):
        """What the image's entry point does at the first start."""
        environment, as_user = self.environment("postgres"), []
        scripts = [self.model["configs"][item["source"]]["content"] for item in self.services["postgres"]["configs"]]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "password").write_text(environment["POSTGRES_PASSWORD"])
            if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
                shutil.chown(folder, "postgres")
                as_user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
            start, data = [*as_user, "env", f"--chdir={folder}"], ["-D", "data"]
            login = ["--username", environment["POSTGRES_USER"], "--pwfile=password", "--auth=scram-sha-256"]
            subprocess.run(
                [*start, _find("initdb"), *data, *login, "-E", "UTF8", "-N"], check=True, capture_output=True
            )
            sql = "\n".join([f"CREATE DATABASE {environment['POSTGRES_DB']};", *scripts, ""]).encode()
            single = [*start, _find("postgres"), "--single", *data, "postgres"]
            subprocess.run(single, input=sql, check=True, capture_output=True)
            yield [*start, *command, *data, "-h", HOST, "-k", folder]


def _find(program):
    return shutil.which(program) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"), default=program)
