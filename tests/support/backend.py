"""fewframes as its users run it: separate processes, set up by the environment."""

import json
import os
import subprocess
import time
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from fewframes.store.chores import Chores
from fewframes.store.database import Database, open_database
from fewframes.store.reports import Reports
from fewframes.store.schedule import Schedule
from fewframes.store.step import Step
from fewframes_studio.cli.main import app
from fewframes_studio.demo.processes import HOST, free_port, running
from fewframes_studio.labelstudio.companion import identity_of
from tests.support.studio import FEWFRAMES, wait_for


def run_command(*arguments, folder, environment):
    command = [*FEWFRAMES, *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, check=False
    )


@dataclass
class Backend:
    url: str
    folder: Path
    environment: dict
    schedule: Schedule
    processes: dict
    database: Database
    stack: ExitStack

    def command(self, *arguments):
        return run_command(*arguments, folder=self.folder, environment=self.environment)

    def connect(self, project, **params):
        """Run the command in this process, which saves two seconds of imports."""
        with chdir(self.folder):
            arguments = ["connect", str(project["id"]), "--extra-params", json.dumps(params)]
            result = CliRunner().invoke(app, arguments, env=self.environment, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def settle(self, project, seconds=120, every=0.1):
        """Wait until the project has had its rounds, and return its row."""

        def is_idle():
            chores = Chores(self.database).of(project["id"])
            assert [chore.error for chore in chores if chore.failures > 2] == []
            row = self.schedule.get(project["id"])
            if chores or Reports(self.database, project["id"]).read(Step).name:
                return False
            assert not row or row.failures < 3, row.problems
            return row and row.identity and not row.changed and row.lease_until < time.time() < row.due_at and row

        return wait_for(is_idle, seconds, every)

    def learner(self, project):
        """What the project's model has been trained on."""
        path = self.folder / "data" / "projects" / identity_of(project) / "learner.json"
        return json.loads(path.read_text()) if path.exists() else {"trainings": 0, "learned": {}}

    def start_worker(self, name, *prefix):
        """Another one, until the backend ends."""
        command = [*prefix, *FEWFRAMES, "worker"]
        self.processes[name] = self.stack.enter_context(running(command, self.folder / f"{name}.log", self.environment))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()


@contextmanager
def run_backend(folder, studio, environment, port=None):
    """With REDIS_URL in `environment`, an RQ worker runs too."""
    port = port or free_port()
    url = f"http://{HOST}:{port}"
    environment = {
        "LABEL_STUDIO_URL": studio.url + "/",
        "LABEL_STUDIO_API_KEY": studio.token,
        "FEWFRAMES_DATA_DIR": str(folder / "data"),
        "FEWFRAMES_BACKEND_URL": url,
        # Tests count trainings, so those of idle training ask for it.
        "FEWFRAMES_IDLE_TRAINING_S": "3600",
        **environment,
    }
    with ExitStack() as stack:
        processes = {}
        if "REDIS_URL" in environment:
            processes["worker"] = stack.enter_context(
                running([*FEWFRAMES, "worker"], folder / "worker.log", environment)
            )
        serve = [*FEWFRAMES, "serve", "--port", str(port)]
        processes["server"] = stack.enter_context(running(serve, folder / "server.log", environment, port))
        database = open_database(environment.get("DATABASE_URL"), folder / "data")
        stack.callback(database.kw["bind"].dispose)
        yield Backend(url, folder, environment, Schedule(database), processes, database, stack)
