"""The ML-backend routes. Each answers at once from the store: Label Studio waits for them inside people's requests."""

import re
import threading
from functools import partial

from flask import Flask, Response, jsonify, redirect, request
from flask.typing import ResponseReturnValue
from sqlalchemy.exc import OperationalError
from werkzeug.exceptions import BadRequest, HTTPException

from fewframes.errors import InputError
from fewframes.limits import MOST_REQUEST_BYTES
from fewframes.store.database import Database
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio.extra_params import check_setup, setup_digest
from fewframes_studio.labelstudio.protocol import MODEL_VERSION, PROBE_PATH, PROBE_STATUS, Json
from fewframes_studio.labelstudio.tasks import stored_task
from fewframes_studio.server.access import check_request, guards_itself
from fewframes_studio.server.bodies import results_reply, takes_json
from fewframes_studio.server.webhooks import keep_answers


def create_app(database: Database, secret: str = "") -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MOST_REQUEST_BYTES
    schedule = Schedule(database)
    # Writers that meet in SQLite sleep and try again, so in a flood some would wait past Label Studio's one second.
    one_webhook_at_a_time = threading.Lock()
    app.before_request(partial(check_request, secret))

    @app.get("/")
    @app.get("/health")
    @guards_itself
    def health() -> ResponseReturnValue:
        if request.path == "/" and "text/html" in request.headers.get("Accept", ""):
            return redirect(f"{request.script_root}/dashboard/")
        return {"status": "UP"}

    @app.get(f"{PROBE_PATH}/health")
    def probe() -> tuple[Json, int]:
        return {"status": "UP"}, PROBE_STATUS

    @app.post("/setup")
    @takes_json
    def setup(body: Json) -> Json:
        """Only validates, as it also brings settings that were never saved. Its token and hostname are not used."""
        project_id = _project_id(body.get("project"))
        check_setup(_text(body, "schema"), body.get("extra_params"))
        known = schedule.get(project_id)
        # A round's own requests cause calls here, so only news may start one.
        if known is None or known.setup_digest != setup_digest(body.get("schema"), body.get("extra_params")):
            schedule.hint(project_id, urgent=True)
        return {"model_version": MODEL_VERSION}

    @app.post("/predict")
    @takes_json
    def predict(body: Json) -> Response:
        """What is not known yet arrives later, through the API."""
        project_id, tasks = _project_id(body.get("project")), body.get("tasks")
        if not isinstance(tasks, list) or not all(map(_is_task, tasks)):
            raise BadRequest("tasks must be a list of objects, with a whole number as id and an object as data")
        if isinstance(params := body.get("params"), dict) and params.get("context") is not None:
            # An interactive request: the editor would replace the person's edited regions with ours, without asking.
            return results_reply({"result": [], "model_version": MODEL_VERSION} for _ in tasks)
        schedule.hint(project_id)
        return results_reply(_stored_prediction(database, project_id, task) for task in tasks)

    @app.post("/webhook")
    @takes_json
    def webhook(body: Json) -> Json:
        """A hint: the round reads the truth from the API. Bodies hold secrets and are never logged."""
        action, project = _text(body, "action"), body.get("project")
        project_id = _project_id(project.get("id") if isinstance(project, dict) else project)
        is_answer = action.startswith("ANNOTATION")
        with one_webhook_at_a_time:
            if (source := schedule.source_of(project_id)) and is_answer:
                keep_answers(database, source.id, body)
            urgent = source is None and (is_answer or action.startswith("TASKS"))
            schedule.hint(project_id, answers=is_answer, urgent=urgent, retrain=action == "START_TRAINING")
        return {"status": "queued"}

    @app.errorhandler(InputError)
    def refuse(error: InputError) -> Response:
        response = jsonify(error=str(error))
        # Label Studio shows the admin the reason phrase, as HTML, and never the body.
        phrase = str(error)[:300].encode("ascii", "backslashreplace").decode()
        response.status = "400 " + re.sub(r"[^ -~]|[<>&]", " ", phrase)
        return response

    @app.errorhandler(OperationalError)
    def apologise(error: OperationalError) -> tuple[Json, int]:
        app.logger.error("cannot use the store: %s", error.orig)
        return {"error": "the store cannot be used: see the server's log"}, 503

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[Json, int]:
        return {"error": error.description}, error.code or 500

    return app


def _text(body: Json, key: str) -> str:
    if not isinstance(text := body.get(key), str):
        raise BadRequest(f"{key} is missing or is not text")
    return text


def _is_task(task: object) -> bool:
    if not isinstance(task, dict):
        return False
    task_id = task.get("id", 0)
    return type(task_id) is int and 0 <= task_id < 2**63 and isinstance(task.get("data", {}), dict)


def _project_id(value: object) -> int:
    """From `7`, or from `"7.1798882521"` with the creation time."""
    text = str(value) if isinstance(value, str | int | float) else ""
    if not (match := re.fullmatch(r"([0-9]{1,15})(\.\d+)?", text)):
        raise BadRequest("project is missing or is not an id")
    return int(match[1])


def _stored_prediction(database: Database, project_id: int, asked: Json) -> Json | list[Json]:
    task = stored_task(database, project_id, asked["id"]) if "id" in asked and asked.get("data") else None
    # Ids are reused, and a task's video can be replaced.
    if task is None or task.data != asked.get("data") or not task.our_predictions or task.has_incomplete_tracks:
        return []
    return {key: task.our_predictions[0][key] for key in ("result", "score", "model_version")}
