"""What every detector has to do."""

import json

import numpy as np
import pytest
from pydantic import SecretStr
from torch.optim.optimizer import register_optimizer_step_post_hook

from fewframes.detection.catalogue import REMOTE, build_detector
from fewframes.detection.detector import LabelledFrame
from fewframes.detection.exported import export_detector, load_detector
from fewframes.detection.finetuned import network, schemes
from fewframes.errors import BrokenModelError, InputError
from fewframes.settings import DETR, LoopSettings
from fewframes.video.video import Video
from tests.support.clips import CLASSES
from tests.support.peer import run_peer
from tests.support.third_party import install_example

FINE_TUNED = ["faster-rcnn", "faster-rcnn-paper", DETR]
WITH_WEIGHTS = ["default", *FINE_TUNED]


class Case:
    def __init__(self, name, engine, scene, folder):
        self.name, self.engine, self.folder, self.video = name, engine, folder, Video.open(scene.path)
        self.labelled = [LabelledFrame(self.video, frame, scene.boxes(frame)) for frame in (0, 30)]
        self.trained = self.build(CLASSES)
        self.trained.train(self.labelled[:1], self.labelled[1:], seed=0)
        (folder / "model").mkdir()
        self.trained.save(folder / "model")

    def build(self, classes):
        return build_detector(classes, LoopSettings(detector=self.name), self.engine)

    def detect(self, detector):
        [boxes] = detector.detect(self.video, [5])
        return boxes


@pytest.fixture(scope="module", params=[*WITH_WEIGHTS, REMOTE, "usual-place"])
def case(request, engine, scene, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp("contract")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(install_example(folder))
        if name == REMOTE:
            with run_peer(folder) as url:
                remote = {"detector_url": SecretStr(url), "detector_wait_s": 4}
                yield Case(name, engine.model_copy(update=remote), scene, folder)
        else:
            # Three steps are enough to check the contract, though not to learn.
            patch.setattr(schemes, "LEAST_F1", 0)
            patch.setattr(network, "_KEPT_FROM", 1e-30)
            brief = {"pixels": 96 * 64, "effort": 0.01} if name in FINE_TUNED else {"pixels": 128 * 96}
            yield Case(name, engine.model_copy(update=brief), scene, folder)


def assert_well_formed(boxes, class_count):
    assert boxes.probabilities.shape == (len(boxes), class_count)
    assert ((boxes.xyxy >= 0) & (boxes.xyxy <= 1)).all()
    assert (boxes.xyxy[:, 2:] > boxes.xyxy[:, :2]).all()
    assert (boxes.probabilities >= 0).all()
    assert ((boxes.confidence > 0) & (boxes.confidence <= 1 + 1e-5)).all()


def test_it_answers_for_each_frame_before_any_training(case):
    untrained = case.build(["widget", "person", "kite"])
    found = list(untrained.detect(case.video, [7, 3]))
    assert len(found) == 2
    for boxes in found:
        assert_well_formed(boxes, 3)
    assert list(untrained.detect(case.video, [])) == []


def test_after_training_it_gives_boxes_with_probabilities(case):
    found = list(case.trained.detect(case.video, range(0, 45, 5)))
    assert len(found) == 9
    assert all(found)
    for boxes in found:
        assert_well_formed(boxes, 2)
        assert case.name not in WITH_WEIGHTS or (boxes.probabilities > 0).all()


def test_a_broken_result_never_replaces_the_working_model(case):
    if case.name not in WITH_WEIGHTS:
        pytest.skip("it has no weights that could diverge here")

    def poison(optimizer, *_):
        for group in optimizer.param_groups:
            group["params"][-1].data.fill_(float("nan"))

    before = case.detect(case.trained)
    with register_optimizer_step_post_hook(poison), pytest.raises(BrokenModelError):
        case.trained.train(case.labelled[1:], case.labelled[:1], seed=1)
    assert np.array_equal(case.detect(case.trained).probabilities, before.probabilities)


def test_a_saved_model_follows_its_classes_by_name(case):
    reordered = case.build(CLASSES[::-1])
    reordered.load(case.folder / "model")
    before, after = case.detect(case.trained), case.detect(reordered)
    assert before
    assert np.allclose(before.xyxy, after.xyxy, atol=1e-3)
    assert np.allclose(before.probabilities, after.probabilities[:, ::-1], rtol=0.01)


def test_a_saved_model_goes_on_training_with_a_new_class(case):
    wider = case.build(["cog", *CLASSES])
    wider.load(case.folder / "model")
    boxes = case.labelled[0].boxes
    wider.train([], [LabelledFrame(case.video, 0, boxes.certain(boxes.xyxy, [1, 2], 3))], seed=2)
    assert case.detect(wider)
    assert_well_formed(case.detect(wider), 3)


def test_a_missing_or_damaged_file_is_a_broken_model(case, tmp_path):
    with pytest.raises(BrokenModelError):
        case.trained.load(tmp_path)
    for path in (case.folder / "model").iterdir():
        (tmp_path / path.name).write_bytes(b"damaged")
    with pytest.raises(BrokenModelError):
        case.trained.load(tmp_path)
    assert case.detect(case.trained)


def test_an_exported_detector_answers_as_the_project_s_does(case, tmp_path):
    (case.folder / "learner.json").write_text(json.dumps({"detector": case.name, "model": "model", "classes": CLASSES}))
    if case.name == REMOTE:
        with pytest.raises(InputError, match="kept by that backend"):
            export_detector(case.folder, tmp_path, case.engine)
        return
    export_detector(case.folder, tmp_path, case.engine)
    exported = load_detector(str(tmp_path))
    assert exported.classes == CLASSES
    ours, theirs = case.detect(case.trained), exported(case.video.picture(5))
    # The two scale the picture with different libraries.
    assert theirs.confidence.max() == pytest.approx(ours.confidence.max(), abs=0.1)
    assert_well_formed(theirs, 2)
