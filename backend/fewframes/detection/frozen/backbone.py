"""DETR's ResNet-50, frozen, with each stage's output reduced to the directions that the next stage reads most."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights
from torchvision.ops import box_convert
from transformers import DetrForObjectDetection

from fewframes.boxes import Picture
from fewframes.detection.frozen.features import CHANNELS, Features, expand_level
from fewframes.detection.frozen.floating import FloatResNet
from fewframes.detection.frozen.quantised import QuantisedResNet
from fewframes.detection.hardware import Hardware
from fewframes.detection.pretrained_loading import load_complete_model
from fewframes.detection.sealing import checksum_of
from fewframes.errors import FewframesError

_IMAGENET_MEAN = (124, 116, 104)
_IMAGENET_DEVIATION = (58.395, 57.12, 57.375)
_BORDER = 3


class Backbone:
    """The coarsest level is the input of DETR's transformer, so DETR's own detections can be had from the cache."""

    @torch.no_grad()
    def __init__(self, weights: str, hardware: Hardware) -> None:
        try:
            detr = load_complete_model(DetrForObjectDetection, weights)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise FewframesError(f"cannot load the weights {weights}: {error}") from error
        self.weights, self.hardware = weights, hardware
        self.detr = detr.eval().requires_grad_(False)
        resnet = detr.model.backbone.model
        convolutions = [layer for layer in resnet.modules() if isinstance(layer, nn.Conv2d)]
        # Of values only, so that it is the same for any copy of the weights, under any name.
        self.checksum = str(checksum_of({str(index): layer.weight for index, layer in enumerate(convolutions)}))
        _fold_batch_norms(resnet)
        stages = [resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4]
        readers = [_reader(following[0], count) for following, count in zip(stages[1:], CHANNELS, strict=False)]
        parts = (_for_raw_pixels(resnet.conv1), stages, [*readers, detr.model.input_projection])
        self._resnet: Callable[[Tensor], list[Tensor]] = (
            QuantisedResNet(*parts)
            if hardware.frozen_dtype == torch.uint8
            else FloatResNet(*parts, _IMAGENET_MEAN, hardware)
        )
        del detr.model.backbone, detr.model.input_projection
        detr.to(hardware.device)
        # Casting the transformer's large layers once is quicker than autocast doing it for each frame.
        layers = [layer for part in (detr.model.encoder, detr.model.decoder) for layer in part.modules()]
        for layer in layers:
            if isinstance(layer, nn.Linear):
                layer.to(hardware.dtype)

    @torch.no_grad()
    def extract(self, pictures: Sequence[Picture]) -> list[Features]:
        """Of one size."""
        border = (_BORDER, _BORDER, _BORDER, _BORDER, cv2.BORDER_CONSTANT)
        padded = np.stack([cv2.copyMakeBorder(picture, *border, value=_IMAGENET_MEAN) for picture in pictures])
        maps = self._resnet(torch.from_numpy(padded).to(self.hardware.device).permute(0, 3, 1, 2))
        return Features.compress([level.permute(0, 2, 3, 1) for level in maps])

    @torch.no_grad()
    def guess(self, batch: Sequence[Features]) -> list[dict[str, Tensor]]:
        """DETR's own queries. xyxy: (100, 4) as fractions. probabilities: (100, its classes)."""
        model = self.detr.model
        level = expand_level(batch, -1, self.hardware).permute(0, 3, 1, 2).float()
        positions = model.position_embedding(shape=level.shape, device=level.device, dtype=level.dtype)
        tokens, positions = level.flatten(2).transpose(1, 2), positions.flatten(2).transpose(1, 2)
        queries = model.query_position_embeddings.weight.expand(len(batch), -1, -1)
        with self.hardware.autocast():
            encoded = model.encoder(inputs_embeds=tokens, spatial_position_embeddings=positions)
            decoded = model.decoder(
                inputs_embeds=torch.zeros_like(queries),
                spatial_position_embeddings=positions,
                object_queries_position_embeddings=queries,
                encoder_hidden_states=encoded.last_hidden_state,
            )
        hidden = decoded.last_hidden_state.float()
        xyxy = box_convert(self.detr.bbox_predictor(hidden).sigmoid(), "cxcywh", "xyxy").clamp(0, 1).cpu()
        probabilities = self.detr.class_labels_classifier(hidden).softmax(dim=-1).cpu()
        return [{"xyxy": one, "probabilities": other} for one, other in zip(xyxy, probabilities, strict=True)]


def _fold_batch_norms(module: nn.Module) -> None:
    children: list[tuple[str, Any]] = list(module.named_children())
    for (_, convolution), (name, norm) in zip(children, children[1:], strict=False):  # noqa: RUF007
        if isinstance(convolution, nn.Conv2d) and hasattr(norm, "running_var"):
            convolution.weight, convolution.bias = fuse_conv_bn_weights(
                convolution.weight, None, norm.running_mean, norm.running_var, 1e-5, norm.weight, norm.bias
            )
            setattr(module, name, nn.Identity())
    for _, child in children:
        _fold_batch_norms(child)


def _for_raw_pixels(stem: Any) -> Any:
    """With the normalisation folded in, and without the padding."""
    stem.weight /= torch.tensor(_IMAGENET_DEVIATION).view(3, 1, 1)
    stem.bias -= stem.weight.sum(dim=(2, 3)) @ torch.tensor(_IMAGENET_MEAN).float()
    stem.padding = (0, 0)
    return stem


def _reader(block: Any, count: int) -> nn.Conv2d:
    """Onto the directions that `block` reads most. Taken from weights, so that cached features suit every project."""
    weights = [layer.weight.flatten(1).double() for layer in (block.conv1, block.downsample[0])]
    _, directions = torch.linalg.eigh(sum(weight.T @ weight / weight.square().sum() for weight in weights))
    strongest: Tensor = directions[:, -count:].T
    # The sign of an eigenvector is arbitrary, and saved heads depend on it.
    strongest = strongest * strongest.gather(1, strongest.abs().argmax(dim=1, keepdim=True)).sign()
    reader = nn.Conv2d(len(directions), count, 1, bias=False)
    reader.weight.copy_(strongest[..., None, None])
    return reader
