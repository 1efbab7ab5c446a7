from contextlib import nullcontext, suppress

import numpy as np
import pytest
import torch

from fewframes.boxes import Boxes, pairwise_iou
from fewframes.detection.catalogue import build_detector
from fewframes.detection.detector import LabelledFrame
from fewframes.detection.frozen import detector as detector_module
from fewframes.detection.frozen.backbone import Backbone
from fewframes.detection.frozen.cache import FeatureCache
from fewframes.detection.frozen.features import CHANNELS, STRIDES, Features, canvas_size, expand
from fewframes.detection.frozen.head import Head
from fewframes.detection.frozen.losses import Targets, loss_of
from fewframes.detection.frozen.muon import Muon
from fewframes.detection.frozen.pretrained import known_classes
from fewframes.detection.frozen.replay import replayed_views
from fewframes.detection.frozen.views import View
from fewframes.detection.hardware import Hardware, in_batches
from fewframes.errors import BrokenModelError
from fewframes.matching import f1_score
from fewframes.settings import DETR, EngineSettings, LoopSettings
from fewframes.video.video import Video
from fewframes_studio.demo.sample import sample_clips
from tests.support import clips

HELD_OUT = [5, 25, 45, 55]


@pytest.fixture(scope="module")
def video(scene):
    return Video.open(scene.path)


@pytest.fixture(scope="module")
def labelled(scene, video):
    return [LabelledFrame(video, frame, scene.boxes(frame)) for frame in (0, 20, 40)]


@pytest.fixture(scope="module")
def trained(engine, labelled):
    detector = build_detector(clips.CLASSES, LoopSettings(), engine)
    detector.train(labelled, [], seed=0)
    return detector


def test_it_learns_objects_that_are_not_in_coco_and_keeps_probabilities(trained, scene, video):
    found = list(trained.detect(video, HELD_OUT))
    assert f1_score([boxes.confident() for boxes in found], [scene.boxes(frame) for frame in HELD_OUT]) == 1
    assert all(((boxes.probabilities > 0) & (boxes.probabilities < 1)).all() for boxes in found)


def test_a_saved_model_follows_its_classes_by_name(trained, engine, scene, video, tmp_path):
    trained.save(tmp_path)
    reordered = build_detector(["gadget", "widget"], LoopSettings(), engine)
    reordered.load(tmp_path)
    [before], [after] = trained.detect(video, [5]), reordered.detect(video, [5])
    assert np.allclose(before.probabilities, after.probabilities[:, ::-1], atol=1e-3)
    next(tmp_path.iterdir()).write_bytes(b"damaged")
    with pytest.raises(BrokenModelError):
        reordered.load(tmp_path)


@pytest.mark.parametrize("bias", [float("nan"), -30.0], ids=["not a number", "collapsed"])
def test_a_broken_model_never_replaces_a_working_one(trained, labelled, video, monkeypatch, bias):
    [before] = trained.detect(video, [5])
    monkeypatch.setattr(detector_module, "fit", lambda head, *_: head.propose.bias.data.fill_(bias))
    with pytest.raises(BrokenModelError):
        trained.train(labelled[:1], labelled[1:], seed=1)
    assert np.array_equal(next(trained.detect(video, [5])).xyxy, before.xyxy)


def test_a_head_that_knows_many_frames_moves_little_unless_a_class_is_new(engine, trained, labelled, monkeypatch):
    def schedule_for(detector, new, earlier):
        planned = []
        monkeypatch.setattr(detector_module, "fit", lambda head, examples, schedule, *_: planned.append(schedule))
        with suppress(BrokenModelError):
            detector.train(new, earlier, seed=0)
        return planned[0]

    first = schedule_for(build_detector(clips.CLASSES, LoopSettings(), engine), labelled[:1], labelled * 100)
    few, many = (schedule_for(trained, labelled[:1], labelled * times) for times in (10, 100))
    assert first.peak == 1 > few.peak > many.peak > 0.1
    assert first.steps > few.steps == many.steps
    monkeypatch.setattr(trained, "_learned", set(clips.CLASSES[:1]))
    assert schedule_for(trained, labelled[:1], labelled * 100) == first


def test_known_classes_are_prefilled_before_any_label(tmp_path):
    street, full_size = Video.open(sample_clips(tmp_path)[0]), EngineSettings(data_dir=tmp_path, _env_file=None)
    classes = ["widget", "Car", "person"]
    found = Boxes.concatenate([*build_detector(classes, LoopSettings(), full_size).detect(street, [50, 100, 200])])
    assert set(found.confident().class_ids) == {1, 2}
    assert (
        len(next(build_detector(classes, LoopSettings(pretrained_prefill=False), full_size).detect(street, [100]))) == 0
    )
    sizes = [path.stat().st_size for path in tmp_path.glob("features/*/*") if "guesses" not in path.name]
    assert len(sizes) == 3
    assert max(sizes) <= 2_000_000


def test_quantised_and_half_features_are_close_to_the_exact_ones(tmp_path):
    picture, cpu = Video.open(sample_clips(tmp_path)[0]).picture(100, (256, 192)), torch.device("cpu")
    exact = Hardware(cpu, torch.float32, torch.float32)
    wanted = expand(Backbone(DETR, exact).extract([picture]), exact)
    for dtype, tolerance in ((torch.float16, 0.05), (Hardware.best().frozen_dtype, 0.25)):
        found = expand(Backbone(DETR, Hardware(cpu, torch.float32, dtype)).extract([picture]), exact)
        assert all((one - other).norm() < tolerance * other.norm() for one, other in zip(found, wanted, strict=True))


