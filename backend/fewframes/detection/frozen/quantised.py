"""The backbone's convolutions in 8-bit integers, for processors that multiply those in hardware."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewframes.boxes import Picture

_HEADROOM = (0.8, 0.9, 1.4, 2.2)
"""Each stage's range, in multiples of that on the made-up scene. Edges may clip; objects excite the later stages."""
_SIGNED = 128
_SIZES_KEPT = 4


class _Signal(NamedTuple):
    """A layer's output on the made-up scene, and how it is coded: value = (code - zero) * step."""

    sample: Tensor
    step: float
    zero: int = 0


class _Convolution:
    """With a ReLU if `headroom` is given and the output is not `signed`. Without `headroom` the output is float."""

    def __init__(
        self,
        layer: nn.Conv2d,
        source: _Signal,
        headroom: float | None = None,
        shortcut: _Signal | None = None,
        signed: bool = False,
    ) -> None:
        sample = layer(source.sample) + (shortcut.sample if shortcut else 0)
        sample = sample if signed or headroom is None else sample.relu()
        step = float(sample.abs().max()) * headroom / (127 if signed else 255) if headroom else 1.0
        self.output = _Signal(sample, step, _SIGNED * signed)
        self._source, self._shortcut = source[1:], shortcut and shortcut[1:]
        self._dtype = None if headroom else torch.float32
        self._activation = "relu" if headroom and not signed else "none"
        steps = layer.weight.abs().amax(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12) / 127
        self._codes = (layer.weight / steps).round().to(torch.int8).contiguous()
        # Rounding the weights shifts each channel's mean, which the bias can undo.
        shift = (layer.weight - self._codes * steps).sum(dim=(2, 3)) @ source.sample.mean(dim=(0, 2, 3))
        self._bias = shift if layer.bias is None else shift + layer.bias
        self._steps, self._zeros = steps.flatten(), torch.zeros(len(steps), dtype=torch.long)
        self._geometry = (list(layer.stride), list(layer.padding), [1, 1], 1)
        self._packed = lru_cache(_SIZES_KEPT)(self._pack)

    def __call__(self, codes: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """`shortcut` is overwritten."""
        operations: Any = torch.ops.onednn
        inputs = (codes, *self._source, self._packed(codes.shape), self._steps, self._zeros)
        rest = (self._bias, *self._geometry, self.output.step, self.output.zero, self._dtype)
        if self._shortcut is None:
            output = operations.qconv_pointwise(*inputs, *rest, self._activation, [], "")
        else:
            added = (*self._shortcut, "sum", 1.0, self._activation)
            output = operations.qconv2d_pointwise.binary(*inputs, shortcut, *rest, *added, [], "")
        return torch.as_tensor(output)

    def _pack(self, shape: torch.Size) -> Any:
        """The best layout of the weights depends on the size of the picture."""
        operations: Any = torch.ops.onednn
        return operations.qconv_prepack(self._codes, self._steps, *self._source, *self._geometry, shape)


class _Block:
    def __init__(self, block: Any, source: _Signal, headroom: float) -> None:
        self._narrow = _Convolution(block.conv1, source, headroom)
        self._mix = _Convolution(block.conv2, self._narrow.output, headroom)
        self._project = block.downsample and _Convolution(block.downsample[0], source, headroom, signed=True)
        shortcut = self._project.output if self._project else source
        self._widen = _Convolution(block.conv3, self._mix.output, headroom, shortcut)
        self.output = self._widen.output

    def __call__(self, codes: Tensor) -> Tensor:
        return self._widen(self._mix(self._narrow(codes)), self._project(codes) if self._project else codes)


class QuantisedResNet:
    """Its ranges come from a made-up scene, not from a video, so that cached features suit every project.

    stem: takes pixels from 0 to 255, padded already. readers: give each stage's features.
    """

    def __init__(self, stem: nn.Conv2d, stages: Sequence[Any], readers: Sequence[nn.Conv2d]) -> None:
        scene = torch.from_numpy(_dead_leaves())[None].permute(0, 3, 1, 2).float()
        self._stem = _Convolution(stem, _Signal(scene, 1.0), _HEADROOM[0])
        signal = self._stem.output._replace(sample=functional.max_pool2d(self._stem.output.sample, 3, 2, 1))
        self._stages: list[tuple[list[_Block], _Convolution]] = []
        for stage, reader, headroom in zip(stages, readers, _HEADROOM, strict=True):
            blocks = []
            for block in stage:
                blocks.append(_Block(block, signal, headroom))
                signal = blocks[-1].output
            self._stages.append((blocks, _Convolution(reader, signal)))

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        codes, maps = _max_pool(self._stem(pixels)), []
        for blocks, reader in self._stages:
            for block in blocks:
                codes = block(codes)
            maps.append(reader(codes))
        return maps


def _max_pool(codes: Tensor) -> Tensor:
    """3 × 3 at stride 2, on even sides. Torch's own refuses large pictures of bytes."""
    rows = torch.maximum(codes[:, :, ::2], codes[:, :, 1::2])
    rows[:, :, 1:].clamp_(min=codes[:, :, 1:-1:2])
    pooled = torch.maximum(rows[..., ::2], rows[..., 1::2])
    pooled[..., 1:].clamp_(min=rows[..., 1:-1:2])
    return pooled


def _dead_leaves() -> Picture:
    """Discs that hide each other, sized by a power law, have the edges and contrasts of natural pictures."""
    random, picture = np.random.RandomState(0), np.zeros((288, 384, 3), np.uint8)
    for radius in np.sort(2 / np.sqrt(random.uniform(1e-4, 1, 4000)))[::-1]:
        colour = (random.uniform(0, 255) + random.normal(0, 30, 3)).clip(0, 255)
        cv2.circle(
            picture, random.randint(picture.shape[1::-1]).tolist(), int(radius), colour.tolist(), -1, cv2.LINE_AA
        )
    return picture
