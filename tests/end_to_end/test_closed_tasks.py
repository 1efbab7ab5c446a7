"""Tasks that Label Studio must not serve."""

import pytest

from tests.end_to_end import test_concepts
from tests.end_to_end.test_frame_loop import start
from tests.support import films


def list_open_task_ids(admin, companion):
    return {task["id"] for task in admin.all_tasks(companion) if not task["is_labeled"]}


def test_a_pause_closes_a_skipped_frame_until_it_ends(studio, admin, backend, scene):
    project, frames = start(admin, backend, scene, "Skipped", batch_size=2)
    skipped = admin.next_task(frames)
    admin.submit(skipped, [], was_cancelled=True)
    backend.connect(project, paused=True)
    backend.settle(project)
    assert studio.sign_up().next_task(frames) is None

    backend.connect(project, paused=False)
    backend.settle(project)
    assert skipped["id"] in list_open_task_ids(admin, frames)


@pytest.mark.slow
def test_the_frame_tasks_of_a_deleted_video_are_closed(admin, backend, scene, film):
    project, frames = start(admin, backend, scene, "Deleted video", batch_size=2)
    [deleted] = admin.all_tasks(project)
    [kept_id] = admin.add_videos(project, [film.path])
    backend.settle(project)
    admin.delete(f"/api/tasks/{deleted['id']}")
    backend.settle(project)
    assert {task["data"]["source_task"] for task in admin.all_tasks(frames) if not task["is_labeled"]} == {kept_id}


@pytest.mark.slow
def test_the_concept_tasks_of_the_last_video_are_closed_when_it_is_deleted(admin, backend, tmp_path):
    film = films.film(tmp_path / "film.mp4", count=6)
    project, companion = test_concepts.start(admin, backend, film, "Deleted film", view="grid")
    assert list_open_task_ids(admin, companion)
    admin.delete(f"/api/tasks/{admin.all_tasks(project)[0]['id']}")
    backend.settle(project)
    assert list_open_task_ids(admin, companion) == set()
