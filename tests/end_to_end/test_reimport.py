"""A project and its companion are exported as JSON, and imported into new projects."""

import pytest

from fewframes_studio.labelstudio.companion import source_id_of
from tests.end_to_end import test_concepts
from tests.end_to_end.test_frame_loop import answer, start
from tests.support import clips, films

pytestmark = pytest.mark.slow


def export_tasks(admin, project):
    tasks = admin.get(f"/api/projects/{project['id']}/export", exportType="JSON", download_all_tasks=True)
    # The export lists predictions by id, which Label Studio's own prediction validation refuses.
    return [task | {"predictions": []} for task in tasks]


def import_project(admin, tasks, **fields):
    project = admin.post("/api/projects", {"title": "Imported", **fields})
    admin.add_tasks(project, tasks)
    return project


def list_companion_ids(admin, project):
    return [
        other["id"] for other in admin.pages("/api/projects", "results", 100) if source_id_of(other) == project["id"]
    ]


def test_an_imported_frames_project_is_adopted_and_gets_new_images(admin, backend, tmp_path):
    scene = clips.scene(tmp_path / "scene.mp4", 30, seed=21)
    original, original_frames = start(admin, backend, scene, "Exported", batch_size=2)
    answer(admin, original_frames, scene, 2)
    backend.settle(original)
    settings = {key: original_frames[key] for key in ("label_config", "description")}
    frames = import_project(admin, export_tasks(admin, original_frames), **settings)
    project = import_project(admin, export_tasks(admin, original), label_config=original["label_config"])
    backend.connect(project, batch_size=2)

    assert backend.settle(project).companion_id == frames["id"]
    assert list_companion_ids(admin, project) == [frames["id"]]
    assert list_companion_ids(admin, original) == [original_frames["id"]]
    assert backend.learner(project)["learned"] == backend.learner(original)["learned"] != {}
    admin.delete(f"/api/projects/{original_frames['id']}")
    assert all(admin.send("GET", task["data"]["image"]).ok for task in admin.all_tasks(frames))
    answer(admin, frames, scene, 1)
    assert backend.settle(project).problems == {}


def test_a_concepts_project_that_is_imported_after_connecting_is_adopted(admin, backend, tmp_path):
    film = films.film(tmp_path / "film.mp4", count=6, seed=50)
    original, original_companion = test_concepts.start(admin, backend, film, "Exported tags", view="grid", grid_size=3)
    test_concepts.answer(admin, original_companion, film)
    headline = backend.settle(original).headline
    project = import_project(admin, export_tasks(admin, original), label_config=original["label_config"])
    backend.connect(project, view="grid", grid_size=3)
    assert backend.settle(project).headline.endswith("0 labels")

    companion = import_project(admin, export_tasks(admin, original_companion))
    backend.schedule.update(project["id"], due_at=0)
    row = backend.settle(project)
    assert (row.companion_id, row.headline, row.problems) == (companion["id"], headline, {})
    assert list_companion_ids(admin, project) == [companion["id"]]
    assert f"/upload/{companion['id']}/" in admin.next_task(companion)["data"]["cells"][0]
