"""The trained part: a dense stage that proposes boxes, and a second stage that refines and classifies them.

Boxes here are in pixels of the canvas, and maps are (batch, height, width, channels).
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewframes.detection.frozen.features import CHANNELS

CELL = 8
"""Pixels between the cells of the dense stage."""

_WIDTH = 64
_POOLED = 7
_FINE_POOLED = 10
_MARGIN = 0.2
_HIDDEN = 128


class Dense(NamedTuple):
    """logits: (batch, cells) of the IoU that each cell's box has. boxes: (batch, cells, 4)."""

    logits: Tensor
    boxes: Tensor
    fused: Tensor
    fine: Tensor


class Refined(NamedTuple):
    boxes: Tensor
    quality_logits: Tensor
    class_logits: Tensor


class _WhitenedLinear(nn.Module):
    """Decorrelated inputs let a few hundred steps do the work of thousands."""

    mean: Tensor
    whitening: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs)
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("whitening", torch.eye(inputs))

    def calibrate(self, level: Tensor) -> None:
        samples = level.flatten(0, -2).float()
        variances, axes = torch.linalg.eigh(torch.cov(samples.T))
        floor = 0.5 * variances.mean() + 1e-6
        self.mean, self.whitening = samples.mean(dim=0), (axes * (variances + floor).rsqrt()) @ axes.T

    def forward(self, level: Tensor) -> Tensor:
        with torch.autocast(level.device.type, enabled=False):
            weight = self.linear.weight @ self.whitening
            bias = self.linear.bias - weight @ self.mean
        return functional.linear(level, weight, bias)


class Head(nn.Module):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        widths = (CHANNELS[0], _WIDTH, _WIDTH, _WIDTH)
        self.laterals = nn.ModuleList(_WhitenedLinear(*shape) for shape in zip(CHANNELS, widths, strict=True))
        self.from_fine = nn.Conv2d(CHANNELS[0], _WIDTH, 2, stride=2)
        self.context = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1)
        self.tower = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1) for _ in range(2))
        self.propose = nn.Linear(_WIDTH, 5)
        self.read_box = nn.Linear(_POOLED**2 * _WIDTH + _FINE_POOLED**2 * CHANNELS[0], _HIDDEN)
        self.think = nn.Sequential(nn.LayerNorm(_HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU())
        self.correct = nn.Linear(_HIDDEN, 5)
        self.classify = nn.Linear(_HIDDEN, class_count)
        with torch.no_grad():
            self.propose.weight.mul_(0.1)
            self.propose.bias.copy_(torch.tensor([-5.0, 1, 1, 1, 1]))
            self.correct.weight.mul_(0.1)
            self.correct.bias.zero_()

    def hidden_weights(self) -> list[Tensor]:
        return [cast("Tensor", layer.weight) for layer in (self.context, *self.tower, self.read_box, self.think[2])]

    def calibrate(self, maps: Sequence[Tensor]) -> None:
        for lateral, level in zip(self.laterals, maps, strict=True):
            assert isinstance(lateral, _WhitenedLinear)
            lateral.calibrate(level)

    def dense(self, maps: Sequence[Tensor]) -> Dense:
        fine, at8, at16, at32 = (
            lateral(level).permute(0, 3, 1, 2) for lateral, level in zip(self.laterals, maps, strict=True)
        )
        at16 = functional.interpolate(at32, scale_factor=2).add_(at16)
        at16 = self.context(at16.relu()).add_(at16)
        fused = functional.interpolate(at16, scale_factor=2).add_(at8).add_(self.from_fine(fine))
        hidden = fused.relu()
        for convolution in self.tower:
            hidden = convolution(hidden).relu_()
        output = self.propose(hidden.permute(0, 2, 3, 1)).flatten(1, 2).float()
        centres = cell_centres(*fused.shape[2:], output.device)
        # Distances may be negative by half a cell, for objects that lie between the cell centres.
        reach = (output[..., 1:].clamp(max=6).exp() - 0.5) * CELL
        boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], dim=-1)
        return Dense(output[..., 0], boxes, fused.permute(0, 2, 3, 1), fine.permute(0, 2, 3, 1))

    def refine(self, dense: Dense, pictures: Tensor, boxes: Tensor) -> Refined:
        """Look closely at `boxes` (n, 4), which lie on the batch's `pictures` (n,)."""
        sides = (boxes[:, 2:] - boxes[:, :2]).clamp(min=2).repeat(1, 2)
        regions = boxes + _MARGIN * torch.cat([-sides[:, :2], sides[:, 2:]], dim=1)
        coarse = _pool(dense.fused, pictures, regions / CELL, _POOLED)
        fine = _pool(dense.fine, pictures, regions / (CELL / 2), _FINE_POOLED)
        hidden = self.think(self.read_box(torch.cat([coarse.relu(), fine], dim=1)))
        output = self.correct(hidden).float()
        return Refined(boxes + 0.1 * output[:, 1:] * sides, output[:, 0], self.classify(hidden).float())


@lru_cache(maxsize=16)
def cell_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """(rows * columns, 2) x and y."""
    return (torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1) + 0.5).to(device) * CELL


def _pool(level: Tensor, pictures: Tensor, regions: Tensor, count: int) -> Tensor:
    """Bilinear samples on a count × count grid in each region. On a CPU, several times as fast as roi_align."""
    _, height, width, channels = level.shape
    # The regions are the last axis until the end, as arithmetic along a short one is several times as slow.
    starts, ends = regions.T.contiguous().view(2, 2, 1, 1, len(regions))
    steps = (torch.arange(count, device=level.device).view(-1, 1, 1) + 0.5) / count
    points = starts + (ends - starts) * steps - 0.5
    neighbours = points.floor() + torch.arange(2, device=level.device)[:, None]
    across, down = 1 - (points - neighbours).abs()
    # Cast first: a diverged model's NaN would pass through the clamp.
    columns, rows = neighbours[0].int().clamp(0, width - 1), neighbours[1].int().clamp(0, height - 1)
    cells = ((rows + pictures.int() * height) * width)[:, None, :, None] + columns[:, None]
    weights = (down[:, None, :, None] * across[:, None]).to(level.dtype)
    cells, weights = (table.flatten(0, 3).T.contiguous().view(-1, 4) for table in (cells, weights))
    samples = _Blend.apply(level.reshape(-1, channels), cells, weights)
    return cast("Tensor", samples).view(len(regions), count * count * channels)


class _Blend(torch.autograd.Function):
    """Weighted sums of a table's rows. The gradient that comes with embedding_bag sorts, and waits for the GPU."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        context.shape, context.rows, context.weights = table.shape, rows, weights
        return functional.embedding_bag(rows, table.detach(), per_sample_weights=weights, mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        shares = (gradient[:, None] * context.weights[..., None]).flatten(0, 1)
        return gradient.new_zeros(context.shape).index_add_(0, context.rows.flatten().long(), shares), None, None
