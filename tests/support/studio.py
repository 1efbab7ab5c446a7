"""Driving a real Label Studio as its users do. The benchmarks use this too."""

import secrets
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import requests

from fewframes_studio.demo.label_studio import label_studio
from fewframes_studio.demo.processes import HOST, free_port, running
from fewframes_studio.labelstudio.client import ApiError, Client
from fewframes_studio.labelstudio.companion import FRAMES, find_companion
from fewframes_studio.labelstudio.protocol import MODEL_VERSION
from fewframes_studio.labelstudio.rectangles import to_rectangle
from tests.support.environments import build_empty_database, install_label_studio
from tests.support.relay import relay

FEWFRAMES = [sys.executable, "-m", "fewframes_studio"]
PASSWORD = "test-password-1"
WATCHED = {"PYTHONPATH": str(Path(__file__).with_name("inside_studio"))}
"""For a Label Studio in a set-up that may call out in ways that we have not turned off: it then fails, and logs it."""


def config(labels=("widget", "gadget"), video='frameRate="25"', extra=""):
    """Tag and field names differ from the template's on purpose."""
    choices = "".join(f'<Label value="{label}"/>' for label in labels)
    return (
        f'<View><Labels name="kinds" toName="film">{choices}</Labels><Video name="film" value="$clip" {video}/>'
        f'<VideoRectangle name="outline" toName="film"/>{extra}</View>'
    )


def wait_for(condition, seconds=60, every=0.25):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(every)
    return value


class User(Client):
    def create_project(self, title, label_config, videos=(), **fields):
        project = self.post("/api/projects", {"title": title, "label_config": label_config, **fields})
        if videos:
            self.add_videos(project, videos)
        return project

    def add_videos(self, project, videos, **task):
        paths = [self.upload(project["id"], [(video.name, video.read_bytes())])[0] for video in videos]
        return self.add_tasks(project, [{"data": {"clip": path}, **task} for path in paths])

    def add_tasks(self, project, tasks):
        return self.import_tasks(project["id"], tasks)

    def reread(self, project):
        return self.get(f"/api/projects/{project['id']}")

    def all_tasks(self, project):
        return list(self.pages("/api/tasks", "tasks", 100, project=project["id"], fields="all"))

    def predictions(self, project):
        """Ours, by task id."""
        found = self.get("/api/predictions", project=project["id"])
        return {prediction["task"]: prediction for prediction in found if prediction["model_version"] == MODEL_VERSION}

    def frames_project(self, project):
        """The companion, once it serves tasks in our order."""
        frames = find_companion(self, project, FRAMES)
        return frames if frames and frames["model_version"] == MODEL_VERSION else None

    def next_task(self, project):
        """Label All Tasks."""
        try:
            return self.post("/api/dm/actions", {}, id="next_task", project=project["id"])
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def submit(self, task, result, **fields):
        parent = task["predictions"][0]["id"] if task["predictions"] else None
        body = {"result": result, "parent_prediction": parent, "lead_time": 3.5, **fields}
        return self.post(f"/api/tasks/{task['id']}/annotations", body)


def frame_result(boxes, classes):
    region = {"from_name": "box", "to_name": "image", "type": "rectanglelabels", "origin": "manual"}
    return [
        {**region, "id": f"r{index}", "value": {**to_rectangle(xyxy), "rectanglelabels": [classes[class_id]]}}
        for index, (xyxy, class_id) in enumerate(zip(boxes.xyxy, boxes.class_ids, strict=True))
        if class_id >= 0
    ]


@dataclass
class Studio:
    url: str
    token: str
    admin: User
    local_files: Path
    stack: ExitStack
    start: Callable

    def __post_init__(self):
        self._process = self.stack.enter_context(self.start())

    @contextmanager
    def stopped(self):
        self._process.terminate()
        self._process.wait()
        yield
        self.__post_init__()

    def sign_up(self):
        email = f"{secrets.token_hex(4)}@example.com"
        with requests.Session() as browser:
            browser.get(f"{self.url}/user/signup/")
            form = {"email": email, "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            browser.post(f"{self.url}/user/signup/", form, allow_redirects=False).raise_for_status()
            token = browser.get(f"{self.url}/api/current-user/token").json()["token"]
        return self.stack.enter_context(closing(User(self.url, token)))


@contextmanager
def run_studio(folder, python=None, sub_path="", token=None, **switches):
    port, token, local_files = free_port(), token or secrets.token_hex(20), folder / "files"
    local_files.mkdir(parents=True, exist_ok=True)
    environment = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "DISABLE_SIGNUP_WITHOUT_LINK": "false",
        "fflag_feat_utc_210_prediction_validation_15082025": "true",
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(local_files),
        **switches,
    }
    url = f"http://{HOST}:{port}"
    with ExitStack() as stack:
        if sub_path:
            url = environment["LABEL_STUDIO_HOST"] = stack.enter_context(relay(port, sub_path))
        python = python or install_label_studio()
        database_path = folder / "label-studio" / "label_studio.sqlite3"
        if not database_path.exists():
            database_path.parent.mkdir(exist_ok=True)
            shutil.copy(build_empty_database(python), database_path)
        start = partial(label_studio, python, folder, port, PASSWORD, token, environment)
        yield Studio(url, token, stack.enter_context(closing(User(url, token))), local_files, stack, start)
    assert "OUTBOUND CALL" not in (folder / "label-studio.log").read_text()


@contextmanager
def run_redis(folder):
    port = free_port()
    with running(["redis-server", "--bind", HOST, "--port", str(port), "--save", ""], folder / "redis.log", {}, port):
        yield f"redis://{HOST}:{port}/0"
