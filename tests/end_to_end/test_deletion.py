"""Deleting tasks and projects in a real Label Studio, `purge`, and starting with another instance."""

import shutil

import pytest
from sqlalchemy import select

from fewframes.store.tables import AnswerRow
from fewframes.video.video import fingerprint_of
from fewframes_studio.demo.processes import free_port
from fewframes_studio.labelstudio.companion import identity_of
from tests.support import clips, films
from tests.support.backend import run_backend
from tests.support.relay import relay
from tests.support.studio import config, frame_result, run_studio, wait_for


def list_files(backend, name):
    return [path for path in (backend.folder / "data").rglob(f"*{name}*") if path.is_file()]


def read_journal(backend, project):
    query = select(AnswerRow.task_data).where(AnswerRow.identity.startswith(identity_of(project)))
    with backend.database() as session:
        return str(session.scalars(query).all())


def list_annotations(admin, project):
    return {task["id"]: task["annotations"] for task in admin.all_tasks(project) if task["annotations"]}


def start_box_project(admin, backend, scenes):
    """Connect a project and answer all of its first frames. Return it and its frames project."""
    project = admin.create_project("Deletion", config(clips.CLASSES), [scene.path for scene in scenes])
    backend.connect(project, batch_size=2 * len(scenes))
    backend.settle(project)
    frames = admin.frames_project(project)
    by_fingerprint = {fingerprint_of(scene.path): scene for scene in scenes}
    for task in admin.all_tasks(frames):
        boxes = by_fingerprint[task["data"]["fingerprint"]].boxes(round(task["data"]["timestamp"] * 25))
        admin.submit(task, frame_result(boxes, clips.CLASSES))
    backend.settle(project)
    return project, frames


@pytest.mark.slow
def test_a_deleted_task_and_a_deleted_project_leave_no_data(admin, backend, tmp_path):
    scenes = [clips.scene(tmp_path / f"{seed}.mp4", count=30, seed=seed) for seed in (4201, 4202)]
    deleted, kept = (fingerprint_of(scene.path) for scene in scenes)
    project, frames = start_box_project(admin, backend, scenes)
    directory = backend.folder / "data" / "projects" / identity_of(project)
    (directory / "downloads").mkdir()
    (directory / "downloads" / "coco.zip").touch()
    annotations = list_annotations(admin, frames)
    assert {"videos", "indexes", "detections"} <= {path.parent.name for path in list_files(backend, deleted)}
    assert deleted in read_journal(backend, project)

    admin.delete(f"/api/tasks/{min(task['id'] for task in admin.all_tasks(project))}")
    backend.settle(project)
    backend.schedule.hint(project["id"])  # A later round must not journal the answers again.
    backend.settle(project)
    assert list_files(backend, deleted) + list(directory.glob("downloads/*")) == []
    assert deleted not in read_journal(backend, project)
    assert kept in read_journal(backend, project)
    assert list_files(backend, kept)

    admin.delete(f"/api/projects/{project['id']}")
    backend.schedule.hint(project["id"])  # In place of the poll.
    wait_for(lambda: not list_files(backend, identity_of(project)))
    assert (list_files(backend, kept), read_journal(backend, project), directory.exists()) == ([], "[]", False)
    assert list_annotations(admin, frames) == annotations


@pytest.mark.slow
def test_purge_removes_a_connected_concept_project_after_a_task_was_deleted(admin, backend, tmp_path):
    paths = [films.film(tmp_path / f"{seed}.mp4", count=2, seed=seed).path for seed in (4210, 4220)]
    deleted, kept = map(fingerprint_of, paths)
    project = admin.create_project("Purge", films.concept_config(), paths)
    backend.connect(project)
    backend.settle(project)
    concepts = films.concepts_project(admin, project)
    for task in admin.all_tasks(concepts):
        admin.submit(task, films.concept_result(task, ["Negative"]))
    backend.settle(project)
    annotations = list_annotations(admin, concepts)
    assert deleted in read_journal(backend, project)
    assert ".zip" in {path.suffix for path in list_files(backend, deleted)}

    admin.delete(f"/api/tasks/{min(task['id'] for task in admin.all_tasks(project))}")
    backend.settle(project)
    assert list_files(backend, deleted) == []
    assert deleted not in read_journal(backend, project)
    assert kept in read_journal(backend, project)

    result = backend.command("purge", project["id"])
    assert result.returncode == 0, result.stderr
    assert "Disconnected “Purge”" in result.stdout
    assert "1 thumbnail archive" in result.stdout
    wait_for(lambda: backend.schedule.get(project["id"]) is None)
    assert list_files(backend, kept) + list_files(backend, identity_of(project)) == []
    assert read_journal(backend, project) == "[]"
    assert list_annotations(admin, concepts) == annotations


@pytest.mark.slow
def test_a_start_with_another_instance_loses_nothing(studio, admin, stub_model, scene, tmp_path):
    port = free_port()
    with run_backend(tmp_path, studio, stub_model, port) as backend:
        project, _ = start_box_project(admin, backend, [scene])
        model = backend.learner(project)["model"]
    shutil.rmtree(tmp_path / "data" / "manifests")  # Release 0.1.0 has none.

    with run_studio(tmp_path / "other") as other, run_backend(tmp_path, other, stub_model, port) as backend:
        other_project = other.admin.create_project("Other", config(), [scene.path])
        expected = other.admin.get("/api/projects")
        wait_for(lambda: backend.schedule.get(project["id"]).problems)
        for arguments in (["status"], ["doctor"], ["connect", other_project["id"]]):
            result = backend.command(*arguments)
            assert "may name another instance" in result.stdout + result.stderr
        assert other.admin.get("/api/projects") == expected
        assert other.admin.get("/api/webhooks/", project=other_project["id"]) == []

    # The first instance again, under a new URL and with another user's token.
    token = studio.sign_up().get("/api/current-user/token")["token"]
    with relay(int(studio.url.rpartition(":")[2])) as url:
        environment = stub_model | {"LABEL_STUDIO_URL": url, "LABEL_STUDIO_API_KEY": token}
        with run_backend(tmp_path, studio, environment, port) as backend:
            wait_for(lambda: not backend.schedule.get(project["id"]).failures)
            assert backend.settle(project).problems == {}
            assert backend.learner(project)["model"] == model
            admin.delete(f"/api/projects/{project['id']}")
            backend.schedule.hint(project["id"])
            wait_for(lambda: not list_files(backend, identity_of(project)))
            assert read_journal(backend, project) == "[]"
