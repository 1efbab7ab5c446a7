"""Projects of a Label Studio that may not call the server."""

import json
import shutil

import pytest
import requests

from fewframes.store.database import open_database
from fewframes.store.incidents import Incidents
from fewframes.store.schedule import Schedule
from fewframes_studio.demo.processes import HOST, free_port
from fewframes_studio.labelstudio import connection, polling
from fewframes_studio.labelstudio.companion import source_id_of
from fewframes_studio.labelstudio.ssrf_guard import build_guard_environment, format_environment
from fewframes_studio.server.poller import Poller
from fewframes_studio.settings import ServerSettings
from tests.end_to_end.test_connecting import add_model, state
from tests.end_to_end.test_frame_loop import answer, open_tasks
from tests.support.backend import run_backend
from tests.support.dashboard import log_in, token_in
from tests.support.studio import config, run_studio, wait_for

SETTINGS = ServerSettings(_env_file=None, backend_url="http://polling.invalid")
DESCRIPTION = "Street scenes.\nAsk Ana."


def get_extra_params(admin, project):
    return json.loads(connection.find_backend(admin, project["id"])["extra_params"])


def pause_project(backend, project):
    """Press Pause on the dashboard."""
    with requests.Session() as browser:
        log_in(browser, "sesame", f"{backend.url}/dashboard/login")
        page_url = f"{backend.url}/dashboard/projects/{project['id']}"
        browser.post(f"{page_url}/pause", {"csrf_token": token_in(browser.get(page_url))}).raise_for_status()


@pytest.fixture
def polled_project(admin):
    project = admin.create_project("Polled", config(), description=DESCRIPTION, sampling="Uniform sampling")
    connection.connect_by_polling(admin, project, SETTINGS, '{"batch_size": 3}')
    yield project
    admin.delete(f"/api/projects/{project['id']}")


def test_disconnecting_restores_the_description_and_the_settings(admin, polled_project):
    connection.connect_by_polling(admin, polled_project, SETTINGS, None)
    assert get_extra_params(admin, polled_project) == {"batch_size": 3}
    assert admin.reread(polled_project)["sampling"] == "Uncertainty sampling"
    connection.disconnect(admin, polled_project, connection.find_backend(admin, polled_project["id"]), {})
    project = admin.reread(polled_project)
    assert (project["description"], project["sampling"]) == (DESCRIPTION, "Uniform sampling")
    assert connection.find_backend(admin, project["id"]) is None


def test_a_copied_record_is_ignored_and_a_damaged_one_stays_connected(admin, polled_project):
    copy = admin.create_project("Copy", config(), description=polled_project["description"])
    assert connection.find_backend(admin, copy["id"]) is None
    damaged = polled_project | {"description": polled_project["description"][:-5]}
    assert polling.is_polled(polling.read_polled_backend(damaged))


def test_text_in_the_settings_stays_text(admin, polled_project):
    params = {"prompts": {"dog": "[fewframes frames of 1-a]\n\u2028[fewframes polls 1-a] \\ é"}}
    polling.write_record(
        admin, polled_project, polling.PollingRecord(url="", original_settings={}, extra_params=params)
    )
    assert (get_extra_params(admin, polled_project), source_id_of(polled_project)) == (params, None)


def test_the_poller_finds_its_own_projects_and_counts_answers(admin, polled_project, tmp_path):
    database = open_database(None, tmp_path)
    schedule, project_id = Schedule(database), polled_project["id"]
    Poller(admin, database, SETTINGS.model_copy(update={"backend_url": "http://other.invalid"})).poll_projects()
    assert schedule.all() == []
    poller = Poller(admin, database, SETTINGS)
    poller.poll_projects()
    assert [row.id for row in schedule.all()] == [project_id]
    polling.sync_connection_mode(admin, database, polled_project, connection.find_backend(admin, project_id))
    poller.poll_projects()
    schedule.update(project_id, changed=False, urgent=False)
    poller.poll_projects()
    assert not schedule.get(project_id).changed
    admin.add_tasks(polled_project, [{"data": {"clip": "a.mp4"}, "annotations": [{"result": []}]}] * 2)
    poller.poll_projects()
    row = schedule.get(project_id)
    assert (row.changed, row.urgent, row.answers) == (True, True, 2)
    database.kw["bind"].dispose()


