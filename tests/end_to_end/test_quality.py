"""Second looks, and stopping at a target."""

from fewframes_studio.labelstudio.human_frames import shape_at
from tests.end_to_end.test_frame_loop import answer, frame_of, open_tasks, start
from tests.support import clips
from tests.support.studio import frame_result


def test_a_missed_object_goes_to_another_person_and_a_third_decides(studio, admin, backend, scene):
    project, frames = start(admin, backend, scene, "Second looks", batch_size=6, labels_per_round=4)
    careless, careful, judge = studio.sign_up(), studio.sign_up(), admin
    answer(careful, frames, scene, 4)
    backend.settle(project)
    task = careless.next_task(frames)
    truth = frame_result(scene.boxes(frame_of(task)), clips.CLASSES)
    careless.submit(task, truth[:1])
    backend.settle(project)
    assert [task["id"] for task in admin.all_tasks(frames) if task["overlap"] > 1] == [task["id"]]
    assert careless.next_task(frames)["id"] != task["id"]

    for user in (careful, judge):
        again = user.next_task(frames)
        assert (again["id"], again["predictions"][0]["result"]) == (task["id"], [])
        user.submit(again, truth)
        backend.settle(project)
    assert [(len(t["annotations"]), t["is_labeled"]) for t in admin.all_tasks(frames) if t["overlap"] > 1] == [
        (3, True)
    ]
    [prediction] = admin.predictions(project).values()
    shown = [shape_at(region["value"]["sequence"], frame_of(task) + 1) for region in prediction["result"]]
    assert sum(shape is not None for shape in shown) == 2


def test_the_queue_empties_at_the_target_and_only_with_a_human_frame(admin, backend, scene):
    project, frames = start(admin, backend, scene, "Good enough", batch_size=4, target_quality=0.5)
    assert "0 human frames, unverified" in backend.command("status").stdout
    answer(admin, frames, scene, 2)
    backend.settle(project)
    assert admin.next_task(frames) is None
    assert "has reached 0.5" in backend.command("status").stdout

    backend.connect(project, batch_size=4, target_quality=0.999)
    backend.settle(project)
    assert "more for 0.999" in backend.command("status").stdout
    assert [task["is_labeled"] for task in open_tasks(admin, frames)] == [False] * 8
