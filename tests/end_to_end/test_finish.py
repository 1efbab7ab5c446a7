"""Accepting and exporting a project's tracks."""

import json

import numpy as np
import pytest

from fewframes.mot import read_boxes
from tests.end_to_end.test_video_tasks import TIMELINE, drawn_tracks
from tests.support import clips
from tests.support.studio import config, frame_result


def run(backend, *arguments):
    done = backend.command(*arguments)
    assert done.returncode == 0, done.stderr
    return done


def export(backend, project, out, format_name="mot", options=()):
    run(backend, "export", project["id"], "--format", format_name, "--out", out, *options)
    contents = json.loads((out / "contents.json").read_text())
    return {video["tasks"][0]: video for video in contents["videos"]}, contents["problems"]


def annotations(admin, project):
    """As Label Studio's own export has them."""
    tasks = admin.get(f"/api/projects/{project['id']}/export", exportType="JSON")
    return {task["id"]: task["annotations"] for task in tasks}


def test_tracks_are_accepted_and_exported(studio, admin, backend, scene, tmp_path):
    project = admin.create_project("Finish", config(extra=TIMELINE))
    other, page = clips.scene(tmp_path / "scene.mp4", 12, seed=1), tmp_path / "page.mp4"
    page.write_text("<html>Sign in</html>")
    drawn, filled, drafted, broken = admin.add_videos(project, [scene.path, other.path, other.path, page])
    [empty] = admin.add_videos(project, [clips.encode(tmp_path / "empty.mp4", [clips.backdrop(0)] * 3)])
    studio.sign_up().post(f"/api/tasks/{drafted}/drafts", {"result": []})

    # Before any training the predictions are blank, which does not mean that there are no objects.
    backend.connect(project, batch_size=6)
    backend.settle(project)
    assert f"task {filled}: its video has not been scored yet" in run(backend, "accept", project["id"]).stderr
    assert annotations(admin, project) == {}

    frame_tasks = admin.all_tasks(admin.frames_project(project))
    asked = next(task for task in frame_tasks if task["data"]["source_task"] in (filled, drafted))
    seen = round(asked["data"]["timestamp"] * 25)
    admin.submit(asked, frame_result(other.boxes(seen), clips.CLASSES))
    admin.post(f"/api/tasks/{drawn}/annotations", {"result": drawn_tracks(scene, [0, 20, 40, 59])})
    backend.settle(project)
    backend.connect(project, frame_tasks=False)
    backend.settle(project)
    before, learner, predictions = annotations(admin, project), backend.learner(project), admin.predictions(project)
    assert {region["type"] for region in predictions[filled]["result"]} == {"videorectangle", "timelinelabels"}

    done = run(backend, "accept", project["id"])
    assert "1 accepted, 1 already annotated, 3 skipped" in done.stdout
    assert f"task {empty}: its video is unverified" in done.stderr
    assert f"task {drafted}: someone has a draft" in done.stderr
    assert f"task {broken}: the file is not a video" in done.stderr
    assert "1 accepted, 2 already annotated" in run(backend, "accept", project["id"], "--include-unverified").stdout
    after = annotations(admin, project)
    [accepted] = after.pop(filled)
    assert [annotation["result"] for annotation in after.pop(empty)] == [[]]
    assert after == before
    assert (accepted["ground_truth"], accepted["last_action"]) == (False, "prediction")
    assert [(region["value"], region["meta"]["text"]) for region in accepted["result"]] == [
        (region["value"], ["Accepted from fewframes"])
        for region in predictions[filled]["result"]
        if region["type"] == "videorectangle"
    ]
    backend.settle(project)
    assert backend.learner(project) == learner

    videos, problems = export(backend, project, tmp_path / "first", options=["--include-unverified"])
    assert list(problems) == [f"task {broken}"]
    assert [(v["name"], v["tasks"], v["source"], v["human_frames"]) for _, v in sorted(videos.items())] == [
        (f"{drawn}-scene", [drawn], "annotation", [1, 21, 41, 60]),
        (f"{filled}-scene", [filled, drafted], "fewframes", [seen + 1]),
        (f"{empty}-empty", [empty], "fewframes", []),
    ]
    boxes = read_boxes(tmp_path / "first" / f"{drawn}-scene" / "gt" / "gt.txt", 60, (320, 240))
    assert boxes.boxes_on(10, 2).xyxy == pytest.approx(scene.truth[[0, 20]].mean(axis=0), abs=1e-4)
    boxes = read_boxes(tmp_path / "first" / f"{filled}-scene" / "gt" / "gt.txt", 12, (320, 240))
    exact = boxes.boxes_on(seen, 2)
    assert exact.xyxy[np.argsort(exact.class_ids)] == pytest.approx(other.truth[seen], abs=1e-4)
    assert len(boxes.listed) > 6

    # From here no round runs. A change makes the accepted annotation a person's, and a new video stays unscored.
    run(backend, "disconnect", project["id"])
    admin.patch(f"/api/annotations/{accepted['id']}", {"result": accepted["result"][1:]})
    [late] = admin.add_videos(project, [clips.scene(tmp_path / "late.mp4", 5, seed=2).path])
    videos, problems = export(backend, project, tmp_path / "second", "coco")
    assert videos[filled]["source"] == "annotation"
    assert problems[f"task {late}"].startswith("the project is not connected")
    assert len(list((tmp_path / "second" / "images" / "default").iterdir())) == 60 + 12
    assert "unverified" in problems[f"task {empty}"]
    assert late not in admin.predictions(project)


