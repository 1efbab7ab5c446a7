"""The backbone's convolutions in floating point, for GPUs and for processors without 8-bit arithmetic."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewframes.detection.hardware import Hardware, supports_private_api


class FloatResNet:
    """As QuantisedResNet. mean: of the pixels, by channel."""

    def __init__(
        self,
        stem: nn.Conv2d,
        stages: Sequence[Any],
        readers: Sequence[nn.Conv2d],
        mean: Sequence[int],
        hardware: Hardware,
    ) -> None:
        self._stem, self._dtype = stem, hardware.frozen_dtype
        # Centred again, as short floats would lose the contrast in the large terms that cancel.
        centre = torch.tensor(mean).view(1, 3, 1, 1).float()
        stem.bias = nn.Parameter(stem(centre.expand(1, 3, *stem.kernel_size)).flatten())
        self._centre = centre.to(hardware.device, self._dtype)
        for part in (stem, *stages, *readers):
            part.to(hardware.device, self._dtype).to(memory_format=torch.channels_last)
        if hardware.is_x86 and self._dtype == torch.float32 and supports_private_api():
            stages = [[_FusedBlock(block) for block in stage] for stage in stages]
        self._stages = list(zip(stages, readers, strict=True))

    def __call__(self, pixels: Tensor) -> list[Tensor]:
        centred, maps = pixels.to(self._dtype).sub_(self._centre), []
        hidden = functional.max_pool2d(self._stem(centred), 3, 2, 1).relu_()
        for blocks, reader in self._stages:
            for block in blocks:
                hidden = block(hidden)
            maps.append(reader(hidden))
        return maps


class _FusedBlock:
    def __init__(self, block: Any) -> None:
        self._narrow, self._mix, self._widen = map(_FusedConvolution, (block.conv1, block.conv2, block.conv3))
        self._project = block.downsample and _FusedConvolution(block.downsample[0], activation="none")

    def __call__(self, hidden: Tensor) -> Tensor:
        return self._widen(self._mix(self._narrow(hidden)), self._project(hidden) if self._project else hidden)


class _FusedConvolution:
    """oneDNN adds and rectifies within a convolution, and need not lay out the weights again for each picture."""

    def __init__(self, layer: nn.Conv2d, activation: str = "relu") -> None:
        self._layer, self._activation = layer, activation
        self._geometry = (layer.padding, layer.stride, layer.dilation, layer.groups)
        self._packed = lru_cache(1)(self._pack)

    def __call__(self, hidden: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """`shortcut` is overwritten."""
        operations: Any = torch.ops.mkldnn
        inputs = (hidden, self._packed(hidden.shape), self._layer.bias, *self._geometry)
        if shortcut is None:
            return torch.as_tensor(operations._convolution_pointwise(*inputs, self._activation, [], ""))
        operations._convolution_pointwise_.binary(shortcut, *inputs, "add", None, self._activation, [], None)
        return shortcut

    def _pack(self, shape: torch.Size) -> Any:
        """The best layout of the weights depends on the size of the picture."""
        operations: Any = torch.ops.mkldnn
        return operations._reorder_convolution_weight(self._layer.weight, *self._geometry, shape)
