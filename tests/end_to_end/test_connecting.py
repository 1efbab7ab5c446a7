import json

import pytest
import requests

from fewframes_studio.labelstudio.client import ApiError
from fewframes_studio.labelstudio.connection import OUR_SETTINGS, ensure_webhook
from fewframes_studio.labelstudio.protocol import MODEL_VERSION
from fewframes_studio.settings import ServerSettings
from tests.end_to_end.test_frame_loop import answer, open_tasks
from tests.support.backend import run_backend
from tests.support.studio import config, wait_for


def add_model(admin, backend, project, extra_params=""):
    """Settings > Model > Connect Model."""
    login = {"auth_method": "BASIC_AUTH", "basic_auth_user": "anyone", "basic_auth_pass": "a secret"}
    body = {"project": project["id"], "url": backend.url, "title": "fewframes", "extra_params": extra_params}
    return admin.post("/api/ml/", body | login)


def state(admin, project):
    settings = {key: admin.reread(project)[key] for key in OUR_SETTINGS}
    webhooks = admin.get("/api/webhooks/", project=project["id"])
    return settings, [(hook["url"], hook["headers"], hook["send_for_all_actions"]) for hook in webhooks]


def test_the_command_and_the_settings_page_give_the_same_result(admin, backend, scene):
    by_command, by_page = (admin.create_project(title, config(), [scene.path]) for title in ("Command", "Page"))
    before = state(admin, by_page)
    backend.connect(by_command, batch_size=2)
    backend.connect(by_command, batch_size=2)
    model = add_model(admin, backend, by_page, '{"batch_size": 2}')
    for project in (by_command, by_page):
        backend.settle(project)
        assert len(admin.get("/api/ml", project=project["id"])) == 1
        assert len(open_tasks(admin, admin.frames_project(project))) == 2
    settings, [(url, headers, _)] = state(admin, by_command)
    assert state(admin, by_page) == state(admin, by_command)
    assert (settings, url) == (OUR_SETTINGS, f"{backend.url}/webhook")
    assert requests.post(url, json={"action": "PROJECT_UPDATED", "project": by_page}, headers=headers).ok
    assert requests.post(url, json={"project": by_page}).status_code == 401

    admin.delete(f"/api/ml/{model['id']}")
    backend.schedule.hint(by_page["id"])  # In place of the poll.
    wait_for(lambda: state(admin, by_page) == before)


def test_disconnecting_restores_settings_and_keeps_everyones_work(admin, backend, scene):
    project = admin.create_project("Borrowed", config(), sampling="Uniform sampling")
    theirs = {"result": [], "score": 0.25, "model_version": "another model"}
    admin.add_videos(project, [scene.path], predictions=[theirs])
    before, [their_prediction] = state(admin, project), admin.get("/api/predictions", project=project["id"])
    assert "another model" in backend.connect(project, batch_size=2)
    backend.settle(project)
    frames = admin.frames_project(project)
    [(task, annotation)] = answer(admin, frames, scene, 1)
    assert admin.reread(project)["model_version"] == MODEL_VERSION

    assert backend.command("disconnect", project["id"]).returncode == 0
    assert state(admin, project) == before
    wait_for(lambda: backend.schedule.get(project["id"]) is None)
    assert state(admin, project) == before
    assert admin.get("/api/ml", project=project["id"]) == admin.get("/api/webhooks/", project=frames["id"]) == []
    assert admin.get(f"/api/annotations/{annotation['id']}")["result"] == annotation["result"]
    assert admin.get(f"/api/predictions/{their_prediction['id']}")["updated_at"] == their_prediction["updated_at"]

    backend.connect(project, batch_size=2)
    backend.settle(project)
    assert admin.frames_project(project)["id"] == frames["id"]
    assert task["id"] not in [task["id"] for task in open_tasks(admin, frames)]


def test_wrong_settings_are_refused_by_name_and_new_ones_apply(admin, backend, scene):
    project = admin.create_project("Settings", config(), [scene.path])
    for params, named in (('{"batchsize": 3}', "did you mean batch_size"), ('{"strategy": "s9"}', "strategy: Input")):
        with pytest.raises(ApiError, match=named):
            add_model(admin, backend, project, params)
    model = add_model(admin, backend, project, '{"batch_size": 2}')
    backend.settle(project)
    login = {key: model[key] for key in ("project", "url", "auth_method", "basic_auth_user")}
    admin.patch(
        f"/api/ml/{model['id']}", {**login, "basic_auth_pass": "", "extra_params": json.dumps({"batch_size": 5})}
    )
    backend.settle(project)
    assert len(open_tasks(admin, admin.frames_project(project))) == 5


def test_commands_name_the_cause(admin, backend):
    images = admin.create_project("Images", '<View><Image name="i" value="$i"/></View>')
    assert "VideoRectangle" in backend.command("connect", images["id"]).stderr
    assert "no project 987654" in backend.command("connect", 987654).stderr
    assert "not connected" in backend.command("disconnect", images["id"]).stdout


def test_a_host_that_can_get_no_webhook_is_explained(admin):
    project = admin.create_project("No dot", config())
    with pytest.raises(ApiError, match="needs a dot"):
        ensure_webhook(admin, project["id"], {"url": "http://backend:9090"}, {}, ServerSettings(_env_file=None))


def test_without_redis_a_local_worker_runs_the_rounds(studio, admin, scene, stub_model, tmp_path):
    """Also the legacy token, and tasks that arrive with no webhook."""
    with run_backend(tmp_path, studio, {**stub_model, "FEWFRAMES_POLL_S": "2"}) as local:
        project = admin.create_project("Local", config())
        local.connect(project, batch_size=3)
        local.settle(project)
        [webhook] = admin.get("/api/webhooks/", project=project["id"])
        admin.patch(f"/api/webhooks/{webhook['id']}/", {"is_active": False})
        admin.add_videos(project, [scene.path])
        answer(admin, wait_for(lambda: admin.frames_project(project)), scene, 2)
        wait_for(lambda: any(prediction["result"] for prediction in admin.predictions(project).values()))
        assert admin.get(f"/api/webhooks/{webhook['id']}/")["is_active"]
        assert "Local" in local.command("status").stdout
        local.command("disconnect", project["id"])
        assert studio.token not in local.log("server")
