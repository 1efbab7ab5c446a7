"""Any object-detection model of the transformers library."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_convert
from torchvision.transforms.functional import normalize
from transformers import AutoModelForObjectDetection

from fewframes.boxes import Boxes, Picture
from fewframes.detection.finetuned.checkpoints import normalisation, pretrained_model
from fewframes.detection.finetuned.detector import FineTunedDetector
from fewframes.detection.finetuned.network import Network, best_boxes, to_pixels
from fewframes.detection.finetuned.schemes import thorough
from fewframes.detection.frozen.pretrained import known_classes
from fewframes.detection.hardware import Hardware
from fewframes.detection.weights import ClassRows, adopt_weights
from fewframes.errors import BrokenModelError
from fewframes.settings import EngineSettings, LoopSettings

_SAME_OBJECT = 0.7
_CLASS_SHARE, _BACKBONE_SHARE, _OTHER_SHARE = 10, 0.05, 0.25
"""Of the learning rate. New class rows have everything to learn, and the rest has much to lose."""


class HuggingFaceNetwork(Network):
    """columns: the model's class id for each of ours that it has. Runs in fp32, as bf16 would round the boxes."""

    def __init__(self, name: str, model: Any, columns: Mapping[int, int], class_count: int, rows: ClassRows) -> None:
        super().__init__()
        self._device = Hardware.best().device
        self.model = model.to(self._device)
        self.class_rows = {f"model.{tensor}": each for tensor, each in rows.items()}
        self._normalisation, self._columns, self._class_count = normalisation(name), columns, class_count

    def loss(self, pictures: Sequence[Picture], labels: Sequence[Boxes], random: np.random.Generator | None) -> Tensor:
        """Nothing is mirrored: these models have one output for both objectness and class."""
        targets = [
            {
                "class_labels": torch.as_tensor(boxes.class_ids, device=self._device),
                "boxes": box_convert(torch.as_tensor(boxes.xyxy, device=self._device).float(), "xyxy", "cxcywh"),
            }
            for boxes in labels
        ]
        try:
            loss: Tensor = self.model(pixel_values=self._pixels(pictures), labels=targets).loss
        except ValueError as error:  # The matcher refuses boxes that are not numbers.
            raise BrokenModelError(f"training failed: {str(error)[:100]}") from error
        return loss

    def find(self, pictures: Sequence[Picture]) -> list[Boxes]:
        output = self.model(pixel_values=self._pixels(pictures))
        has_background = output.logits.shape[-1] > self.model.config.num_labels
        theirs = output.logits.softmax(dim=-1) if has_background else output.logits.sigmoid()
        ours = theirs.new_zeros(*theirs.shape[:2], self._class_count)
        ours[..., list(self._columns)] = theirs[..., list(self._columns.values())]
        if not has_background:
            # Independent scores may add up to more than 1, so the classes share the best of them.
            ours *= ours.amax(dim=-1, keepdim=True) / ours.sum(dim=-1, keepdim=True).clamp(min=1e-12)
        corners = box_convert(output.pred_boxes, "cxcywh", "xyxy")
        return [best_boxes(*pair, _SAME_OBJECT) for pair in zip(corners, ours, strict=True)]

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        groups: dict[float, list[Tensor]] = {}
        for name, weight in self.named_parameters():
            share = _CLASS_SHARE if name in self.class_rows else _BACKBONE_SHARE if "backbone" in name else _OTHER_SHARE
            groups.setdefault(share, []).append(weight)
        return [{"params": weights, "lr": rate * share} for share, weights in groups.items()]

    def _pixels(self, pictures: Sequence[Picture]) -> Any:
        return normalize(to_pixels(pictures, self._device), *self._normalisation)


def build(classes: Sequence[str], settings: LoopSettings, engine: EngineSettings) -> FineTunedDetector:
    name, count = settings.detector, len(classes)
    pretrained = pretrained_model(name, engine.data_dir)
    known = known_classes(classes, pretrained.config.id2label)
    as_it_comes = HuggingFaceNetwork(name, pretrained, known, count, rows={})

    def new_network() -> Network:
        model = _blank_model(pretrained.config, count)
        rows = _class_rows(model)
        adopt_weights(model, pretrained.state_dict(), rows, known, count)
        return HuggingFaceNetwork(name, model, dict(enumerate(range(count))), count, rows)

    prefill = as_it_comes if known and settings.pretrained_prefill else None
    return FineTunedDetector(classes, new_network, thorough, engine, prefill)


def _blank_model(config: Any, class_count: int) -> Any:
    config = copy.deepcopy(config)
    config.num_labels = class_count
    return AutoModelForObjectDetection.from_config(config, trust_remote_code=False)


def _class_rows(model: Any) -> ClassRows:
    """Architectures name these tensors differently, but they are the ones that grow with one more class."""
    with torch.device("meta"):
        larger = _blank_model(model.config, model.config.num_labels + 1).state_dict()
    own = model.state_dict()
    return {name: len(larger[name]) - len(own[name]) for name in own if larger[name].shape != own[name].shape}
