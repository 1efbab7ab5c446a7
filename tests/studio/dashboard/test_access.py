import os
import re

import pytest

from fewframes.errors import InputError
from fewframes.store.schedule import Schedule
from fewframes_studio.server.access import check_exposure, guards_itself
from fewframes_studio.server.password import password_path
from fewframes_studio.settings import ServerSettings
from tests.support.dashboard import log_in, stored_project, token_in


def test_without_a_secret_only_health_and_the_login_page_answer(make_app, database):
    stored_project(database, 1, "Private")
    app, answered = make_app(secret="for webhooks"), set()
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<[^>]+>", lambda part: re.sub(r"<any\((\w+).*|<.*", r"\1", part[0]) or "1", rule.rule)
        # The backend's secret opens nothing of the dashboard.
        auth = ("fewframes", "for webhooks") if path.startswith("/dashboard") else None
        for method in rule.methods - {"OPTIONS", "HEAD"}:
            reply = app.test_client().open(path, method=method, auth=auth)
            if reply.status_code != 401 and not reply.headers.get("Location", "").startswith("/dashboard/login"):
                answered.add(path)
    assert answered == {"/", "/health", "/dashboard/login", "/teams/1/1"}
    assert app.test_client().get("/teams/1/1").status_code == 404  # Its token is its secret.
    assert log_in(app.test_client(), "for webhooks").status_code == 403


def test_a_route_with_its_own_secret_is_exempt(make_app):
    app = make_app(secret="for webhooks")
    app.get("/teams/<token>", endpoint="team")(guards_itself(lambda token: token))
    assert app.test_client().get("/teams/abc").text == "abc"


def test_a_browser_is_sent_from_the_root_to_the_dashboard(http):
    assert http.get("/", headers={"Accept": "text/html,*/*"}).location == "/dashboard/"
    assert http.get("/").json == http.get("/health", headers={"Accept": "text/html"}).json == {"status": "UP"}


def test_a_password_is_made_once_for_its_owner_alone_and_a_new_one_ends_sessions(make_app, tmp_path):
    http = make_app(dashboard_password="").test_client()
    assert password_path(tmp_path).stat().st_mode & 0o777 == 0o600
    assert log_in(http, password_path(tmp_path).read_text().strip()).status_code == 303
    for password, status in (("", 200), ("another", 303)):
        restarted = make_app(dashboard_password=password).test_client()
        restarted.set_cookie("fewframes", http.get_cookie("fewframes", path="/dashboard").value)
        assert restarted.get("/dashboard/").status_code == status
    with pytest.raises(InputError, match="must not be FEWFRAMES_SECRET"):
        make_app(secret="sesame")


def test_guessing_is_throttled_for_each_address(make_app):
    app = make_app()
    http, neighbour = app.test_client(), app.test_client()
    assert [log_in(http, "güess").status_code for _ in range(11)] == [403] * 10 + [429]
    assert "Too many attempts" in log_in(http, "sesame").text
    neighbour.environ_base["REMOTE_ADDR"] = "127.0.0.2"
    assert log_in(neighbour, "sesame").status_code == 303


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/dashboard/projects/1?a=b", "/dashboard/projects/1?a=b"),
        ("//example.com", "/dashboard/"),
        ("/dashboard/..//x", "/dashboard/"),
    ],
)
def test_login_leads_only_to_our_own_pages(make_app, wanted, reached):
    assert log_in(make_app().test_client(), "sesame", f"/dashboard/login?next={wanted}").location == reached


def test_a_post_needs_the_token_of_its_own_session(http, make_app, database):
    stored_project(database, 1, "Street")
    ours, others = token_in(http.get("/dashboard/")), token_in(make_app().test_client().get("/dashboard/login"))
    replies = [http.post("/dashboard/projects/1/retrain", data={"csrf_token": token}) for token in ("", others, ours)]
    assert ([reply.status_code for reply in replies], Schedule(database).get(1).retrains) == ([400, 400, 303], 1)
    http.post("/dashboard/logout", data={"csrf_token": ours})
    assert http.get("/dashboard/").status_code == 303


def test_web_pages_cannot_use_a_loopback_server(http, database):
    hint = {"action": "START_TRAINING", "project": 1}
    assert http.post("/webhook", json=hint, headers={"Origin": "http://localhost"}).status_code == 403
    assert Schedule(database).all() == []
    statuses = [
        http.get("/dashboard/login", headers={"Host": host}).status_code
        for host in ("rebound.example:9090", "[::1]:9090", "[::1]")
    ]
    assert statuses == [421, 200, 200]


def test_pages_and_the_cookie_are_locked_down(make_app):
    reply = make_app(public_url="https://example.com/ff/", secret="s").test_client().get("/dashboard/login")
    assert {"Secure", "HttpOnly", "SameSite=Lax", "Path=/ff/dashboard"} <= set(reply.headers["Set-Cookie"].split("; "))
    assert {"script-src 'self'", "frame-ancestors 'none'"} <= set(reply.headers["Content-Security-Policy"].split("; "))
    assert reply.headers["Cache-Control"] == "no-store"


def test_a_public_address_needs_the_secret_even_on_loopback():
    with pytest.raises(InputError, match="FEWFRAMES_PUBLIC_URL, set FEWFRAMES_SECRET"):
        check_exposure(ServerSettings(_env_file=None, public_url="https://example.com"), "127.0.0.1")


def get_status_with_cookie(app, cookie):
    client = app.test_client()
    client.set_cookie("fewframes", cookie)
    return client.get("/dashboard/").status_code


def create_session(client):
    log_in(client, "sesame")
    return client.get_cookie("fewframes", path="/dashboard").value


def test_log_out_revokes_only_its_own_cookie_also_after_a_restart(make_app):
    app = make_app()
    client = app.test_client()
    cookies = [create_session(client), create_session(app.test_client())]
    assert [get_status_with_cookie(app, cookie) for cookie in cookies] == [200, 200]
    client.post("/dashboard/logout", data={"csrf_token": token_in(client.get("/dashboard/"))})
    for server in (app, make_app()):
        assert [get_status_with_cookie(server, cookie) for cookie in cookies] == [303, 200]


def test_a_second_login_revokes_the_cookie_that_it_replaces(make_app):
    app = make_app()
    client = app.test_client()
    cookies = [create_session(client), create_session(client)]
    assert [get_status_with_cookie(app, cookie) for cookie in cookies] == [303, 200]


def test_an_expired_session_is_refused_and_deleted(make_app, tmp_path):
    app = make_app()
    cookie = create_session(app.test_client())
    [session_path] = (tmp_path / "dashboard-sessions").iterdir()
    os.utime(session_path, (0, 0))
    assert get_status_with_cookie(app, cookie) == 303
    create_session(app.test_client())
    assert not session_path.exists()
