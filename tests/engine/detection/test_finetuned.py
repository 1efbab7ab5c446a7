import numpy as np
import pytest
import torch
import transformers

from fewframes.boxes import Boxes
from fewframes.detection.catalogue import build_detector
from fewframes.detection.detector import LabelledFrame
from fewframes.detection.finetuned import schemes
from fewframes.detection.finetuned.training import example
from fewframes.errors import BrokenModelError, FewframesError
from fewframes.matching import f1_score
from fewframes.settings import DETR, LoopSettings
from fewframes.video.video import Video
from tests.support.clips import CLASSES

HELD_OUT = [5, 25, 45, 55]
LABELS = {"id2label": {0: "cat", 1: "person", 2: "kite"}}


@pytest.fixture(scope="module")
def video(scene):
    return Video.open(scene.path)


@pytest.fixture(scope="module")
def labelled(scene, video):
    return [LabelledFrame(video, frame, scene.boxes(frame)) for frame in range(0, 60, 10)]


def build(name, engine, classes=CLASSES, **changes):
    return build_detector(classes, LoopSettings(detector=str(name)), engine.model_copy(update=changes))


def small_yolos():
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.YolosConfig(**sizes, **LABELS, image_size=[64, 64], num_detection_tokens=5)
    return transformers.YolosForObjectDetection(config), transformers.YolosImageProcessor()


def small_rt_detr():
    """Unlike DETR it scores with sigmoids, has class rows in several layers, and takes plain pixels."""
    backbone = transformers.RTDetrResNetConfig(hidden_sizes=[8] * 4, depths=[1] * 4, out_indices=[2, 3, 4])
    sizes = {"encoder_hidden_dim": 32, "d_model": 32, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "num_queries": 9}
    channels = {"encoder_in_channels": [8] * 3, "decoder_in_channels": [32] * 3}
    config = transformers.RTDetrConfig(backbone_config=backbone, decoder_layers=2, **sizes, **channels, **LABELS)
    return transformers.RTDetrForObjectDetection(config), transformers.RTDetrImageProcessor()


def saved(parts, folder):
    for part in parts:
        part.save_pretrained(folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(("name", "pixels", "effort"), [("faster-rcnn", 128 * 96, 0.17), (DETR, 224 * 160, 0.15)])
def test_it_learns_the_scene(name, pixels, effort, engine, scene, video, labelled):
    detector = build(name, engine, pixels=pixels, effort=effort)
    detector.train(labelled, [], seed=0)
    found = [boxes.confident() for boxes in detector.detect(video, HELD_OUT)]
    assert f1_score(found, [scene.boxes(frame) for frame in HELD_OUT]) > 0.5


@pytest.mark.parametrize("make", [small_yolos, small_rt_detr])
def test_other_architectures_train_from_a_folder(make, engine, video, labelled, tmp_path, monkeypatch):
    monkeypatch.setattr(schemes, "LEAST_F1", 0)
    torch.manual_seed(0)
    folder = saved(make(), tmp_path / "pretrained")
    detector, reordered = (
        build(folder, engine, order, pixels=96 * 64, effort=0.01) for order in (CLASSES, CLASSES[::-1])
    )
    detector.train([*labelled[:2], LabelledFrame(video, 1, Boxes.empty(2))], [], seed=0)
    detector.save(tmp_path)
    reordered.load(tmp_path)
    [before], [after] = detector.detect(video, [5]), reordered.detect(video, [5])
    assert 0 < before.confidence.max() <= 1
    assert np.allclose(before.probabilities, after.probabilities[:, ::-1], atol=1e-3)


def test_known_classes_keep_their_pretrained_rows_and_are_prefilled(engine, video, tmp_path):
    torch.manual_seed(0)
    model, processor = small_yolos()
    classes, folder = ["widget", "Kites", "people"], saved([model, processor], tmp_path)
    detector = build(folder, engine, classes)
    ours, theirs = (each.class_labels_classifier.layers[-1].weight for each in (detector._new_network().model, model))
    assert torch.equal(ours[1:].cpu(), theirs[[2, 1, 3]])
    assert not torch.equal(ours[0].cpu(), theirs[0])
    assert next(detector.detect(video, [5])).probabilities.any(axis=0).tolist() == [False, True, True]
    unfilled = build_detector(classes, LoopSettings(detector=str(folder), pretrained_prefill=False), engine)
    assert not next(unfilled.detect(video, [5]))


def test_a_model_that_learned_nothing_is_refused(engine, video, labelled, tmp_path):
    detector = build(saved(small_yolos(), tmp_path), engine, pixels=96 * 64, effort=0.01)
    with pytest.raises(BrokenModelError, match="its own training frames"):
        detector.train(labelled, [], seed=0)
    assert not next(detector.detect(video, [5]))


def test_pickles_and_a_model_s_own_code_are_not_loaded(engine, tmp_path):
    model, processor = small_yolos()
    pickled, custom = saved([model.config, processor], tmp_path / "pickled"), tmp_path / "custom"
    torch.save(model.state_dict(), pickled / "pytorch_model.bin")
    custom.mkdir()
    (custom / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (custom / "own.py").write_text("raise SystemExit")
    for folder, cause in ((pickled, "model.safetensors"), (custom, "custom code")):
        with pytest.raises(FewframesError, match=f"cannot load the model .*{cause}"):
            build(folder, engine)


def test_the_schemes_have_the_stated_steps():
    random, new, earlier = np.random.default_rng(0), list(range(10)), list(range(10, 100))
    first, later = (schemes.thorough(new, earlier, is_first, 1, random).steps for is_first in (True, False))
    assert (len(first), len(later), {len(step.frames) for step in first}) == (300, 150, {4})
    assert np.mean([np.isin(step.frames, new) for step in first]) == pytest.approx(0.5, abs=0.06)
    steps = schemes.as_in_paper(new, earlier, False, 1, random).steps
    assert [(sorted(step.frames)[:10], len(set(step.frames)), step.rate) for step in steps] == [(new, 20, 0.001)] * 10


def test_a_box_without_a_class_is_hidden_but_not_the_object_in_it(video):
    boxes = Boxes.certain([[0.25, 0.25, 0.5, 0.5], [0, 0, 0.5, 0.5]], [0, -1], 2)
    picture, targets = example(LabelledFrame(video, 0, boxes), 128 * 96)
    assert len(targets) == 1
    assert len(np.unique(picture[:24, :64])) == 1
    assert np.array_equal(picture[24:, 32:], video.picture(0, (128, 96))[24:, 32:])