def test_untouched_annotations_keep_answers_and_track_edits_reach_the_model(admin, backend, tmp_path):
    choices = '<Choices name="weather" toName="film"><Choice value="rain"/></Choices>'
    pose = '<Choices name="pose" toName="film" perRegion="true"><Choice value="upright"/></Choices>'
    project = admin.create_project("Track edits", config(extra=choices + pose))
    scene = clips.scene(tmp_path / "scene.mp4", 20)
    [task_id] = admin.add_videos(project, [scene.path])
    backend.connect(project, batch_size=2, labels_per_round=1)
    backend.settle(project)
    answered_frames = []
    for task in admin.all_tasks(admin.frames_project(project))[:2]:
        answered_frames.append(round(task["data"]["timestamp"] * 25))
        admin.submit(task, frame_result(scene.boxes(answered_frames[-1]), clips.CLASSES))
    backend.settle(project)
    [task] = admin.all_tasks(project)
    shown = task["predictions"][0]["result"]
    admin.submit(task, shown)
    choice = {"to_name": "film", "type": "choices"}
    admin.submit(task, [choice | {"from_name": "weather", "value": {"choices": ["rain"]}}])

    videos, problems = export(backend, project, tmp_path / "untouched")
    assert (videos[task_id]["source"], videos[task_id]["verified"], problems) == ("fewframes", True, {})
    assert videos[task_id]["human_frames"] == sorted(frame + 1 for frame in answered_frames)
    assert len((tmp_path / "untouched" / f"{task_id}-scene" / "gt" / "gt.txt").read_text().splitlines()) == 40

    # Delete the widget, and relabel the gadget as a widget.
    [kept] = [region for region in shown if region["value"]["labels"] == ["gadget"]]
    kept["value"]["labels"] = ["widget"]
    attribute = choice | {"id": kept["id"], "from_name": "pose", "value": {"choices": ["upright"]}}
    learned = backend.learner(project)["learned"]
    admin.submit(task, [kept, attribute])
    backend.settle(project)
    assert backend.learner(project)["learned"].keys() > learned.keys()
    [predicted] = admin.predictions(project)[task_id]["result"]
    assert predicted["value"]["labels"] == ["widget"]
    assert predicted["value"]["sequence"][0]["y"] == pytest.approx(kept["value"]["sequence"][0]["y"], abs=3)

    videos, problems = export(backend, project, tmp_path / "edited", "coco")
    boxes = json.loads((tmp_path / "edited" / "annotations" / "instances_default.json").read_text())["annotations"]
    assert [(box["category_id"], box["attributes"]["pose"]) for box in boxes] == [(1, "upright")] * 20
    assert [subject.rpartition(" ")[0] for subject in problems] == ["boxes of annotation"] * 2
