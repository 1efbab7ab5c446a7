"""The main job, on real Label Studio, Redis and an RQ worker."""

import cv2
import numpy as np
import pytest

from fewframes.boxes import pairwise_iou
from fewframes.detection.exported import load_detector
from fewframes.matching import f1_score
from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import Label, frame_labels
from fewframes_studio.labelstudio.human_frames import shape_at
from fewframes_studio.labelstudio.rectangles import read_frame_result, shape_of
from tests.support import clips
from tests.support.studio import config, frame_result, wait_for

LABELS = [Label(name, name) for name in clips.CLASSES]


def frame_of(task):
    return round(task["data"]["timestamp"] * 25)


def start(admin, backend, scene, title, classes=clips.CLASSES, **params):
    project = admin.create_project(title, config(classes), [scene.path])
    backend.connect(project, **params)
    frames = wait_for(lambda: admin.frames_project(project))
    backend.settle(project)
    return project, frames


def answer(user, frames, scene, count, classes=clips.CLASSES):
    answered = []
    for _ in range(count):
        task = wait_for(lambda: user.next_task(frames))
        answered.append((task, user.submit(task, frame_result(scene.boxes(frame_of(task)), classes))))
    return answered


def open_tasks(admin, frames):
    tasks = [task for task in admin.all_tasks(frames) if not task["annotations"]]
    return sorted(tasks, key=lambda task: task["predictions"][0]["score"])


def prefill_f1(tasks, scene):
    video = Video.open(scene.path)
    found = [read_frame_result(task["predictions"][0]["result"], LABELS, video) for task in tasks]
    return f1_score(found, [scene.boxes(frame_of(task)) for task in tasks])


def test_answers_retrain_reorder_and_improve_the_prefill(admin, real_backend, scene, tmp_path):
    backend = real_backend
    project, frames = start(admin, backend, scene, "The loop")
    first = open_tasks(admin, frames)
    assert frames["title"] == "The loop · frames"
    assert admin.get("/api/ml", project=frames["id"]) == []
    assert sorted(map(frame_of, first)) == [0, 7, 13, 20, 26, 33, 39, 46, 52, 59]
    assert prefill_f1(first, scene) == 0
    jpeg = np.frombuffer(admin.send("GET", first[0]["data"]["image"]).content, np.uint8)
    assert clips.read_stamp(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)) == frame_of(first[0])

    answered = answer(admin, frames, scene, 1)
    backend.settle(project)
    assert backend.learner(project)["trainings"] == 0
    answered += answer(admin, frames, scene, 1)
    backend.settle(project)
    assert backend.learner(project)["trainings"] == 1
    assert [task["id"] for task, _ in answered] == [task["id"] for task in first[:2]]
    second = open_tasks(admin, frames)
    assert len(second) == 20
    assert [task["id"] for task in second[:8]] != [task["id"] for task in first[2:]]

    answered += answer(admin, frames, scene, 8)
    backend.settle(project)
    assert backend.learner(project)["trainings"] == 2
    assert prefill_f1(open_tasks(admin, frames), scene) > 0.9
    everything = admin.all_tasks(frames)
    assert len({frame_of(task) for task in everything}) == len(everything)
    assert {len(task["predictions"]) for task in everything} == {1}
    assert {task["predictions"][0]["id"] for task in first} <= {task["predictions"][0]["id"] for task in everything}

    [prediction] = admin.predictions(project).values()
    tracks = {region["value"]["labels"][0]: region["value"]["sequence"] for region in prediction["result"]}
    assert len(prediction["result"]) == len(tracks) == 2
    assert 0 <= prediction["score"] < 0.5
    for task, annotation in answered:
        for region in annotation["result"]:
            shown = shape_at(tracks[region["value"]["rectanglelabels"][0]], frame_of(task) + 1)
            assert np.allclose(shown, shape_of(region["value"]), atol=0.002)
    assert all(len(sequence) < 40 and not sequence[-1]["enabled"] for sequence in tracks.values())

    export = backend.command("export", project["id"], "--format", "model", "--out", tmp_path / "model")
    assert export.returncode == 0, export.stderr
    detections = load_detector(tmp_path / "model")(Video.open(scene.path).picture(30))
    assert (pairwise_iou(scene.truth[30], detections.confident().xyxy).max(axis=1) > 0.5).all()


