"""What no route may answer with a crash."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.store.database import open_database
from fewframes_studio.server.app import create_app
from tests.support.dashboard import large_project, stored_project, token_in
from tests.support.studio import config

GOOD = {"project": "3.1", "schema": config(), "action": "TASKS_CREATED", "tasks": [{"id": 1, "data": {"a": 1}}]}
ROUTES = ["/setup", "/predict", "/webhook"]


def good_with(value):
    return json.dumps(GOOD).encode()[:-1] + b', "more": ' + value + b"}"


BODIES = {
    "empty": b"",
    "cut short": b"{",
    "list": b"[]",
    "no project": b"{}",
    "deep": good_with(b"[" * 2000 + b"]" * 2000),
    "not UTF-8": good_with(b'"\xff"'),
    "UTF-16": json.dumps(GOOD).encode("utf-16"),
    "lone surrogate": good_with(rb'"\ud800"'),
    "long number": good_with(b"9" * 5000),
    "NaN": good_with(b"NaN"),
    "entities": b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>',
    **{f"project {p}": json.dumps(GOOD | {"project": p}).encode() for p in ("x", 1e99, 10**30, -1, True, [3], {})},
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_every_route_refuses_malformed_json(make_app, http, database, body):
    stored_project(database, 1, "Ours")
    stranger = make_app().test_client()
    paths = {re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule) for rule in http.application.url_map.iter_rules()}
    for path in (re.sub(r"<[^>]*>", "1", path) for path in paths):
        for client in (http, stranger) if body else (http,):
            status = client.post(path, data=body, content_type="application/json").status_code
            assert status == 400 if path in ROUTES else 400 <= status < 500, path


@pytest.mark.parametrize(
    ("route", "change"),
    [
        ("/webhook", {"action": ["a"]}),
        *(("/predict", {"tasks": t}) for t in ({}, [1], [{"id": "1"}], [{"id": 2**63}], [{"id": 1, "data": []}])),
        *(("/setup", {"extra_params": p}) for p in (1, [], "[" * 5000, '{"\\ud800": 1}', {"batch_size": 10**400})),
        ("/setup", {"schema": None}),
        ("/setup", {"schema": config().replace("<View>", "<View>&#xD800;")}),
        ("/setup", {"schema": config().replace("<View>", "<View>\0")}),
        ("/setup", {"schema": '<!DOCTYPE a [<!ENTITY b "c">]>' + config()}),
        ("/setup", {"schema": '<!DOCTYPE a [<!ATTLIST View b CDATA "c">]>' + config()}),
        ("/setup", {"schema": "<View>" * 5000 + config() + "</View>" * 5000}),
    ],
)
def test_wrong_types_and_odd_xml_get_a_400(database, route, change):
    http = create_app(database).test_client()
    assert http.post(route, json=GOOD, buffered=True).status_code == 200
    reply = http.post(route, json=GOOD | change)
    assert (reply.status_code, list(reply.json)) == (400, ["error"])


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    database = open_database(None, tmp_path_factory.mktemp("store"))
    yield create_app(database).test_client()
    database.kw["bind"].dispose()


KEYS = st.sampled_from(["id", "data", "concepts", "teams", "finished", "strategy", "start_from", "detector", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from([*GOOD, "extra_params"]), VALUES)
def test_any_value_is_taken_or_refused(backend, key, value):
    statuses = {backend.post(route, json=GOOD | {key: value}, buffered=True).status_code for route in ROUTES}
    assert statuses <= {200, 400}


@pytest.mark.parametrize(
    "odd",
    ["%00", "9" * 30, *(pytest.param(odd, marks=pytest.mark.slow, id=odd[:3]) for odd in ("%ff%ed%a0%80", "9" * 5000))],
)
def test_odd_addresses_and_forms_are_not_crashes(http, database, tmp_path, odd):
    large_project(database, tmp_path, 1, videos=1, frames=500)
    stored_project(database, 2, "Concepts", mode="concepts")
    form = f"csrf_token={token_in(http.get('/dashboard/'))}&password={odd}"
    query = "&".join(f"{key}={odd}" for key in ("page", "q", "sort", "frame", "first", "concept", "label", "next"))
    for rule in http.application.url_map.iter_rules():
        # These go on to Label Studio, or end the session.
        if rule.endpoint.endswith(("settings.form", "pause", "log_out")):
            continue
        pattern = re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule)
        for project, video in (("1", "v0"), ("1", odd), ("2", odd), (odd, odd)):
            path = re.sub(r"<[^>]*project_id>", project, pattern).replace("<fingerprint>", video)
            path = re.sub(r"<[^>]*>", odd, path)
            for method in rule.methods & {"GET", "POST"}:
                sent = {"data": form, "content_type": "application/x-www-form-urlencoded"} if method == "POST" else {}
                with http.open(f"{path}?{query}", method=method, **sent) as reply:
                    assert reply.status_code < 500, (method, rule.rule, project)
