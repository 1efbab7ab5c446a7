"""A worker that is overtaken by another leaves that one's files as they are."""

import pytest

from fewframes.loop.detections import DetectionStore
from fewframes.loop.parts import parts_of
from fewframes.loop.platform import Stretch
from fewframes.loop.round import Round
from fewframes.loop.scoring import score_stretch
from fewframes.loop.survey import findings_folder
from fewframes.store.lease import LeaseLostError
from fewframes.video.library import Library
from tests.engine.loop.test_round import Recorder, run_until_idle
from tests.support import clips
from tests.support.stub_detector import StubDetector

pytestmark = pytest.mark.usefixtures("stub_detector")

FRAME_COUNT = 6


class RevocableLease:
    is_lost = False

    def check(self):
        if self.is_lost:
            raise LeaseLostError


@pytest.fixture
def platform(engine, tmp_path_factory):
    scene = clips.scene(tmp_path_factory.mktemp("short") / "short.mp4", FRAME_COUNT)
    return Recorder(Library(engine.data_dir).index(scene.path), {f: scene.boxes(f) for f in (0, 3)})


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("[!.]*") if path.is_file()}


def train_new_model(platform, directory, engine):
    round_ = Round(platform, directory, engine)
    round_.train()
    round_.run()
    return round_


def run_scoring_job(platform, directory, version, should_continue, is_coarse=False):
    video, store = platform.indexed.video, DetectionStore(findings_folder(directory, clips.CLASSES), 2)
    [part] = parts_of(video)
    score_stretch(Stretch(part, is_coarse), video, StubDetector(clips.CLASSES), version, store, should_continue)
    return store.coverage(part).versions


def test_a_running_job_for_an_old_model_keeps_newer_detections(platform, engine, tmp_path):
    old_round = Round(platform, tmp_path, engine)
    old_round.survey.detections.set_current_version(old_round.learner.version, lambda: None)
    new_rounds = []

    def overtake_job():
        new_rounds.append(train_new_model(platform, tmp_path, engine))
        return False

    versions = run_scoring_job(platform, tmp_path, old_round.learner.version, overtake_job)
    assert versions == {new_rounds[0].learner.version: FRAME_COUNT}


def test_a_late_job_for_an_old_model_keeps_newer_detections(platform, engine, tmp_path):
    old_version = Round(platform, tmp_path, engine).learner.version
    new_version = run_until_idle(platform, tmp_path, engine).learner.version
    assert run_scoring_job(platform, tmp_path, old_version, lambda: True) == {new_version: FRAME_COUNT}


def test_two_jobs_for_one_part_keep_the_rows_of_both(platform, tmp_path):
    def finish_other_job():
        return bool(run_scoring_job(platform, tmp_path, "1-a", lambda: True))

    assert run_scoring_job(platform, tmp_path, "1-a", finish_other_job, is_coarse=True) == {"1-a": FRAME_COUNT}


@pytest.mark.parametrize("method", ["train", "save", "detect"])
def test_a_worker_that_loses_its_lease_changes_no_file(platform, engine, tmp_path, monkeypatch, method):
    lease, original, expected_files = RevocableLease(), getattr(StubDetector, method), {}

    def lose_lease(*arguments):
        result = original(*arguments)
        monkeypatch.setattr(StubDetector, method, original)
        lease.is_lost = True
        train_new_model(platform, tmp_path, engine)
        expected_files.update(read_files(tmp_path))
        return result

    monkeypatch.setattr(StubDetector, method, lose_lease)
    with pytest.raises(LeaseLostError):
        Round(platform, tmp_path, engine, check_lease=lease.check).run()
    assert read_files(tmp_path) == expected_files


def test_a_replaced_model_is_not_taken_for_a_damaged_one(platform, engine, tmp_path):
    run_until_idle(platform, tmp_path, engine)
    lease = RevocableLease()
    old_round = Round(platform, tmp_path, engine, check_lease=lease.check)
    lease.is_lost = True
    train_new_model(platform, tmp_path, engine)
    expected_files = read_files(tmp_path)
    with pytest.raises(LeaseLostError):
        old_round.train()
    assert (read_files(tmp_path), platform.errors) == (expected_files, [])
