"""The image project that a backend believes it is working for."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from fewframes.boxes import Boxes
from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import FRAME_BOXES, FRAME_IMAGE, Label
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.rectangles import read_frame_result


def image_config(labels: Sequence[Label]) -> str:
    root = Element("View")
    SubElement(root, "Image", name=FRAME_IMAGE, value="$image")
    choices = SubElement(root, "RectangleLabels", name=FRAME_BOXES, toName=FRAME_IMAGE)
    for label in labels:
        SubElement(choices, "Label", value=label.name)
    return tostring(root, "unicode")


def read_prediction(answer: Json | list[Json] | None, labels: Sequence[Label], video: Video) -> Boxes:
    """A task's answer is a prediction or a list of them, of which the first counts. Other labels are dropped."""
    prediction = (answer[0] if isinstance(answer, list) else answer) if answer else {}
    found = [Boxes.empty(len(labels))]
    for region in prediction.get("result") or []:
        box = read_frame_result([region], labels, video)
        scores = (region.get("score"), region["value"].get("score"), prediction.get("score"), 1)
        score = float(next(score for score in scores if score is not None))
        found.append(Boxes(box.xyxy, box.probabilities * np.float32(np.clip(score, 0, 1))))
    boxes = Boxes.concatenate(found)
    return boxes[boxes.confidence > 0]
