"""The guards that need a real server or a real Label Studio. Everything that is called runs on loopback."""

import pytest
import requests

from fewframes.errors import VideoError
from fewframes_studio.demo.processes import free_port
from fewframes_studio.labelstudio.media import browser_address, download
from fewframes_studio.settings import ServerSettings
from tests.support.backend import run_command
from tests.support.file_server import CONTENT, server
from tests.support.studio import config


def test_the_server_refuses_to_listen_beyond_loopback_without_a_secret(tmp_path):
    options = ["--host", "0.0.0.0", "--port", free_port()]
    done = run_command("serve", *options, folder=tmp_path, environment={"FEWFRAMES_DATA_DIR": "data"})
    assert done.returncode == 1
    assert "set FEWFRAMES_SECRET" in done.stderr


def test_the_hostname_in_a_request_is_never_called(admin, backend):
    project = admin.create_project("Hostname", config())
    backend.connect(project, frame_tasks=False)
    due_at = backend.settle(project).due_at
    with server() as (elsewhere, asked):
        body = {"project": project["id"], "schema": config(["news"]), "hostname": elsewhere, "access_token": "x"}
        assert requests.post(f"{backend.url}/setup", json=body, auth=("", "a secret")).ok
        assert backend.settle(project).due_at > due_at
    assert asked == []


def test_a_private_storage_endpoint_is_reached_only_if_allowed_and_without_the_token(admin, studio, tmp_path):
    project, uri = admin.create_project("Storage", config()), "s3://bucket/my clip.mp4"
    [task_id] = admin.add_tasks(project, [{"clip": uri}])
    login = {"aws_access_key_id": "id", "aws_secret_access_key": "key", "region_name": "us-east-1"}
    with server() as (endpoint, asked):
        storage = {"project": project["id"], "bucket": "bucket", "s3_endpoint": endpoint, "presign": True}
        admin.post("/api/storages/s3/", storage | login)
        host = endpoint.removeprefix("http://")
        with pytest.raises(VideoError, match=f"{host} is a private"):
            download(admin, ServerSettings(_env_file=None), task_id, uri, tmp_path / "video")
        download(admin, ServerSettings(_env_file=None, allowed_hosts=host), task_id, uri, tmp_path / "video")
    [(path, credentials)] = asked
    assert (path.partition("?")[0], credentials) == ("/bucket/my%20clip.mp4", None)
    assert (tmp_path / "video").read_bytes() == CONTENT
    assert admin.send("GET", browser_address(admin, task_id, uri)).headers["Location"].startswith(endpoint)


def test_label_studio_still_refuses_other_private_addresses(admin):
    """The tests' Label Studio has the documented variables, with which the other tests get webhooks."""
    project = admin.create_project("Guarded", config())
    with server(address=("127.0.0.2", 0)) as (url, received_requests):
        replies = [
            admin.send("POST", f"/api/projects/{project['id']}/import", data={"url": f"{url}/tasks.json"}),
            admin.send("POST", "/api/webhooks/", json={"project": project["id"], "url": url}),
            admin.send("POST", "/api/ml/", json={"project": project["id"], "url": url}),
        ]
    assert ["reserved network address" in reply.text for reply in replies] == [True] * 3
    assert received_requests == []


def test_an_import_that_is_replayed_without_its_annotations_is_made_again(admin, monkeypatch):
    project, post, stripped = admin.create_project("Replayed", config()), admin.post, []

    def as_when_locked(path, tasks, **params):
        stripped.append(not stripped)
        return post(path, [{"data": task["data"]} for task in tasks] if stripped[-1] else tasks, **params)

    monkeypatch.setattr(admin, "post", as_when_locked)
    task_ids = admin.import_tasks(project["id"], [{"data": {"clip": "a"}, "annotations": [{"result": []}]}])
    assert [(task["id"], len(task["annotations"])) for task in admin.all_tasks(project)] == [(*task_ids, 1)]
