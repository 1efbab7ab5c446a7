import shutil

import cv2
import numpy as np
import pytest

from fewframes.boxes import UNKNOWN_CLASS, Boxes
from fewframes.errors import InputError
from fewframes.mot import BoxFile
from fewframes.progress import no_progress
from fewframes.settings import LoopSettings
from fewframes.simulation.annotator import correct
from fewframes.simulation.boxes import Experiment, simulate
from fewframes.simulation.datasets import load_datasets
from fewframes.simulation.metrics import average_precision, identity_f1
from fewframes.simulation.platform import held_out_frames
from fewframes.tracks.track import Track
from tests.support import clips
from tests.support.boxes import found


def strip(left, width=0.1):
    return [left, 0, left + width, 1]


def test_the_annotators_costs():
    truth = Boxes.certain([strip(0), strip(0.2), strip(0.4), strip(0.6)], [0, 0, 0, UNKNOWN_CLASS], 1)
    prefill = found([*strip(0, 0.09), 1], [*strip(0.2, 0.06), 1], [*strip(0.8), 1])
    exact = correct(prefill, truth, None)
    assert exact.seconds == pytest.approx(2 + 3 * 1.8 + 3.5 + 1 + 7)
    assert (exact.touched, exact.prefilled, exact.real) == (3, 3, 2)
    assert exact.boxes.digest() == truth[:3].digest()
    assert correct(prefill, truth, 0.8).boxes.xyxy[:, 2] == pytest.approx([0.09, 0.3, 0.5])


def test_ap_is_cocos():
    truth = [Boxes.certain([strip(0), strip(0.5)], [0, UNKNOWN_CLASS], 1)]
    assert average_precision([found([*strip(0), 0.5], [*strip(0.5), 0.9])], truth) == pytest.approx(1)
    assert average_precision([found([*strip(0, 0.072), 0.9])], truth) == pytest.approx(0.5)
    assert average_precision([found([*strip(0), 0.5], [*strip(0.8), 0.9])], truth) == pytest.approx(0.5)


def test_idf1_punishes_a_broken_track():
    xyxy = np.tile(strip(0), (10, 1))
    truth = BoxFile(np.arange(10), np.full(10, 7), xyxy, np.zeros(10, int), [])
    parts = [Track(0, frames, xyxy[frames], np.ones(len(frames))) for frames in (np.arange(6), np.arange(6, 10))]
    assert identity_f1(parts, truth) == pytest.approx(0.6)


def test_a_motchallenge_sequence_is_read(tmp_path):
    folder = tmp_path / "MOT-01"
    for name in ("img1", "gt"):
        (folder / name).mkdir(parents=True)
    for number, picture in enumerate(clips.numbered(5, (161, 121)), 1):
        cv2.imwrite(str(folder / "img1" / f"{number:06}.jpg"), picture)
    (folder / "seqinfo.ini").write_text("[Sequence]\nframeRate=14\n")
    (folder / "gt" / "gt.txt").write_text("2,1,10,10,20,40,1,1,0.9\n2,2,50,10,20,40,0,7,1\n")
    [[dataset]] = load_datasets([folder], tmp_path, pool=False)
    video = dataset.indexed.video
    assert (len(video), video.width, video.rate, clips.read_stamp(video.picture(3))) == (5, 161, 14, 3)
    assert (dataset.classes, dataset.boxes_on(1).class_ids.tolist()) == (["person"], [0, UNKNOWN_CLASS])
    with pytest.raises(InputError, match="neither"):
        load_datasets([tmp_path], tmp_path, pool=False)


def test_a_pool_merges_classes_by_name(scene, tmp_path):
    first = scene.as_dataset(tmp_path / "first")
    second = clips.scene(tmp_path / "b.mp4", 5, seed=1).as_dataset(tmp_path / "second", ["gadget", "gizmo"])
    [[_, pooled]] = load_datasets([first, second], tmp_path, pool=True)
    assert (pooled.classes, pooled.boxes_on(0).class_ids.tolist()) == (["widget", "gadget", "gizmo"], [1, 2])


def test_an_interrupted_run_resumes_and_held_out_frames_stay_out(scene, engine, tmp_path):
    [datasets] = load_datasets([scene.as_dataset(tmp_path / "scene")], engine.data_dir, pool=False)
    experiment = Experiment(datasets, LoopSettings(batch_size=4, labels_per_round=4), seed=0, frames=4)

    def interrupt(step, done, total):
        if step == "Scoring frames" and done == 30 and list(tmp_path.glob("out/runs/*/loop/model-*")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(simulate(experiment, tmp_path / "out", engine, interrupt))
    *_, rows = simulate(experiment, tmp_path / "out", engine, no_progress)
    assert [row["frames"] for row in rows] == [0, 2, 4]
    assert rows[0]["filled_ap"] == 0
    assert min(rows[-1]["detector_ap"], rows[-1]["filled_ap"]) > 0.5
    assert rows[1]["annotator_s"] == 2 * (2 + 2 * 7)
    assert abs(rows[-1]["estimated_f1"] - rows[-1]["filled_f1"]) < 0.15
    learned = next(tmp_path.glob("out/runs/*/loop/learner.json")).read_text()
    assert not any(f'-{frame}"' in learned for frame in held_out_frames(datasets[0], 0))

    shutil.rmtree(next(tmp_path.glob("out/runs/*/loop")))
    assert list(simulate(experiment, tmp_path / "out", engine, no_progress)) == [rows]