def test_several_annotators_get_different_tasks_and_can_submit_across_a_round(studio, admin, backend, scene):
    project, frames = start(admin, backend, scene, "A team", batch_size=4)
    queue, team = open_tasks(admin, frames), [studio.sign_up(), studio.sign_up()]
    held = [user.next_task(frames) for user in team]
    assert [task["id"] for task in held] == [task["id"] for task in queue[:2]]

    answer(admin, frames, scene, 2)
    backend.settle(project)
    assert admin.predictions(frames)[held[0]["id"]]["result"] != held[0]["predictions"][0]["result"]
    for user, task in zip(team, held, strict=True):
        user.submit(task, frame_result(scene.boxes(frame_of(task)), clips.CLASSES))
    backend.settle(project)
    assert len(open_tasks(admin, frames)) == 2 * 4 * 3


@pytest.mark.slow
def test_two_projects_with_different_labels_share_a_server(admin, backend, scene, tmp_path):
    other_scene, other_classes = clips.scene(tmp_path / "other.mp4", 30, seed=5, class_ids=[0]), ['箱 "<a>" & b']
    escaped = ["箱 &quot;&lt;a&gt;&quot; &amp; b"]
    project, frames = start(admin, backend, scene, "First of two", batch_size=4)
    other, other_frames = start(admin, backend, other_scene, "Second of two", escaped, batch_size=4)
    answer(admin, frames, scene, 2)
    answer(admin, other_frames, other_scene, 2, other_classes)
    for source, companion, classes in ((project, frames, clips.CLASSES), (other, other_frames, other_classes)):
        backend.settle(source)
        regions = [region for task in open_tasks(admin, companion) for region in task["predictions"][0]["result"]]
        assert {region["value"]["rectanglelabels"][0] for region in regions} == set(classes)
        assert backend.learner(source)["classes"] == classes


def test_skips_and_drafts_never_train_and_edits_and_deletions_take_effect(admin, backend, scene):
    project, frames = start(admin, backend, scene, "Second thoughts", batch_size=6, labels_per_round=1)
    skipped = admin.next_task(frames)
    result = frame_result(scene.boxes(frame_of(skipped)), clips.CLASSES)
    admin.submit(skipped, result, was_cancelled=True)
    admin.post(f"/api/tasks/{admin.next_task(frames)['id']}/drafts", {"result": result})
    backend.settle(project)
    assert backend.learner(project)["trainings"] == 0

    (_, kept), (_, deleted) = answer(admin, frames, scene, 2)
    backend.settle(project)
    before = backend.learner(project)["learned"]
    assert len(before) == 2
    assert admin.predictions(frames)[skipped["id"]]["score"] == 1

    admin.patch(f"/api/annotations/{kept['id']}", {"result": kept["result"][:1]})
    admin.delete(f"/api/annotations/{deleted['id']}")
    backend.settle(project)
    [(key, boxes)] = backend.learner(project)["learned"].items()
    assert boxes != before[key]


def test_predictions_converted_in_the_frames_project_never_train(admin, backend, scene):
    project, frames = start(admin, backend, scene, "Converted", batch_size=3, labels_per_round=1)
    answer(admin, frames, scene, 1)
    backend.settle(project)
    learned = backend.learner(project)["learned"]
    selection = {"selectedItems": {"all": True, "excluded": []}}
    admin.post("/api/dm/actions", selection, id="predictions_to_annotations", project=frames["id"])
    assert any(task["annotations"][0]["result"] for task in admin.all_tasks(frames)[1:] if task["annotations"])
    backend.settle(project)
    assert len(learned) == 1
    assert backend.learner(project)["learned"] == learned


def test_start_training_retrains_and_a_new_label_reaches_the_frames(admin, backend, scene):
    project, frames = start(admin, backend, scene, "By hand", batch_size=3)
    answer(admin, frames, scene, 1)
    [model] = admin.get("/api/ml", project=project["id"])
    assert admin.send("POST", f"/api/ml/{model['id']}/train").ok
    backend.settle(project)
    assert backend.learner(project)["trainings"] == 1

    admin.patch(f"/api/projects/{project['id']}", {"label_config": config(["widget", "gizmo"])})
    backend.settle(project)
    assert [label.name for label in frame_labels(admin.reread(frames)["label_config"])] == ["widget", "gizmo", "gadget"]
    assert backend.learner(project)["classes"] == ["widget", "gizmo"]


def test_a_deleted_frames_project_comes_back_with_its_answers(studio, admin, backend, scene):
    project, frames = start(admin, backend, scene, "Oops", batch_size=3)
    [(task, annotation)] = answer(studio.sign_up(), frames, scene, 1)
    backend.settle(project)
    admin.delete(f"/api/projects/{frames['id']}")
    backend.schedule.hint(project["id"])  # In place of the poll.
    backend.settle(project)

    [restored] = [task for task in admin.all_tasks(admin.frames_project(project)) if task["annotations"]]
    assert frame_of(restored) == frame_of(task)
    assert [(a["result"], a["completed_by"]) for a in restored["annotations"]] == [
        (annotation["result"], annotation["completed_by"])
    ]
