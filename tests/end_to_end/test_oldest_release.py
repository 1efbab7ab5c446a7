"""The box loop on the oldest Label Studio that we support."""

import pytest

from fewframes_studio.doctor.access import OLDEST_RELEASE
from tests.end_to_end.test_frame_loop import answer, frame_of, open_tasks, prefill_f1, start
from tests.support import clips
from tests.support.backend import run_backend
from tests.support.environments import install_oldest
from tests.support.studio import WATCHED, run_studio


@pytest.mark.slow
def test_answers_give_prefill_order_and_tracks(tmp_path, small_model, scene):
    with run_studio(tmp_path / "studio", install_oldest(), **WATCHED) as studio:
        admin = studio.admin
        login = {"LABEL_STUDIO_API_KEY": admin.post("/api/token/", {})["token"], "FEWFRAMES_SECRET": "a secret"}
        with run_backend(tmp_path / "backend", studio, small_model | login) as backend:
            project, frames = start(admin, backend, scene, "An old one", batch_size=4)
            first = open_tasks(admin, frames)
            answered = answer(admin, frames, scene, 4)
            assert backend.settle(project).problems == {}
            assert answered[0][0]["id"] == first[0]["id"]

            queue = open_tasks(admin, frames)
            assert prefill_f1(queue, scene) > 0.7
            assert {frame_of(task) for task in queue}.isdisjoint(frame_of(task) for task, _ in answered)
            served = [user.next_task(frames) for user in (admin, studio.sign_up(), studio.sign_up())]
            assert [task["id"] for task in served] == [task["id"] for task in queue[:3]]
            [prediction] = admin.next_task(project)["predictions"]
            assert {track["value"]["labels"][0] for track in prediction["result"]} == set(clips.CLASSES)

            doctor = backend.command("doctor", project["id"])
            assert (doctor.returncode, f"Label Studio {OLDEST_RELEASE}" in doctor.stdout) == (0, True), doctor.stdout
            assert backend.command("disconnect", project["id"]).returncode == 0
            assert admin.reread(project)["sampling"] == project["sampling"]
            assert "Traceback" not in backend.log("server")
