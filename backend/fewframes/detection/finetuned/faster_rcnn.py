"""The paper's detector: Faster R-CNN on a pretrained ResNet-50, with a feature pyramid and heads that start random."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models import resnet50
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FrozenBatchNorm2d

from fewframes.boxes import Boxes, Picture
from fewframes.detection.finetuned.checkpoints import pretrained_model
from fewframes.detection.finetuned.detector import FineTunedDetector
from fewframes.detection.finetuned.network import Network, best_boxes, to_pixels
from fewframes.detection.finetuned.schemes import Scheme, as_in_paper, thorough
from fewframes.detection.hardware import Hardware
from fewframes.settings import EngineSettings, LoopSettings

_STAGES = {"layer1": 256, "layer2": 512, "layer3": 1024, "layer4": 2048}
_SAME_OBJECT = 0.5
_FULL_SIZE = 768 * 576
_PROPOSALS, _TRAINED_PROPOSALS = 1000, 512
"""torchvision's numbers. Pictures below the full size have fewer places to look, and get fewer."""
_LEAST_SHARE = 1 / 8
_MIRRORING_PROBABILITY = 0.25


class FasterRcnnNetwork(Network):
    def __init__(self, class_count: int, engine: EngineSettings) -> None:
        super().__init__()
        hardware, share = Hardware.best(engine.precision), min(1, max(_LEAST_SHARE, engine.pixels / _FULL_SIZE))
        self.rcnn = rcnn = FasterRCNN(
            _pyramid(engine),
            box_predictor=_BackgroundLast(1024, class_count + 1),
            rpn_post_nms_top_n_test=round(_PROPOSALS * share),
            box_batch_size_per_image=round(_TRAINED_PROPOSALS * share),
        )
        rcnn.backbone = _InPrecision(rcnn.backbone, hardware)
        rcnn.rpn.head = _InPrecision(rcnn.rpn.head, hardware)
        rcnn.roi_heads.box_head = _InPrecision(rcnn.roi_heads.box_head, hardware)
        rcnn.to(hardware.device, memory_format=torch.channels_last)
        self._device = hardware.device
        self.class_rows = {
            f"rcnn.roi_heads.box_predictor.{layer}.{kind}": each
            for layer, each in (("cls_score", 1), ("bbox_pred", 4))
            for kind in ("weight", "bias")
        }

    def loss(self, pictures: Sequence[Picture], labels: Sequence[Boxes], random: np.random.Generator | None) -> Tensor:
        """Mirrored images train only the proposal network, because mirroring can change an object's class."""
        mirrored_count = 0 if random is None else int(random.binomial(len(pictures), _MIRRORING_PROBABILITY))
        plain_count = max(1, len(pictures) - mirrored_count)
        pictures = [*pictures[:plain_count], *(image[:, ::-1].copy() for image in pictures[plain_count:])]
        labels = [*labels[:plain_count], *map(_mirror_boxes, labels[plain_count:])]
        images, features, canvas = self._look(pictures)
        targets = [
            {
                "boxes": canvas.new_tensor(boxes.xyxy) * canvas,
                "labels": torch.as_tensor(boxes.class_ids + 1, device=self._device),
            }
            for boxes in labels
        ]
        proposals, proposal_losses = self.rcnn.rpn(images, features, targets)
        _, box_losses = self.rcnn.roi_heads(
            {name: level[:plain_count] for name, level in features.items()},
            proposals[:plain_count],
            images.image_sizes[:plain_count],
            targets[:plain_count],
        )
        return torch.stack([*proposal_losses.values(), *box_losses.values()]).sum()

    def find(self, pictures: Sequence[Picture]) -> list[Boxes]:
        """torchvision's own last step would keep one score a box."""
        images, features, canvas = self._look(pictures)
        heads, found = self.rcnn.roi_heads, []
        proposals, _ = self.rcnn.rpn(images, features)
        logits, offsets = heads.box_predictor(
            heads.box_head(heads.box_roi_pool(features, proposals, images.image_sizes))
        )
        counts = [len(boxes) for boxes in proposals]
        for boxes, box_logits, box_offsets in zip(proposals, logits.split(counts), offsets.split(counts), strict=True):
            probabilities = box_logits.softmax(dim=1)[:, 1:]
            of_best_class = box_offsets.unflatten(1, (-1, 4))[range(len(boxes)), probabilities.argmax(dim=1) + 1]
            xyxy = heads.box_coder.decode_single(of_best_class, boxes) / canvas
            found.append(best_boxes(xyxy, probabilities, _SAME_OBJECT))
        return found

    def _look(self, pictures: Sequence[Picture]) -> tuple[Any, dict[str, Tensor], Tensor]:
        """The pictures have their size already, so they skip torchvision's resizing."""
        pixels = self.rcnn.transform.normalize(to_pixels(pictures, self._device))
        height, width = pixels.shape[2:]
        images = ImageList(pixels, [(height, width)] * len(pixels))
        return images, self.rcnn.backbone(pixels), pixels.new_tensor([width, height] * 2)


class _BackgroundLast(FastRCNNPredictor):  # type: ignore[misc]
    """Saved weights have the classes' rows first, and torchvision wants the background's outputs first."""

    def forward(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        logits, offsets = super().forward(pooled)
        return logits.roll(1, dims=1), offsets.roll(4, dims=1)


class _InPrecision(nn.Module):
    """Gives fp32 back: torchvision computes coordinates in the type of the features, and bf16 would round them."""

    def __init__(self, inner: nn.Module, hardware: Hardware) -> None:
        super().__init__()
        self.inner, self._hardware = inner, hardware

    def forward(self, inputs: object) -> Any:
        with self._hardware.autocast():
            return _cast_to_float(self.inner(inputs))


def _cast_to_float(outputs: Any) -> Any:
    """Cast a tensor, or nested dicts, lists and tuples of tensors, to fp32."""
    if isinstance(outputs, Tensor):
        return outputs.float()
    if isinstance(outputs, dict):
        return {name: _cast_to_float(value) for name, value in outputs.items()}
    return type(outputs)(map(_cast_to_float, outputs))


def _mirror_boxes(boxes: Boxes) -> Boxes:
    xyxy = boxes.xyxy.copy()
    xyxy[:, [0, 2]] = 1 - xyxy[:, [2, 0]]
    return Boxes(xyxy, boxes.probabilities)


def _pyramid(engine: EngineSettings) -> Any:
    resnet = resnet50(norm_layer=FrozenBatchNorm2d)
    del resnet.fc
    resnet.load_state_dict(pretrained_model(engine.weights, engine.data_dir).model.backbone.model.state_dict())
    for early in (resnet.conv1, resnet.layer1):
        early.requires_grad_(False)
    return BackboneWithFPN(resnet, {name: str(level) for level, name in enumerate(_STAGES)}, [*_STAGES.values()], 256)


def _build(scheme: Scheme, classes: Sequence[str], _: LoopSettings, engine: EngineSettings) -> FineTunedDetector:
    return FineTunedDetector(classes, partial(FasterRcnnNetwork, len(classes), engine), scheme, engine)


build = partial(_build, thorough)
build_as_in_paper = partial(_build, as_in_paper)
