import numpy as np
import pytest

from fewframes.detection.catalogue import build_detector
from fewframes.detection.detector import LabelledFrame
from fewframes.detection.finetuned.faster_rcnn import FasterRcnnNetwork
from fewframes.detection.finetuned.training import example
from fewframes.matching import f1_score
from fewframes.settings import LoopSettings
from fewframes.video.video import Video
from tests.support.arrows import create_arrow_scene


@pytest.fixture(scope="module")
def arrows(tmp_path_factory):
    return create_arrow_scene(tmp_path_factory.mktemp("arrows") / "arrows.mp4")


def test_classes_that_are_mirror_images_are_told_apart(arrows, engine):
    video = Video.open(arrows.path)
    detector = build_detector(["甲", "乙"], LoopSettings(), engine)
    detector.train([LabelledFrame(video, frame, arrows.boxes(frame)) for frame in range(4)], [], seed=0)
    frames = range(20, 28)
    predictions = [boxes.distinct() for boxes in detector.detect(video, frames)]
    assert f1_score(predictions, [arrows.boxes(frame) for frame in frames]) > 0.9


@pytest.mark.slow
def test_faster_rcnn_trains_only_its_proposals_on_mirrored_images(arrows, engine):
    network = FasterRcnnNetwork(2, engine.model_copy(update={"pixels": 96 * 64})).train()
    image, boxes = example(LabelledFrame(Video.open(arrows.path), 0, arrows.boxes(0)), 96 * 64)
    calls = []
    for stage in (network.rcnn.rpn, network.rcnn.roi_heads):
        stage.register_forward_pre_hook(lambda _, arguments: calls.append(arguments))
    assert network.loss([image] * 8, [boxes] * 8, np.random.default_rng(0)).isfinite()
    (images, _, proposal_targets), (features, _, _, class_targets) = calls
    plain_count = len(class_targets)
    assert len(features["0"]) == plain_count < 8
    assert all(pixels.equal(images.tensors[0]) for pixels in images.tensors[:plain_count])
    assert images.tensors[-1].equal(images.tensors[0].flip(-1))
    assert np.allclose(class_targets[-1]["boxes"].cpu(), boxes.xyxy * [96, 64, 96, 64])
    assert np.allclose(proposal_targets[-1]["boxes"][:, 0].cpu(), 96 * (1 - boxes.xyxy[:, 2]))
