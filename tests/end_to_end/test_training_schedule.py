"""When trainings run, and what a single worker does meanwhile."""

from contextlib import ExitStack

import pytest

from fewframes_studio.reports.state import State
from tests.end_to_end.test_frame_loop import answer, open_tasks, start
from tests.support import clips
from tests.support.backend import run_backend
from tests.support.stub_detector import block_training
from tests.support.studio import run_redis, wait_for


@pytest.fixture(params=["local", pytest.param("rq", marks=pytest.mark.slow)])
def single_worker_backend(request, tmp_path, studio, stub_model):
    """It trains on the last answers after 2 s."""
    environment = stub_model | {"FEWFRAMES_IDLE_TRAINING_S": "2", "FEWFRAMES_POLL_S": "3600"}
    with ExitStack() as stack:
        if request.param == "rq":
            environment["REDIS_URL"] = stack.enter_context(run_redis(tmp_path))
        backend = stack.enter_context(run_backend(tmp_path, studio, environment))
        yield backend
        assert "Traceback" not in "".join(map(backend.log, backend.processes))


def test_queues_are_refilled_during_a_training_and_the_last_answers_follow(admin, single_worker_backend, tmp_path):
    backend = single_worker_backend
    scene = clips.scene(tmp_path / "short.mp4", 20)
    settings = {"batch_size": 2, "labels_per_round": 50}
    busy, busy_frames = start(admin, backend, scene, "In training", **settings)
    other, other_frames = start(admin, backend, scene, "Beside a training", **settings)

    def get_state_name(project):
        return State.of(backend.database, backend.schedule.get(project["id"])).name

    with block_training(backend.folder / "data"):
        answer(admin, busy_frames, scene, 2)
        wait_for(lambda: get_state_name(busy) == "Training")
        backend.schedule.hint(other["id"], retrain=True)
        # One answer more than each queue holds.
        for frames in (other_frames, busy_frames):
            answer(admin, frames, scene, len(open_tasks(admin, frames)) + 1)
        assert [backend.learner(project)["trainings"] for project in (busy, other)] == [0, 0]
        assert backend.schedule.get(other["id"]).retrains == 1

    for project, frames in ((other, other_frames), (busy, busy_frames)):
        wait_for(lambda project=project: get_state_name(project) == "Up to date", every=0.05)
        tasks = admin.all_tasks(frames)
        assert len(backend.learner(project)["learned"]) == sum(bool(task["annotations"]) for task in tasks)
        assert len({task["data"]["timestamp"] for task in tasks}) == len(tasks)
        assert all(task["predictions"][0]["result"] for task in open_tasks(admin, frames)[:2])
