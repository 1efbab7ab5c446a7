"""A picture's backbone features, compressed to 8 bits."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fewframes.detection.hardware import Hardware
from fewframes.video.video import Video

STRIDES = (4, 8, 16, 32)
CHANNELS = (16, 128, 256, 256)
"""Kept at each stride: 4.25 bytes a pixel, 1.88 MB for 768×576."""


def canvas_size(video: Video, pixels: int) -> tuple[int, int]:
    """The (width, height) at which the backbone sees a video: about its shape, at most `pixels`, in whole cells."""
    cell = STRIDES[-1]
    cells = pixels // cell**2
    rows = min(cells, max(1, round(math.sqrt(cells * video.height / video.width))))
    return cells // rows * cell, rows * cell


@dataclass(frozen=True, eq=False)
class Features:
    """levels: (height, width, channels) int8 at each stride. scales: (channels,) that restore their range."""

    levels: Sequence[Tensor]
    scales: Sequence[Tensor]

    @classmethod
    def compress(cls, maps: Sequence[Tensor]) -> list[Features]:
        """Takes a (batch, height, width, channels) tensor for each stride, and overwrites it."""
        scales = [level.abs().amax(dim=(1, 2)).float().clamp(min=1e-6) / 127 for level in maps]
        levels = [
            level.float().div_(scale[:, None, None]).round_().to(torch.int8).contiguous().cpu()
            for level, scale in zip(maps, scales, strict=True)
        ]
        pictures = zip(zip(*levels, strict=True), zip(*(scale.cpu() for scale in scales), strict=True), strict=True)
        return [cls(*picture) for picture in pictures]

    def to(self, device: torch.device) -> Features:
        return Features([level.to(device) for level in self.levels], [scale.to(device) for scale in self.scales])

    @classmethod
    def unpack(cls, tensors: Mapping[str, Tensor]) -> Features:
        return cls([tensors[f"level{s}"] for s in STRIDES], [tensors[f"scale{s}"] for s in STRIDES])

    def pack(self) -> dict[str, Tensor]:
        tensors = {f"level{stride}": level for stride, level in zip(STRIDES, self.levels, strict=True)}
        return tensors | {f"scale{stride}": scale for stride, scale in zip(STRIDES, self.scales, strict=True)}


def expand(batch: Sequence[Features], hardware: Hardware) -> list[Tensor]:
    """Features of one size as a (batch, height, width, channels) tensor for each stride."""
    return [expand_level(batch, index, hardware) for index in range(len(STRIDES))]


def expand_level(batch: Sequence[Features], index: int, hardware: Hardware) -> Tensor:
    levels = torch.stack([features.levels[index] for features in batch]).to(hardware.device)
    scales = torch.stack([features.scales[index] for features in batch]).to(hardware.device, hardware.dtype)
    return levels.to(hardware.dtype).mul_(scales[:, None, None])
