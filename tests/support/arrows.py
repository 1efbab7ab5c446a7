"""A clip of two objects that are mirror images of each other."""

import cv2
import numpy as np

from tests.support import clips

_ARROW = np.array([(-24, 0), (0, -22), (0, -8), (24, -8), (24, 8), (0, 8), (0, 22)])


def create_arrow_scene(path, frame_count=40):
    """Class 0 points left and class 1 points right. Both visit all parts of the image."""
    random = np.random.default_rng(0)
    truth = np.zeros((frame_count, 2, 4))
    images = []
    for frame in range(frame_count):
        image = clips.backdrop(0)
        for class_id, row in enumerate(random.permutation(2)):
            center = np.array([random.integers(30, 290), 120 * row + random.integers(30, 90)])
            corners = center + _ARROW * (1 - 2 * class_id, 1)
            cv2.fillPoly(image, [corners.astype(np.int32)], (250, 220, 20))
            truth[frame, class_id] = np.concatenate([corners.min(axis=0), corners.max(axis=0) + 1]) / ([320, 240] * 2)
        images.append(image)
    return clips.Scene(clips.encode(path, images), truth, [0, 1])
