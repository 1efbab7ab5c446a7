"""DETR's own detections, for the classes that it knows and nobody has labelled yet."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from fewframes.boxes import Boxes

_OTHER_NAMES = {
    "person": ["people", "pedestrian", "human"],
    "bicycle": ["bike"],
    "motorcycle": ["motorbike"],
    "airplane": ["aeroplane", "plane", "aircraft"],
    "truck": ["lorry"],
    "boat": ["ship"],
    "couch": ["sofa"],
    "cellphone": ["phone", "mobilephone"],
    "sportsball": ["ball"],
    "tv": ["television"],
}
_SHARPENING = 6
"""DETR gives doubtful boxes 0.5 to 0.85. This power brings 0.86 down to where a box starts to count."""


def known_classes(classes: Sequence[str], pretrained: Mapping[int, str]) -> dict[int, int]:
    """The pretrained class id for each of our class ids that has one, whatever the letter case or number."""
    spellings = {
        name + ending: class_id
        for class_id, label in pretrained.items()
        for name in (_plain(label), *_OTHER_NAMES.get(_plain(label), []))
        for ending in ("", "s", "es")
        if label != "N/A"
    }
    found = {
        spellings[_plain(name)]: index for index, name in reversed([*enumerate(classes)]) if _plain(name) in spellings
    }
    return {index: class_id for class_id, index in found.items()}


def pretrained_boxes(guesses: Mapping[str, Tensor], known: Mapping[int, int], class_count: int) -> Boxes:
    xyxy = guesses["xyxy"]
    probabilities = torch.zeros(len(xyxy), class_count)
    probabilities[:, list(known)] = guesses["probabilities"][:, list(known.values())] ** _SHARPENING
    confidence, class_ids = probabilities.max(dim=1)
    kept = batched_nms(xyxy, confidence, class_ids, 0.7)
    kept = kept[confidence[kept] >= 0.02]
    return Boxes(xyxy[kept].numpy(), probabilities[kept].numpy())


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())
