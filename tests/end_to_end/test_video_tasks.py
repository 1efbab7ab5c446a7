"""Working in the video tasks themselves."""

import copy
import shutil

import requests

from fewframes_studio.labelstudio.companion import FRAMES, find_companion
from fewframes_studio.labelstudio.rectangles import to_rectangle
from tests.support import clips
from tests.support.studio import config

TIMELINE = '<TimelineLabels name="todo" toName="film"><Label value="Check"/><Label value="Done"/></TimelineLabels>'


def drawn_tracks(scene, frames):
    region = {"from_name": "outline", "to_name": "film", "type": "videorectangle"}
    return [
        {
            **region,
            "value": {
                "labels": [clips.CLASSES[class_id]],
                "framesCount": len(scene.truth),
                "duration": len(scene.truth) / 25,
                "sequence": [
                    {"frame": f + 1, "time": (f + 1) / 25, "enabled": True, **to_rectangle(scene.truth[f, index])}
                    for f in frames
                ],
            },
        }
        for index, class_id in enumerate(scene.class_ids)
    ]


def learned_frames(backend, project):
    return sorted(int(key.rpartition("-")[2]) for key in backend.learner(project)["learned"])


def test_old_annotations_train_and_unedited_tracks_do_not(admin, backend, scene, tmp_path):
    project = admin.create_project("Videos only", config())
    admin.add_videos(project, [scene.path], annotations=[{"result": drawn_tracks(scene, [0, 20, 40, 59])}])
    others = [clips.scene(tmp_path / f"{seed}.mp4", 8, seed).path for seed in range(1, 5)]
    admin.add_videos(project, others * 2)
    backend.connect(project, frame_tasks=False)
    backend.settle(project)
    assert find_companion(admin, project, FRAMES) is None
    assert learned_frames(backend, project) == [0, 20, 40, 59]
    predictions = admin.predictions(project)
    assert len(predictions) == 9
    assert all(prediction["result"] and 0 <= prediction["score"] < 1 for prediction in predictions.values())

    scores = []
    for _ in range(7):
        task = admin.next_task(project)
        scores.append(task["predictions"][0]["score"])
        admin.submit(task, task["predictions"][0]["result"])
    backend.settle(project)
    assert scores == sorted(scores)
    assert len(set(scores)) > 1
    assert backend.learner(project)["trainings"] == 1
    assert learned_frames(backend, project) == [0, 20, 40, 59]

    task = admin.next_task(project)
    result = copy.deepcopy(task["predictions"][0]["result"])
    result[0]["value"]["sequence"][-1]["x"] += 1
    admin.submit(task, result)
    backend.settle(project)
    assert learned_frames(backend, project) == sorted([0, 20, 40, 59, result[0]["value"]["sequence"][-1]["frame"] - 1])


def test_chosen_frames_are_marked_on_the_timeline_and_done_counts(admin, backend, scene):
    project = admin.create_project("Marks", config(extra=TIMELINE), [scene.path])
    backend.connect(project, frame_tasks=False, batch_size=4)
    backend.settle(project)
    task = admin.next_task(project)
    marks = copy.deepcopy(task["predictions"][0]["result"])
    assert [mark["value"]["ranges"][0]["start"] for mark in marks] == [1, 21, 40, 60]

    marks[1]["value"]["timelinelabels"] = ["Done"]
    admin.submit(task, marks + drawn_tracks(scene, [19, 22]))
    backend.settle(project)
    assert learned_frames(backend, project) == [19, 20, 22]


def test_a_bad_video_is_reported_and_the_others_go_on(studio, admin, backend, scene, tmp_path):
    project = admin.create_project("Mixed bag", config())
    folder = studio.local_files / "my clips"
    folder.mkdir()
    shutil.copy(scene.path, folder / "a b.mp4")
    admin.post("/api/storages/localfiles", {"project": project["id"], "path": str(folder)})
    page = tmp_path / "page.mp4"
    page.write_text("<html>Sign in</html>")
    [not_video] = admin.add_videos(project, [page])
    addresses = ["/data/local-files/?d=my%20clips/a%20b.mp4", "/data/local-files/?d=my%20clips/no.mp4", str(scene.path)]
    local, missing, on_our_disk = admin.add_tasks(project, [{"data": {"clip": address}} for address in addresses])
    backend.connect(project, batch_size=2)
    problems = backend.settle(project).problems
    assert set(problems) == {f"task {task}" for task in (not_video, missing, on_our_disk)}
    assert "not a video" in problems[f"task {not_video}"]
    assert "404" in problems[f"task {missing}"]
    assert f"task {missing}: " in backend.command("status").stdout
    assert admin.next_task(project)["id"] == local
    assert {admin.predictions(project)[task]["score"] for task in (not_video, missing, on_our_disk)} == {1}
    assert {task["data"]["source_task"] for task in admin.all_tasks(admin.frames_project(project))} == {local}


def test_a_replaced_video_leaves_nothing_stale(admin, backend, scene, tmp_path):
    project = admin.create_project("Replaced", config())
    annotation = {"result": drawn_tracks(scene, [0, 30])}
    admin.add_videos(project, [scene.path], annotations=[annotation])
    [task_id] = admin.add_videos(project, [clips.scene(tmp_path / "old.mp4", 40, seed=3).path])
    backend.connect(project, batch_size=2)
    backend.settle(project)
    frames = admin.frames_project(project)
    stale = [task["id"] for task in admin.all_tasks(frames) if task["data"]["source_task"] == task_id]

    short = clips.scene(tmp_path / "new.mp4", 10, seed=4).path
    admin.patch(
        f"/api/tasks/{task_id}", {"data": {"clip": admin.upload(project["id"], [("new.mp4", short.read_bytes())])[0]}}
    )
    backend.schedule.hint(project["id"])  # In place of the poll.
    backend.settle(project)
    tracks = admin.predictions(project)[task_id]["result"]
    assert max(track["value"]["sequence"][-1]["frame"] for track in tracks) == 10
    assert {admin.predictions(frames)[task]["score"] for task in stale} == {1}

    tasks = [admin.get(f"/api/tasks/{task_id}"), *({"id": 10**6 + n, "data": {}} for n in range(500))]
    reply = requests.post(
        f"{backend.url}/predict", json={"project": f"{project['id']}.1", "tasks": tasks}, auth=("", "a secret")
    )
    assert reply.json()["results"][1:] == [[]] * 500
