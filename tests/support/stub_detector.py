"""A template-matching detector for tests of orchestration.

It trains in milliseconds, and finds the objects of `clips.scene`. A process with STUB_DETECTOR_ENVIRONMENT uses it
as the detector `default`.
"""

import os
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from fewframes.boxes import Boxes
from fewframes.errors import BrokenModelError

_SUPPORT_DIRECTORY = Path(__file__).parent
STUB_DETECTOR_ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join([str(_SUPPORT_DIRECTORY / "stub_distribution"), str(_SUPPORT_DIRECTORY.parents[1])])
}
_BLOCK_FILE_NAME = "block-training"
_MAX_COLOUR_DISTANCE = 35
_MAX_BOXES_PER_CLASS = 4
_MAX_REPLAYED_FRAMES = 30


@contextmanager
def block_training(data_directory):
    """Make the trainings of every stub with this data directory last until the context exits."""
    (data_directory / _BLOCK_FILE_NAME).touch()
    try:
        yield
    finally:
        (data_directory / _BLOCK_FILE_NAME).unlink()


class StubDetector:
    """Keeps the median crop of each class, and matches the central part of it, which has no background."""

    def __init__(self, classes, settings=None, engine=None):
        self._block_path = engine and engine.data_dir / _BLOCK_FILE_NAME
        self._classes = list(classes)
        self._templates = {}

    def detect(self, video, frames):
        for image in video.pictures(frames):
            matches = [
                (xyxy, confidence * np.eye(len(self._classes))[class_id])
                for class_id, name in enumerate(self._classes)
                if name in self._templates
                for xyxy, confidence in _match_template(image, self._templates[name])
            ]
            columns = [np.array(column, np.float32) for column in zip(*matches, strict=True)]
            yield Boxes(*columns) if matches else Boxes.empty(len(self._classes))

    def train(self, new, earlier, seed):
        while self._block_path and self._block_path.exists():
            time.sleep(0.05)
        crops = {}
        for labelled in [*earlier[-_MAX_REPLAYED_FRAMES:], *new]:
            image = labelled.video.picture(labelled.frame)
            pixel_boxes = np.rint(labelled.boxes.xyxy * (image.shape[1::-1] * 2)).astype(int)
            for (left, top, right, bottom), class_id in zip(pixel_boxes, labelled.boxes.class_ids, strict=True):
                if class_id >= 0 and min(right - left, bottom - top) > 0:
                    crops.setdefault(self._classes[class_id], []).append(image[top:bottom, left:right])
        self._templates = {
            name: np.median([cv2.resize(crop, images[-1].shape[1::-1]) for crop in images], axis=0).astype(np.uint8)
            for name, images in crops.items()
        }

    def save(self, directory):
        np.savez(directory / "templates.npz", *self._templates.values(), names=list(self._templates))

    def load(self, directory):
        try:
            with np.load(directory / "templates.npz") as arrays:
                self._templates = {str(name): arrays[f"arr_{index}"] for index, name in enumerate(arrays["names"])}
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise BrokenModelError(f"The templates in {directory} cannot be read: {error}") from error


def _match_template(image, template):
    height, width = template.shape[:2]
    margin_y, margin_x = height // 6, width // 6
    centre = template[margin_y : height - margin_y, margin_x : width - margin_x]
    if centre.shape[0] > image.shape[0] or centre.shape[1] > image.shape[1]:
        return
    distances = np.sqrt(cv2.matchTemplate(image, centre, cv2.TM_SQDIFF).clip(0) / centre.size)
    for _ in range(_MAX_BOXES_PER_CLASS):
        distance, _, (x, y), _ = cv2.minMaxLoc(distances)
        if distance > _MAX_COLOUR_DISTANCE:
            return
        distances[max(0, y - height) : y + height, max(0, x - width) : x + width] = np.inf
        xyxy = (np.array([x, y, x + width, y + height]) - [margin_x, margin_y] * 2) / (image.shape[1::-1] * 2)
        yield xyxy.clip(0, 1), 0.99 - 0.4 * distance / _MAX_COLOUR_DISTANCE
