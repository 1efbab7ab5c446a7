import json
from itertools import product

import numpy as np
import pytest

from fewframes.boxes import iou
from fewframes.mot import read_boxes
from fewframes.video.video import Video
from tests.support import clips
from tests.support.backend import run_command


@pytest.fixture
def fewframes(tmp_path, engine, stub_model):
    environment = {**stub_model, "FEWFRAMES_DATA_DIR": str(engine.data_dir)}
    return lambda *arguments: run_command(*arguments, folder=tmp_path, environment=environment)


def test_pick_starts_evenly_and_then_keeps_away_from_labels(fewframes, scene, tmp_path):
    assert fewframes("pick", scene.path, "--count", 4).stdout == "1\n21\n40\n60\n"
    (tmp_path / "seen.txt").write_text(scene.mot_rows([0, 20, 39, 59], identities=False))
    done = fewframes("pick", scene.path, "--labels", "seen.txt", "--count", 3, "--strategy", "s2")
    picked = [int(line) for line in done.stdout.splitlines()]
    assert len(set(picked)) == 3
    assert min(abs(frame - seen) for frame in picked for seen in (1, 21, 40, 60)) >= 3


def test_mistakes_get_a_message_and_no_traceback(fewframes, scene, tmp_path):
    (tmp_path / "seen.txt").write_text("61\n")
    for arguments, message in (
        (["pick", "absent.mp4"], "there is no file absent.mp4"),
        (["pick", scene.path, "--labels", "seen.txt"], "seen.txt, line 1: frame is 61"),
        (["pick", scene.path, "--detector", "magic"], "detector must be"),
        (["serve"], "set LABEL_STUDIO_API_KEY"),
        (["worker"], "set REDIS_URL"),
        (["doctor", "--url", "backend.invalid"], "FEWFRAMES_BACKEND_URL: Value error, must start with http"),
    ):
        done = fewframes(*arguments)
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr.startswith(f"fewframes: {message}")


def test_settings_come_from_a_dotenv_file_as_windows_saves_it(fewframes, tmp_path):
    (tmp_path / ".env").write_bytes(b"\xef\xbb\xbfLABEL_STUDIO_URL = localhost:8080\r\n")
    assert "LABEL_STUDIO_URL: Value error, must start with http" in fewframes("status").stderr


def test_fill_gives_tracks_through_the_human_frames_and_a_preview(fewframes, scene, tmp_path):
    (tmp_path / "seen.txt").write_text(scene.mot_rows([0, 20, 39, 59], identities=False))
    done = fewframes("fill", scene.path, "--labels", "seen.txt", "--out", "tracks.txt", "--preview", "look.mp4")
    assert (done.returncode, done.stdout) == (0, "")
    tracks = read_boxes(tmp_path / "tracks.txt", 60, (320, 240))
    assert (len(tracks.frames), set(tracks.identities)) == (120, {1, 2})
    overlap = iou(tracks.xyxy, scene.truth[tracks.frames, tracks.class_ids])
    assert overlap[np.isin(tracks.frames, [0, 20, 39, 59])].min() > 0.999
    assert overlap.mean() > 0.85
    assert len(Video.open(tmp_path / "look.mp4")) == 60

    assert fewframes("fill", scene.path, "--labels", "seen.txt", "--out", "raw.txt", "--raw").returncode == 0
    assert set(read_boxes(tmp_path / "raw.txt", 60, (320, 240)).identities) == {-1}
    assert "other than" in fewframes("fill", scene.path, "--labels", "seen.txt", "--out", "seen.txt").stderr


def test_simulate_writes_results_and_plots(fewframes, scene, tmp_path):
    folders = [scene.as_dataset(tmp_path / "one"), clips.scene(tmp_path / "b.mp4", 20, 1).as_dataset(tmp_path / "two")]
    options = ["--strategy", "uniform", "--frames", 1, "--seeds", 2, "--pool", "--out", "out"]
    assert fewframes("simulate", "boxes", *folders, *options).returncode == 0
    rows = json.loads((tmp_path / "out" / "results.json").read_text())
    assert [(row["seed"], row["project_frames"], row["video"]) for row in rows] == list(
        product((0, 1), (0, 2), ("one", "two"))
    )
    assert {"strategy", "frames", "detector_ap", "filled_ap", "annotator_s", "round_s"} <= rows[0].keys()
    assert {path.name for path in (tmp_path / "out").glob("*.png")} == {
        "curves.png",
        "curves-one.png",
        "curves-two.png",
    }
