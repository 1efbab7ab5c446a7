"""Faults between us and Label Studio, injected by a server on loopback."""

import json
import socket
from contextlib import closing, contextmanager

import pytest

from fewframes_studio.labelstudio import client as client_module
from fewframes_studio.labelstudio import retrying
from fewframes_studio.labelstudio.client import ApiError, Client
from tests.support.file_server import replying

DROPPED = None
CUT_OFF = (200, {"Content-Length": 100}, b'{"id"')
BAD_GATEWAY = (502, {}, b"<html>")
NOT_FOUND = (404, {}, b'{"detail": "Not found."}')


def ok(**body):
    return 200, {}, json.dumps(body).encode()


def too_many(retry_after):
    return 429, {"Retry-After": retry_after}, b"<html>"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(retrying, "sleep", pauses.append)
    return pauses


@contextmanager
def client_of(*replies, token="token"):
    """Each reply must be asked for, and no more."""
    with replying(*replies) as (url, asked), closing(Client(url, token)) as client:
        yield client
    assert len(asked) == len(replies)


@pytest.mark.parametrize("fault", [DROPPED, CUT_OFF, BAD_GATEWAY])
def test_a_read_is_repeated_but_not_a_post_that_may_have_been_taken(fault):
    with client_of(fault, ok(id=1)) as client:
        assert client.get("/api/projects/1") == {"id": 1}
    with client_of(fault) as client, pytest.raises(ApiError):
        client.post("/api/projects", {})
    with client_of(*[fault] * 4) as client, pytest.raises(ApiError):
        client.get("/api/projects/1")


def test_the_token_exchange_is_repeated():
    with client_of(BAD_GATEWAY, ok(access="a"), ok(id=1), token="a.personal.token") as client:
        assert client.post("/api/projects", {}) == {"id": 1}


def test_a_post_that_was_turned_away_is_sent_again_after_the_wait_asked_for(pauses):
    with client_of(too_many("7"), too_many("soon"), ok(id=1)) as client:
        assert client.post("/api/projects", {}) == {"id": 1}
    assert pauses == [7, 0.6]


def test_a_long_wait_is_reported_and_not_sat_out(pauses):
    with client_of(too_many("3600")) as client, pytest.raises(ApiError, match="rate limit"):
        client.get("/api/projects")
    assert pauses == []


def test_a_refused_connection_is_tried_again_but_a_slow_reply_is_not(pauses, monkeypatch):
    monkeypatch.setattr(client_module, "TIMEOUT_S", (5, 0.05))
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with closing(Client(f"http://127.0.0.1:{silent.getsockname()[1]}", "token")) as client:
            with pytest.raises(ApiError, match="ConnectionError"):
                client.post("/api/projects", {})
            silent.listen()
            with pytest.raises(ApiError, match="ReadTimeout"):
                client.get("/api/projects")
    assert len(pauses) == 3


def test_a_deletion_whose_reply_was_lost_succeeds():
    with client_of(DROPPED, NOT_FOUND) as client:
        assert client.delete("/api/ml/1") is None


@pytest.mark.parametrize(
    ("reply", "message"),
    [((200, {}, b""), "without JSON"), ((404, {}, b"<html>"), "without JSON"), ((413, {}, b"<html>"), "size")],
)
def test_a_proxys_reply_is_not_taken_for_label_studios(reply, message):
    with client_of(reply) as client, pytest.raises(ApiError, match=message):
        client.find("/api/projects/1")