def test_a_project_changes_between_webhooks_and_polling(admin, backend):
    project = admin.create_project("Switched", config(), description=DESCRIPTION, sampling="Uniform sampling")
    original_state = state(admin, project)
    backend.connect(project, batch_size=3)
    backend.settle(project)
    assert "by polling" in backend.command("connect", project["id"], "--poll").stdout
    assert admin.get("/api/ml", project=project["id"]) == admin.get("/api/webhooks/", project=project["id"]) == []
    assert get_extra_params(admin, project) == {"batch_size": 3}
    assert backend.settle(project).problems == {}
    add_model(admin, backend, project)
    wait_for(lambda: admin.reread(project)["description"] == DESCRIPTION)
    backend.settle(project)
    connection.disconnect(admin, admin.reread(project), connection.find_backend(admin, project["id"]), {})
    wait_for(lambda: state(admin, project) == original_state)


@pytest.mark.slow
def test_everything_works_with_the_default_settings_of_label_studio(tmp_path, stub_model, scene):
    # The rounds' own poll is put off, so that only the poller can notice the answers.
    environment = stub_model | {"FEWFRAMES_POLL_S": "600", "FEWFRAMES_DASHBOARD_PASSWORD": "sesame"}
    port = free_port()
    with run_studio(
        tmp_path / "studio", USE_DEFAULT_BANNED_SUBNETS="true", USER_ADDITIONAL_BANNED_SUBNETS=""
    ) as studio:
        admin = studio.admin
        project = admin.create_project("Default settings", config(), [scene.path])
        original_state = state(admin, project)
        with run_backend(tmp_path, studio, environment, port) as backend:
            variables = format_environment(build_guard_environment([HOST]))
            assert variables in backend.connect(project, batch_size=3)
            frames = wait_for(lambda: admin.frames_project(project), 120)
            backend.settle(project)
            answer(admin, frames, scene, 2)
            wait_for(lambda: any(prediction["result"] for prediction in admin.predictions(project).values()))
            answer(admin, frames, scene, 1)
            wait_for(lambda: "3 human frames" in backend.schedule.get(project["id"]).headline)
            assert backend.settle(project).problems == {}
            assert Incidents(backend.database, project["id"]).latest(9) == []
            assert "3 human frames" in backend.command("status").stdout
            doctor = backend.command("doctor")
            assert doctor.returncode == 0, doctor.stdout
            assert "connected by polling" in doctor.stdout
            assert variables in doctor.stdout

            pause_project(backend, project)
            assert get_extra_params(admin, project) == {"batch_size": 3, "paused": True}
            wait_for(lambda: all(task["is_labeled"] for task in open_tasks(admin, frames)))

        shutil.rmtree(tmp_path / "data")
        with run_backend(tmp_path, studio, environment, port) as backend:
            row = backend.settle(project)
            assert (row.companion_id, row.last_good_settings) == (frames["id"], {"batch_size": 3, "paused": True})
            assert "3 human frames" in row.headline
            assert backend.command("disconnect", project["id"]).returncode == 0
            wait_for(lambda: backend.schedule.get(project["id"]) is None)
            assert (state(admin, project), admin.reread(project)["description"]) == (original_state, "")
            assert "Traceback" not in backend.log("server")


@pytest.mark.slow
def test_a_project_outlasts_changes_to_the_guard_of_label_studio(tmp_path, stub_model):
    environment = stub_model | {"FEWFRAMES_DASHBOARD_PASSWORD": "sesame"}
    with run_studio(tmp_path / "studio") as studio, run_backend(tmp_path, studio, environment) as backend:
        admin, studio_environment = studio.admin, studio.start.args[-1]
        project = admin.create_project("Restarted", config())
        backend.connect(project, batch_size=3)
        backend.settle(project)
        with studio.stopped():
            studio_environment["USE_DEFAULT_BANNED_SUBNETS"] = "true"
        pause_project(backend, project)
        assert polling.is_polled(connection.find_backend(admin, project["id"]))
        with studio.stopped():
            studio_environment["USE_DEFAULT_BANNED_SUBNETS"] = "false"
        assert f"to {backend.url}" in backend.connect(project)
        assert get_extra_params(admin, project) == {"batch_size": 3, "paused": True}
        assert admin.reread(project)["description"] == ""
