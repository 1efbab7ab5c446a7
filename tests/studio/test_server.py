import subprocess
import sys

import pytest

from fewframes.store.database import open_database
from fewframes.store.schedule import Schedule
from fewframes.store.tables import TaskRow
from fewframes_studio.labelstudio.extra_params import setup_digest
from fewframes_studio.labelstudio.protocol import MODEL_VERSION
from fewframes_studio.server.app import create_app
from tests.support.studio import config

SETUP = {"project": "3.1798882521", "schema": config(), "extra_params": ""}


@pytest.fixture
def database(tmp_path):
    database = open_database(None, tmp_path)
    yield database
    database.kw["bind"].dispose()


@pytest.fixture
def http(database):
    return create_app(database).test_client()


def test_setup_starts_a_round_only_for_news(http, database):
    schedule = Schedule(database)
    assert http.post("/setup", json=SETUP).json == {"model_version": MODEL_VERSION}
    assert schedule.get(3).changed
    schedule.update(3, changed=False, setup_digest=setup_digest(config(), None))
    http.post("/setup", json=SETUP)
    assert not schedule.get(3).changed
    http.post("/setup", json={**SETUP, "extra_params": '{"batch_size": 3}'})
    assert schedule.get(3).changed


def test_a_refusal_is_in_the_reason_phrase_as_plain_text(http):
    reply = http.post("/setup", json={**SETUP, "extra_params": {"<b>\r\nX: é": 1}})
    assert reply.status.startswith("400  b   x: \\xe9 is not a setting")


def test_webhooks_are_hints(http, database):
    for action in ("ANNOTATION_CREATED", "ANNOTATIONS_DELETED", "PROJECT_UPDATED", "START_TRAINING"):
        assert http.post("/webhook", json={"action": action, "project": {"id": 3}}).status_code == 200
    row = Schedule(database).get(3)
    assert (row.changed, row.answers, row.retrains) == (True, 2, 1)


def store_task(database, track_value):
    """Store a task whose prediction has one track, and return the /predict request for it, and that prediction."""
    result = [{"id": "fewframes-1", "type": "videorectangle", "value": track_value}]
    prediction = {"result": result, "score": 0.5, "model_version": MODEL_VERSION}
    task = {"id": 7, "data": {"clip": "a.mp4"}}
    content = task | {"created_at": "", "annotations": [], "predictions": [prediction], "overlap": 1}
    Schedule(database).hint(3)
    with database.begin() as session:
        session.add(TaskRow(project_id=3, listed_in=3, id=7, stamp="", content=content | {"is_labeled": False}))
    return {"project": "3.1", "tasks": [task]}, prediction


@pytest.mark.parametrize("context", [{"result": [{"id": "fewframes-1"}]}, {"result": []}])
def test_an_interactive_request_gets_no_regions(http, database, context):
    body, prediction = store_task(database, {"framesCount": 9})
    assert http.post("/predict", json=body | {"params": {"context": None}}).json["results"] == [prediction]
    [reply] = http.post("/predict", json=body | {"params": {"context": context}}).json["results"]
    assert reply["result"] == []


def test_tracks_that_validation_would_refuse_are_not_served(http, database):
    body, _ = store_task(database, {})
    assert http.post("/predict", json=body).json["results"] == [[]]


def test_with_a_secret_only_health_is_open(database):
    http = create_app(database, "sesame").test_client()
    assert http.get("/health").json == {"status": "UP"}
    statuses = [http.post("/setup", json=SETUP, auth=auth).status_code for auth in (None, ("a", "b"), ("a", "sesame"))]
    assert statuses == [401, 401, 200]


def test_the_server_loads_neither_torch_nor_video_decoders():
    imports = "import sys, fewframes_studio.cli.main, fewframes_studio.server.serving"
    code = f"{imports}; print(any(name in sys.modules for name in ('torch', 'av', 'cv2')))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
