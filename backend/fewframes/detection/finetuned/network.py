"""What the fine-tuned detector needs from a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import nms

from fewframes.boxes import Boxes, Picture
from fewframes.detection.weights import ClassRows

_KEPT_FROM = 0.05
_MOST_BOXES = 300


class Network(nn.Module, ABC):
    """The pictures of one call have one size."""

    class_rows: ClassRows

    @abstractmethod
    def loss(self, pictures: Sequence[Picture], labels: Sequence[Boxes], random: np.random.Generator | None) -> Tensor:
        """With `random`, the network may train on mirrored copies too, but only the parts that ignore classes."""

    @abstractmethod
    def find(self, pictures: Sequence[Picture]) -> list[Boxes]: ...

    def parameter_groups(self, rate: float) -> list[dict[str, Any]]:
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad], "lr": rate}]


def to_pixels(pictures: Sequence[Picture], device: torch.device) -> Tensor:
    """(pictures, 3, height, width), from 0 to 1."""
    return torch.stack([torch.from_numpy(picture) for picture in pictures]).to(device).permute(0, 3, 1, 2) / 255


def best_boxes(xyxy: Tensor, probabilities: Tensor, same_object: float) -> Boxes:
    """One box for each object, with all its class probabilities. `xyxy` is in fractions of the picture."""
    xyxy, confidence = xyxy.clamp(0, 1), probabilities.sum(dim=1)
    [kept] = torch.where((confidence >= _KEPT_FROM) & (xyxy[:, 2:] > xyxy[:, :2]).all(dim=1))
    kept = kept[nms(xyxy[kept], confidence[kept], same_object)[:_MOST_BOXES]]
    return Boxes(xyxy[kept].cpu().numpy(), probabilities[kept].cpu().numpy())
