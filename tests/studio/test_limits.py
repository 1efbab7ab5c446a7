"""The limits on what Label Studio sends and stores."""

import copy
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import requests

from fewframes import limits
from fewframes.errors import InputError
from fewframes.limits import MOST_BOXES, MOST_LABELS, MOST_REQUEST_BYTES, MOST_REQUEST_VALUES
from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.extra_params import check_setup
from fewframes_studio.labelstudio.human_frames import read_human_frames
from fewframes_studio.labelstudio.protocol import MALFORMED
from fewframes_studio.labelstudio.rectangles import read_frame_result
from fewframes_studio.labelstudio.slots import Slots
from tests.support.dashboard import served
from tests.support.environments import ROOT
from tests.support.studio import config

BOX = {"x": 10.123456, "y": 20.123456, "width": 5.123456, "height": 5.123456, "rotation": 0}
MOST_GROWTH_MB = 90
TIME = "2027-01-02T17:47:31.123456Z"


def names(count):
    return [f"label {number}" for number in range(count)]


def selection(count):
    """As /predict gets it: each task has an annotation and another model's prediction."""
    region = {"id": "a1b2c3", "from_name": "tags", "to_name": "film", "type": "choices", "value": {"choices": ["car"]}}
    answer = {"result": [region], "created_at": TIME, "updated_at": TIME} | dict.fromkeys(names(16))
    task = {"data": {"clip": "/data/upload/1/a.mp4"}, "annotations": [answer], "predictions": [answer]}
    return [{"id": number + 1, **task, **dict.fromkeys(names(20))} for number in range(count)]


def padded(more):
    return b'{"project": 1, "action": "TASKS_CREATED", "more": ' + more + b"}"


def setup(schema=None, params=None):
    return json.dumps({"project": 1, "schema": schema or config(), "extra_params": params}).encode()


def cases():
    """The route, the body and the status. Those that are taken are the costliest shapes within the limits."""
    values, room = MOST_REQUEST_VALUES - 10, MOST_REQUEST_BYTES - 100
    yield "/predict", json.dumps({"project": 1, "tasks": selection(3000)}).encode(), 200
    yield "/webhook", padded(b"[" + b"[]," * (room // 3 - 1) + b"0]"), 413
    yield "/webhook", padded(b"[" + b",".join(b'{"%d":[0]}' % n for n in range(values // 4)) + b"]"), 200
    yield "/webhook", padded(b"{" + b",".join(b'"%d":"%d"' % (n, n) for n in range(values)) + b"}"), 200
    yield "/webhook", padded(b'"' + b"a" * room + '🙂"'.encode()), 200
    yield "/setup", setup("<View>" + "<Image/>" * 200_000 + "</View>"), 400
    yield "/setup", setup(f'<View xmlns="{"a" * 10**6}">' + "<Image/>" * 20_000 + "</View>"), 400
    yield "/setup", setup(" " * (room - 100) + "<View/>"), 400
    yield "/setup", setup(params=dict.fromkeys(names(20_000), 1)), 400
    yield "/setup", setup(params=dict.fromkeys(names(values - 100), 1)), 400


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with served(tmp_path_factory.mktemp("served"), OPENBLAS_NUM_THREADS="1") as (dashboard, process, _):
        process.rlimit(psutil.RLIMIT_DATA, (600 << 20,) * 2)
        yield dashboard.removesuffix("/dashboard"), process, peak_mb(process)


def post(url, body):
    return requests.post(url, body, headers={"Content-Type": "application/json"}, timeout=30).status_code


def peak_mb(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def test_no_body_takes_the_server_much_time_or_memory(server):
    url, process, idle_mb = server
    for number, (route, body, status) in enumerate(cases()):
        before = sum(process.cpu_times()[:2])
        assert post(url + route, body) == status, number
        assert sum(process.cpu_times()[:2]) - before < 3, number
        assert peak_mb(process) < idle_mb + MOST_GROWTH_MB, number


@pytest.mark.slow
def test_large_bodies_that_come_together_take_turns(server):
    url, process, idle_mb = server
    body = padded(json.dumps(selection(3000)).encode())
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(post, [f"{url}/webhook"] * 8, [body] * 8)) == {200}
    assert peak_mb(process) < idle_mb + MOST_GROWTH_MB


@pytest.mark.parametrize("route", ["/webhook", "/predict", "/dashboard/login", "/teams/1/a"])
def test_a_huge_body_is_refused_from_its_header(server, route):
    headers = {"Content-Type": "application/json", "Content-Length": str(256 << 20)}
    request = requests.Request("POST", server[0] + route).prepare()
    request.headers.update(headers)
    with requests.Session() as session:
        assert session.send(request, timeout=10).status_code == 413


def test_a_stranger_gets_only_a_small_form_read(server):
    assert requests.post(f"{server[0]}/dashboard/login", {"password": "a" * 20_000}, timeout=10).status_code == 413


@pytest.mark.parametrize(
    "make",
    [lambda n: (config(names(n)), None), lambda n: (config(), {"concepts": names(n)})],
    ids=["boxes", "concepts"],
)
def test_labels_are_taken_up_to_the_limit(make):
    assert not check_setup(*make(MOST_LABELS)).paused
    with pytest.raises(InputError, match=r"2,?000"):
        check_setup(*make(MOST_LABELS + 1))


def test_an_answer_with_too_many_boxes_is_refused_as_it_is(scene):
    parsed, video = parse_video_config(config(["a"])), Video.open(scene.path)
    rectangle = {"type": "rectanglelabels", "value": BOX | {"rectanglelabels": ["a"]}}
    track = {"type": "videorectangle", "value": {"labels": ["a"], "sequence": [BOX | {"frame": 1}]}}
    for region, read in (
        (rectangle, lambda result: read_frame_result(result, parsed.labels, video)),
        (track, lambda result: read_human_frames(result, [], Slots(video, 25), parsed)[0]),
    ):
        assert len(read([region] * MOST_BOXES)) == MOST_BOXES
        result = [copy.deepcopy(region)] * (MOST_BOXES + 1)
        with pytest.raises(MALFORMED, match="has 2,001 boxes, and the limit is 2,000"):
            read(result)
        assert result == [region] * (MOST_BOXES + 1)


def test_every_limit_is_documented():
    table = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8").partition("## Limits")[2]
    values = {name: value for name, value in vars(limits).items() if "MOST_" in name}
    spellings = {
        name: (f"{value:,}", f"{value / limits.MB:.0f} M", f"{value // 10**6} mega") for name, value in values.items()
    }
    assert [name for name in values if not any(spelling in table for spelling in spellings[name])] == []
