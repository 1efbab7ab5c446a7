"""Two workers over PostgreSQL, Redis and a shared data folder."""

import pytest

from fewframes.store.chores import Chores
from tests.end_to_end.test_frame_loop import answer, start
from tests.support import clips
from tests.support.backend import run_backend
from tests.support.file_server import stalling_server
from tests.support.postgres import run_postgres
from tests.support.studio import config, run_redis, wait_for


@pytest.fixture(scope="module")
def backend(tmp_path_factory, studio, stub_model):
    folder = tmp_path_factory.mktemp("workers")
    with run_postgres() as postgres, run_redis(folder) as redis:
        environment = {"DATABASE_URL": postgres, "REDIS_URL": redis, "FEWFRAMES_ALLOWED_HOSTS": "127.0.0.1"}
        with run_backend(folder, studio, stub_model | environment) as running:
            yield running
        assert not any("Traceback" in path.read_text() for path in folder.glob("worker*.log"))


def test_a_long_chore_holds_up_neither_retraining_nor_another_project(admin, backend, scene, tmp_path):
    project, frames = start(admin, backend, scene, "Slow to fetch", batch_size=3)
    with stalling_server(clips.scene(tmp_path / "slow.mp4", 10, seed=1).path) as (url, go_on):
        admin.add_tasks(project, [{"data": {"clip": url}}])
        wait_for(
            lambda: any(chore.holder for chore in Chores(backend.database).of(project["id"]) if chore.kind == "fetch")
        )
        answer(admin, frames, scene, 2)
        wait_for(lambda: backend.learner(project)["trainings"])
        start(admin, backend, clips.scene(tmp_path / "other.mp4", 10, seed=2), "Meanwhile", batch_size=3)
        go_on.set()
        assert backend.settle(project).headline.startswith("2 videos")


@pytest.mark.slow
def test_two_workers_share_a_project(admin, backend, tmp_path):
    backend.start_worker("worker-2")
    wait_for(lambda: "ready" in backend.log("worker-2"))
    videos = [clips.scene(tmp_path / f"{seed}.mp4", 250, seed).path for seed in range(10, 16)]
    project = admin.create_project("Shared", config(), videos)
    backend.connect(project, batch_size=3)

    def are_both_scoring():
        return (
            sum(bool(chore.holder) for chore in Chores(backend.database).of(project["id"]) if chore.kind == "score")
            == 2
        )

    wait_for(are_both_scoring, every=0.02)
    assert backend.settle(project).headline.startswith("6 videos")
    assert all(prediction["score"] < 0.99 for prediction in admin.predictions(project).values())
