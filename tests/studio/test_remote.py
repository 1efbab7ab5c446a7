"""Against a real label-studio-ml backend: as our detector, and as the reference for our own replies."""

from types import SimpleNamespace

import pytest
import requests

from fewframes.detection.catalogue import REMOTE, build_detector
from fewframes.detection.detector import LabelledFrame
from fewframes.errors import FewframesError
from fewframes.matching import f1_score
from fewframes.settings import LoopSettings
from fewframes.store.database import open_database
from fewframes.video.video import Video
from fewframes_studio.demo.processes import HOST, free_port
from fewframes_studio.labelstudio.config import Label
from fewframes_studio.remote.frame_server import frame_server
from fewframes_studio.remote.image_tasks import image_config, read_prediction
from fewframes_studio.server import app as app_module
from tests.support.backend import run_command
from tests.support.clips import CLASSES
from tests.support.peer import run_peer
from tests.support.studio import config

LABELS = [Label(name, name) for name in CLASSES]


@pytest.fixture
def peer(tmp_path):
    with run_peer(tmp_path / "peer") as url:
        yield url


@pytest.fixture(scope="module")
def video(scene):
    return Video.open(scene.path)


def build(name, engine):
    return build_detector(CLASSES, LoopSettings(detector=name), engine)


def test_the_backend_learns_from_human_frames(peer, engine, scene, video):
    detector = build(peer + "/", engine)
    detector.train([LabelledFrame(video, 0, scene.boxes(0))], [], seed=0)
    found = list(detector.detect(video, range(5, 55, 5)))
    assert f1_score(found, [scene.boxes(frame) for frame in range(5, 55, 5)]) == 1
    assert found[0].confidence == pytest.approx([0.9, 0.9])


def test_the_command_line_takes_a_url(peer, scene, tmp_path):
    (tmp_path / "seen.txt").write_text(scene.mot_rows([0]))
    options = ["--labels", "seen.txt", "--count", 3, "--classes", ",".join(CLASSES), "--detector", peer]
    environment = {"FEWFRAMES_DATA_DIR": str(tmp_path), "FEWFRAMES_DETECTOR_WAIT_S": "1"}
    done = run_command("pick", scene.path, *options, folder=tmp_path, environment=environment)
    assert len(set(done.stdout.split())) == 3, done.stderr


def test_failures_name_the_cause_and_not_the_password(peer, engine, video):
    with pytest.raises(FewframesError, match="needs FEWFRAMES_DETECTOR_URL"):
        build(REMOTE, engine)
    for url, cause in ((f"http://{HOST}:{free_port()}", "cannot reach .*start it"), (f"{peer}/wrong", "404")):
        with pytest.raises(FewframesError, match=cause) as raised:
            next(build(url.replace("//", "//me:sesame@"), engine).detect(video, [0]))
        assert "sesame" not in str(raised.value)


@pytest.mark.parametrize("reply", [{}, {"results": []}, {"results": ["x"]}, {"results": [{"result": [{}]}]}])
def test_unreadable_predictions_are_explained(engine, video, monkeypatch, reply):
    detector = build(f"http://{HOST}:{free_port()}", engine)
    monkeypatch.setattr(detector._client, "post", lambda *_: reply)
    with pytest.raises(FewframesError, match="one prediction for each task"):
        next(detector.detect(video, [0]))


def test_a_box_without_a_score_takes_the_prediction_s_and_other_labels_are_dropped(video):
    box = {"x": 10, "y": 20, "width": 30, "height": 40}
    result = [{"type": "rectanglelabels", "value": {**box, "rectanglelabels": [name]}} for name in ("gadget", "cat")]
    boxes = read_prediction([{"result": result, "score": 0.5}], LABELS, video)
    assert boxes.probabilities.tolist() == [[0, 0.5]]
    assert boxes.xyxy[0] == pytest.approx([0.1, 0.2, 0.4, 0.6])
    assert not read_prediction([], LABELS, video)


def test_only_offered_frames_can_be_fetched():
    server = frame_server(HOST)
    url = server.offer(lambda: b"picture")
    assert requests.get(url).content == b"picture"
    server.withdraw(url)
    assert requests.get(url).status_code == 404


def test_our_replies_have_the_wire_format_of_a_real_backend(peer, tmp_path, monkeypatch, request):
    """The keys are those that Label Studio reads."""
    prediction = {"result": [], "score": 0.5, "model_version": "v"}
    task = {"id": 1, "data": {"image": frame_server(HOST).offer(lambda: b"P6 1 1 255 abc")}}
    stored = SimpleNamespace(data=task["data"], our_predictions=[prediction], has_incomplete_tracks=False)
    monkeypatch.setattr(app_module, "stored_task", lambda *_: stored)
    database = open_database(None, tmp_path)
    request.addfinalizer(database.kw["bind"].dispose)
    http = app_module.create_app(database).test_client()

    def both(method, route, body=None):
        ours = http.open(route, method=method, json=body)
        theirs = requests.request(method, peer + route, json=body and body | {"schema": image_config(LABELS)})
        assert ours.status_code // 100 == theirs.status_code // 100 == 2
        assert ours.content_type == theirs.headers["Content-Type"]
        return ours.json, theirs.json()

    ours, theirs = both("GET", "/health")
    assert ours["status"] == theirs["status"]
    ours, theirs = both("POST", "/setup", {"project": "3.1798882521", "schema": config()})
    assert shape(ours) == shape(theirs) == {"model_version": str}
    ours, theirs = both("POST", "/predict", {"project": "3.1798882521", "tasks": [task, task]})
    assert [*map(shape, ours["results"])] == [*map(shape, theirs["results"])] == [shape(prediction)] * 2
    assert ours.keys() <= theirs.keys()
    ours, theirs = both("POST", "/webhook", {"action": "START_TRAINING", "project": {"id": 3}})
    assert type(ours) is type(theirs) is dict


def shape(reply):
    return {key: type(value) for key, value in reply.items()}
