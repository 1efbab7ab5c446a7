"""Training the real detector on the partial labels of a correction."""

import numpy as np
import pytest

from fewframes.boxes import pairwise_iou
from fewframes.detection.catalogue import build_detector
from fewframes.detection.detector import LabelledFrame
from fewframes.settings import LoopSettings
from fewframes.tracks.corrections import BACKGROUND_CLASS, Correction, build_partial_labels
from fewframes.tracks.track import Track
from fewframes.video.video import Video
from tests.support import clips


@pytest.mark.slow
def test_a_deletion_lowers_the_confidence_of_the_deleted_object_only(engine, scene):
    video = Video.open(scene.path)
    frames = np.arange(len(video))
    kept = Track(0, frames, scene.truth[:, 0], np.ones(len(video)))
    deleted = Track(BACKGROUND_CLASS, frames, scene.truth[:, 1], np.ones(len(video)))
    detector = build_detector(clips.CLASSES, LoopSettings(), engine)

    def measure_confidences():
        [boxes] = detector.detect(video, [35])
        return ((pairwise_iou(scene.truth[35], boxes.xyxy) > 0.5) * boxes.confidence).max(axis=1, initial=0)

    detector.train([LabelledFrame(video, frame, scene.boxes(frame)) for frame in (0, 20, 40)], [], 0)
    assert (measure_confidences() > 0.4).all()
    labels = build_partial_labels([Correction.from_track(deleted, [kept])], len(clips.CLASSES))
    partial_frames = [LabelledFrame(video, *label) for label in labels.items()]
    # The deletion also removes the object from the earlier answers.
    answers = [LabelledFrame(video, frame, scene.boxes(frame)[:1]) for frame in (0, 20, 40)]
    detector.train([*answers, *partial_frames], [], 1)
    kept_confidence, deleted_confidence = measure_confidences()
    assert deleted_confidence < 0.4 < kept_confidence
    # New frames without any object must not suppress the others.
    detector.train(partial_frames, answers, 2)
    kept_confidence, deleted_confidence = measure_confidences()
    assert deleted_confidence < 0.4 < kept_confidence