def test_a_frame_that_repeats_the_one_before_costs_no_features(engine, tmp_path):
    pictures = [clips.backdrop(0) for _ in range(8)]
    for picture in pictures[5:]:
        picture[100:106, 100:106] += 40
    video = Video.open(clips.encode(tmp_path / "still.mp4", pictures))
    extractor = build_detector(["a"], LoopSettings(), engine.model_copy(update={"data_dir": tmp_path}))._extractor
    first, again = (list(extractor.of_frames(video, range(8))) for _ in range(2))
    assert [first.index(features) for features in first] == [0] * 5 + [5] * 3
    assert all(torch.equal(one.levels[0], other.levels[0]) for one, other in zip(first, again, strict=True))
    assert sum(path.stat().st_size > 1000 for path in tmp_path.glob("features/*/*")) == 2


def test_a_training_step_never_waits_for_the_device(monkeypatch):
    """The meta device has shapes but no values, so whatever would fetch one from a GPU fails on it."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    meta = Hardware(torch.device("meta"), torch.float32, torch.float32)
    [features] = Features.compress(
        [torch.randn(1, 64 // s, 96 // s, c) for s, c in zip(STRIDES, CHANNELS, strict=True)]
    )
    labels = Boxes.certain([[0.1, 0.1, 0.6, 0.7], [0.5, 0.5, 0.9, 0.9]], [0, -1], 2)
    head, targets = (
        Head(2).to("meta", memory_format=torch.channels_last),
        Targets.build(labels, 8, 12, torch.ones(2), np.array([[0, 0, 0.5, 1]])),
    )
    on_device = Targets(*(part.to("meta") for part in vars(targets).values()))
    loss_of(head, expand([features.to(meta.device)], meta), [on_device], random=None).backward()
    Muon(head.hidden_weights(), 0.01, 0.1).step()
    assert all(weight.grad.is_meta for weight in head.parameters())


def test_batches_are_halved_until_they_fit():
    sizes = []

    def work(batch):
        sizes.append(len(batch))
        if len(batch) > fits:
            raise torch.OutOfMemoryError
        return [-item for item in batch]

    fits = 3
    assert (list(in_batches(work, range(9), 16)), sizes) == ([-n for n in range(9)], [9, 4, 2, 2, 2, 2, 1])
    fits = 0
    with pytest.raises(torch.OutOfMemoryError):
        list(in_batches(work, range(9), 16))


def test_class_names_match_whatever_their_spelling():
    coco = {0: "N/A", 1: "person", 6: "bus", 10: "traffic light"}
    assert known_classes(["drone", "Pedestrians", "Traffic_Light", "BUSES", "N/A"], coco) == {1: 1, 2: 10, 3: 6}


def test_the_boxes_of_a_view_lie_on_the_objects_in_its_picture(video):
    picture = np.zeros((240, 320, 3), np.uint8)
    picture[100:130, 60:80] = 255
    labelled = LabelledFrame(video, 0, Boxes.certain([[60 / 320, 100 / 240, 80 / 320, 130 / 240]], [0], 1))
    counts = []
    for number in range(8):
        view = View(labelled, number)
        bright, boxes = view.render(picture).min(axis=2) > 165, view.boxes().confident()
        counts.append(len(boxes))
        for left, top, right, bottom in np.rint(boxes.xyxy * [320, 240, 320, 240]).astype(int):
            rows, columns = np.nonzero(bright[max(top - 4, 0) : bottom + 4, max(left - 4, 0) : right + 4])
            drawn = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            drawn += [max(left - 4, 0), max(top - 4, 0)] * 2
            assert pairwise_iou(drawn[None], np.array([[left, top, right, bottom]]))[0, 0] > 0.8
    assert counts[0] == 1
    assert max(counts) > 6


def test_replay_is_bounded_and_favours_rare_classes(video):
    frames = [LabelledFrame(video, n, Boxes.certain([[0, 0, 1, 1]], [int(n < 3)], 2)) for n in range(500)]
    views = replayed_views(frames, lambda view: True, seed=0)
    assert len(views) <= 360
    assert {0, 1, 2} <= {view.labelled.frame for view in views}


def test_the_cache_stays_in_budget_and_drops_the_least_recently_used(tmp_path):
    [features] = Features.compress([torch.randn(1, 20, 20, 6) for _ in range(4)])
    cache = FeatureCache(tmp_path, 100_000)
    for number in range(40):
        cache.put(str(number), features.pack())
        assert cache.get("0") is not None
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000
    assert "1" not in cache
    assert torch.equal(Features.unpack(cache.get("39")).levels[2], features.levels[2])
    (tmp_path / "38").write_bytes((tmp_path / "38").read_bytes()[:-4] + b"flip")
    (tmp_path / "39").write_bytes(b"damaged")
    assert cache.get("38") is cache.get("39") is None


def test_a_pass_over_more_than_fits_leaves_the_cache_useful(tmp_path):
    cache, tensors = FeatureCache(tmp_path, 100_000, keep_s=60), {"level": torch.zeros(9000, dtype=torch.int8)}
    for key in [*map(str, range(30))] * 2:
        if cache.get(key) is None:
            cache.put(key, tensors)
    assert sorted(path.name for path in tmp_path.iterdir()) == list("012345678")


@pytest.mark.parametrize("size", [(768, 576), (3840, 2160), (1224, 370), (90, 1600), (5000, 2)])
def test_any_shape_fits_the_feature_budget(size):
    width, height = canvas_size(type("Video", (), {"width": size[0], "height": size[1]}), 768 * 576)
    assert 0.8 * 768 * 576 <= width * height <= 768 * 576
    assert width % 32 == height % 32 == 0
