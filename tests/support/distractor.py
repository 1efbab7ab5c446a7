"""A scene with an extra object that is not of any class, for tests of wrong answers."""

import cv2
import numpy as np

from fewframes.boxes import Boxes
from fewframes.video.video import Video
from tests.support import clips

DISTRACTOR_FRAMES = range(22, 39)
_DISTRACTOR_XYXY = np.array([140, 185, 181, 226]) / [320, 240, 320, 240]


def create_distractor_scene(directory):
    """Encode a scene with one object of class 0, and a green triangle on DISTRACTOR_FRAMES."""
    scene = clips.scene(directory / "plain.mp4", class_ids=[0])
    images = [image.copy() for image in Video.open(scene.path).pictures(range(60))]
    for frame in DISTRACTOR_FRAMES:
        cv2.fillPoly(images[frame], [np.array([[140, 225], [180, 225], [160, 185]])], (20, 230, 40))
    return clips.Scene(clips.encode(directory / "distractor.mp4", images), scene.truth, scene.class_ids)


def create_wrong_answer(scene, frame, class_id):
    """Return the true boxes of `frame`, and a box of `class_id` around the triangle."""
    return Boxes.concatenate([scene.boxes(frame), Boxes.certain(_DISTRACTOR_XYXY, [class_id], 2)])
