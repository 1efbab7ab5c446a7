"""Label Studio's rectangles (percent, turned about their top-left corner) and the engine's boxes."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from fewframes.boxes import UNKNOWN_CLASS, Boxes, Floats
from fewframes.limits import MOST_BOXES
from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import FRAME_BOXES, FRAME_IMAGE, Label
from fewframes_studio.labelstudio.protocol import Json

_SHAPE = ("x", "y", "width", "height", "rotation")


def to_rectangle(xyxy: Floats) -> Json:
    left, top, right, bottom = (100 * float(edge) for edge in xyxy.clip(0, 1))
    return {key: round(value, 3) for key, value in zip(_SHAPE, (left, top, right - left, bottom - top, 0), strict=True)}


def shape_of(rectangle: Json) -> Floats:
    """x, y, width, height and rotation. Raises ValueError, as the API takes results unchecked."""
    try:
        shape = np.array([*(rectangle[key] for key in _SHAPE[:4]), rectangle.get("rotation") or 0], float)
    except (KeyError, TypeError) as error:
        raise ValueError("a box lacks its position or size") from error
    if not all(map(math.isfinite, shape.tolist())):
        raise ValueError("a box lacks its position or size")
    return shape


def to_xyxy(shape: Floats, video: Video) -> Floats:
    """The upright box around a rectangle."""
    pixels = np.array([video.width, video.height]) / 100
    cos, sin = math.cos(math.radians(shape[4])), math.sin(math.radians(shape[4]))
    corners = (np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * shape[2:4] * pixels) @ np.array([[cos, sin], [-sin, cos]])
    corners = (corners / pixels + shape[:2]) / 100
    return np.concatenate([corners.min(axis=0), corners.max(axis=0)])


def class_of(stored: Sequence[str] | None, labels: Sequence[Label]) -> int:
    """The first of a region's labels that the config still has."""
    for name in stored or []:
        by_alias = (index for index, label in enumerate(labels) if label.stored == name)
        by_name = (index for index, label in enumerate(labels) if label.name == name)
        renamed = (index for index, label in enumerate(labels) if name in label.formerly)
        for index in chain(by_alias, by_name, renamed):
            return index
    return UNKNOWN_CLASS


def check_box_count(count: int, where: str) -> None:
    """Raises ValueError, so that the annotation is reported and left as it is, like any that cannot be read."""
    if count > MOST_BOXES:
        raise ValueError(f"{where} has {count:,} boxes, and the limit is {MOST_BOXES:,}")


def read_frame_result(result: Sequence[Json], labels: Sequence[Label], video: Video) -> Boxes:
    values = [region["value"] for region in result if region.get("type") in ("rectanglelabels", "rectangle")]
    check_box_count(len(values), "it")
    return Boxes.certain(
        [to_xyxy(shape_of(value), video) for value in values],
        [class_of(value.get("rectanglelabels"), labels) for value in values],
        len(labels),
    )


def write_frame_result(boxes: Boxes, labels: Sequence[Label], video: Video) -> list[Json]:
    return [
        {
            "id": f"fewframes-{number}",
            "from_name": FRAME_BOXES,
            "to_name": FRAME_IMAGE,
            "type": "rectanglelabels",
            "original_width": video.width,
            "original_height": video.height,
            "image_rotation": 0,
            "score": round(min(1.0, float(confidence)), 2),
            "value": {**to_rectangle(xyxy), "rectanglelabels": [labels[class_id].stored]},
        }
        for number, (xyxy, class_id, confidence) in enumerate(
            zip(boxes.xyxy, boxes.class_ids, boxes.confidence, strict=True)
        )
    ]
