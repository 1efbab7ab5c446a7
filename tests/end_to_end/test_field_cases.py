"""Things that happen to real projects."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import requests

from fewframes.store.reports import Reports
from fewframes.video.video import fingerprint_of
from fewframes_studio.labelstudio.config import frame_labels
from fewframes_studio.labelstudio.connection import backend_login
from fewframes_studio.server.password import password_path
from fewframes_studio.settings import ServerSettings
from tests.end_to_end import test_concepts
from tests.end_to_end.test_frame_loop import answer, frame_of, open_tasks, start
from tests.end_to_end.test_video_tasks import drawn_tracks, learned_frames
from tests.support import clips, films
from tests.support.dashboard import log_in, token_in
from tests.support.studio import config, frame_result, wait_for

pytestmark = pytest.mark.slow


def poll(backend, project):
    """Now, instead of within half a minute."""
    backend.schedule.update(project["id"], due_at=0)
    return backend.settle(project)


def fingerprints(backend, project):
    return set(Reports(backend.database, project["id"]).video_stamps())


def track_labels(admin, project):
    return {region["value"]["labels"][0] for one in admin.predictions(project).values() for region in one["result"]}


def test_answers_follow_a_rename_only_once_it_is_confirmed(admin, backend, scene, home, tmp_path):
    project, frames = start(admin, backend, scene, "Relabelled", batch_size=3)
    answered = answer(admin, frames, scene, 2)
    backend.settle(project)

    admin.patch(f"/api/projects/{project['id']}", {"label_config": config(["widget", "a gizmo"])})
    assert "“gadget”" in backend.settle(project).problems["removed labels"]
    assert track_labels(admin, project) == {"widget"}

    with requests.Session() as browser:
        log_in(browser, password_path(backend.folder / "data").read_text().strip(), f"{home}/login")
        page = browser.get(f"{home}/projects/{project['id']}/settings")
        assert '<option value="a gizmo">' in page.text
        form = {"csrf_token": token_in(page), "old_name": "gadget", "new_name": "a gizmo"}
        assert browser.post(f"{home}/projects/{project['id']}/renames", form | {"new_name": "x"}).status_code == 409
        assert "now count as “a gizmo”" in browser.post(f"{home}/projects/{project['id']}/renames", form).text
    assert backend.settle(project).problems == {}
    assert track_labels(admin, project) == {"widget", "a gizmo"}

    admin.delete(f"/api/projects/{frames['id']}")
    assert poll(backend, project).problems == {}
    exported = backend.command("export", project["id"], "--format", "coco", "--out", tmp_path / "coco")
    assert (exported.returncode, "no label" in exported.stdout + exported.stderr) == (0, False)

    backend.connect(project, renamed_labels={"gadget": ""})
    assert backend.settle(project).problems == {}
    assert track_labels(admin, project) == {"widget"}
    frames = admin.frames_project(project)
    assert [label.name for label in frame_labels(frames["label_config"])] == ["widget", "a gizmo", "gadget"]
    kept = [annotation["result"] for task in admin.all_tasks(frames) for annotation in task["annotations"]]
    assert sorted(kept, key=repr) == sorted((annotation["result"] for _, annotation in answered), key=repr)


def test_a_concept_keeps_its_answers_once_its_rename_is_confirmed(admin, backend, tmp_path):
    film = films.film(tmp_path / "film.mp4", count=6)
    project, companion = test_concepts.start(admin, backend, film, "Renamed", "", concepts="Ball", view="grid")
    test_concepts.answer(admin, companion, film)
    headline = backend.settle(project).headline

    backend.connect(project, concepts="Sphere")
    row = backend.settle(project)
    assert "“Ball”" in row.problems["removed labels"]
    assert row.headline.endswith(" 0 labels")
    backend.connect(project, renamed_labels={"ball": "sphere"})
    row = backend.settle(project)
    assert (row.problems, row.headline) == ({}, headline)


def test_tracks_without_the_video_length_are_written_again(studio, admin, backend, scene):
    project = admin.create_project("First release", config())
    admin.add_videos(project, [scene.path], annotations=[{"result": drawn_tracks(scene, [0, 30])}])
    backend.connect(project, frame_tasks=False)
    backend.settle(project)
    [prediction] = admin.predictions(project).values()
    assert {(track["value"]["framesCount"], track["value"]["duration"]) for track in prediction["result"]} == {
        (60, 2.4)
    }

    # Directly in the database, because prediction validation refuses such tracks.
    result = [
        track | {"value": {key: track["value"][key] for key in ("labels", "sequence")}}
        for track in prediction["result"]
    ]
    database_path = studio.local_files.parent / "label-studio" / "label_studio.sqlite3"
    with closing(sqlite3.connect(database_path, timeout=30)) as connection, connection:
        connection.execute("UPDATE prediction SET result = ? WHERE id = ?", (json.dumps(result), prediction["id"]))
    admin.patch(f"/api/tasks/{prediction['task']}", {"meta": {"touched": True}})
    assert poll(backend, project).problems == {}
    assert admin.get(f"/api/predictions/{prediction['id']}")["result"] == prediction["result"]


def test_odd_boxes_and_two_answers_to_one_frame(studio, admin, backend, scene):
    project, frames = start(admin, backend, scene, "Odd boxes", batch_size=3)
    first, second, *_ = open_tasks(admin, frames)
    turned, overhanging = result = frame_result(scene.boxes(frame_of(first)), clips.CLASSES)
    turned["value"]["rotation"], overhanging["value"]["x"] = 30, 95
    unlabelled = {**turned, "id": "bare", "type": "rectangle", "value": {"x": 1, "y": 80, "width": 9, "height": 9}}
    admin.submit(first, [*result, unlabelled])
    for user in (admin, studio.sign_up()):
        user.submit(second, frame_result(scene.boxes(frame_of(second)), clips.CLASSES))
    assert backend.settle(project).problems.keys() <= {"model"}
    assert backend.learner(project)["tried"].keys() == {
        f"{fingerprint_of(scene.path)}-{frame_of(t)}" for t in (first, second)
    }
    [prediction] = admin.predictions(project).values()
    on_first = [
        key for one in prediction["result"] for key in one["value"]["sequence"] if key["frame"] == frame_of(first) + 1
    ]
    assert (len(on_first), max(key["x"] + key["width"] for key in on_first)) == (2, 100)


def test_the_poll_finds_synced_tasks_imported_answers_and_a_replaced_file(studio, admin, backend, scene, tmp_path):
    project, folder = admin.create_project("Synced", config()), studio.local_files / "synced"
    folder.mkdir()
    backend.connect(project, batch_size=2)
    backend.settle(project)
    shutil.copy(scene.path, folder / "a.mp4")
    storage = {"project": project["id"], "path": str(folder), "use_blob_urls": True}
    [webhook] = admin.get("/api/webhooks/", project=project["id"])
    admin.delete(f"/api/webhooks/{webhook['id']}/")
    admin.post(f"/api/storages/localfiles/{admin.post('/api/storages/localfiles', storage)['id']}/sync", {})
    other = clips.scene(tmp_path / "other.mp4", 20, seed=7)
    admin.add_videos(project, [other.path], annotations=[{"result": drawn_tracks(other, [0, 19])}])
    poll(backend, project)
    assert fingerprints(backend, project) == {fingerprint_of(scene.path), fingerprint_of(other.path)}
    assert learned_frames(backend, project) == [0, 19]

    replaced = fingerprint_of(clips.scene(folder / "a.mp4", 10, seed=8).path)
    poll(backend, project)
    wait_for(lambda: fingerprints(backend, project) == {replaced, fingerprint_of(other.path)})


def test_a_reused_task_id_inherits_nothing_and_other_models_are_left_alone(admin, backend, scene, tmp_path):
    project = admin.create_project("Reused", config())
    theirs = {"model_version": "theirs", "score": 0.3, "result": drawn_tracks(scene, [3, 9])}
    admin.add_videos(
        project, [scene.path], annotations=[{"result": drawn_tracks(scene, [0, 30])}], predictions=[theirs]
    )
    [before] = admin.get("/api/predictions", project=project["id"])
    [task_id] = admin.add_videos(project, [clips.scene(tmp_path / "old.mp4", 40, seed=3).path])
    backend.connect(project, frame_tasks=False)
    backend.settle(project)
    admin.delete(f"/api/tasks/{task_id}")
    assert admin.add_videos(project, [clips.scene(tmp_path / "new.mp4", 10, seed=4).path]) == [task_id]
    backend.settle(project)
    assert max(track["value"]["sequence"][-1]["frame"] for track in admin.predictions(project)[task_id]["result"]) == 10
    assert admin.get(f"/api/predictions/{before['id']}")["result"] == before["result"]


def test_a_damaged_copy_of_a_video_is_fetched_again(admin, backend, tmp_path):
    scene = clips.scene(tmp_path / "own.mp4", 30, seed=9)
    project, frames = start(admin, backend, scene, "Damaged copy", batch_size=3)
    copy = backend.folder / "data" / "videos" / fingerprint_of(scene.path)
    copy.write_bytes(b"damaged")
    answer(admin, frames, scene, 2)
    wait_for(lambda: copy.exists() and copy.stat().st_size > 100)
    backend.settle(project)
    assert len(backend.learner(project)["learned"]) == 2


def test_label_studio_accepts_our_replies_to_predict(admin, backend, scene):
    project = admin.create_project("Interactive", config())
    admin.add_videos(project, [scene.path], annotations=[{"result": drawn_tracks(scene, [0, 30])}])
    backend.connect(project, frame_tasks=False)
    backend.settle(project)
    [prediction] = admin.predictions(project).values()
    [model] = admin.get("/api/ml", project=project["id"])
    body = {"project": project["id"], "url": model["url"], "is_interactive": True}
    admin.patch(f"/api/ml/{model['id']}", body | backend_login(ServerSettings(_env_file=None, secret="a secret")))
    request = {"task": prediction["task"], "context": {"result": prediction["result"][:1]}}
    assert admin.post(f"/api/ml/{model['id']}/interactive-annotating", request)["data"]["result"] == []

    backend.settle(project)
    admin.delete(f"/api/predictions/{prediction['id']}")
    # Reading a task that has no prediction makes Label Studio call /predict, and validate and store the reply.
    stored = admin.get(f"/api/tasks/{prediction['task']}")["predictions"]
    assert stored[0]["result"] == prediction["result"] != []
