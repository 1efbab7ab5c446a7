"""What the head should have said about a view, and how far off it was."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from fewframes.boxes import Boxes, Floats
from fewframes.detection.frozen.head import CELL, Dense, Head, cell_centres

_PROPOSALS = 24
_JITTERED = 32


@dataclass(frozen=True, eq=False)
class Targets:
    """boxes, class_ids, weights: the objects, rare classes weighing more. unsure: boxes that teach nothing.

    cells, owners, shares: the dense cells that should find an object, which one, and each cell's share of it.
    taught: (cells,) false inside the unsure boxes.
    mirrored_regions: (n, 4) areas that are flipped horizontally.
    """

    boxes: Tensor
    class_ids: Tensor
    weights: Tensor
    unsure: Tensor
    cells: Tensor
    owners: Tensor
    shares: Tensor
    taught: Tensor
    mirrored_regions: Tensor

    @classmethod
    def build(
        cls, labels: Boxes, rows: int, columns: int, class_weights: Tensor, mirrored_regions: Floats
    ) -> "Targets":
        canvas = torch.tensor([columns, rows] * 2) * CELL
        everything = torch.from_numpy(labels.xyxy).float() * canvas
        class_ids = torch.from_numpy(labels.class_ids)
        boxes, unsure, class_ids = everything[class_ids >= 0], everything[class_ids < 0], class_ids[class_ids >= 0]
        centres = cell_centres(rows, columns, boxes.device)[:, None]
        taught = ~_is_inside_any(centres, unsure)
        radius = ((boxes[:, 2:] - boxes[:, :2]) * 0.25).clamp(min=CELL * 0.9)
        distances = ((centres - (boxes[:, :2] + boxes[:, 2:]) / 2) / radius).square().sum(dim=2)
        nearest, owners = functional.pad(distances, (0, 1), value=torch.inf).min(dim=1)
        cells = (nearest < 1).nonzero()[:, 0]
        owners, shares = owners[cells], torch.exp(-nearest[cells])
        shares /= torch.zeros(len(boxes)).index_add_(0, owners, shares)[owners]
        taught[cells] = True
        regions = torch.from_numpy(mirrored_regions).float() * canvas
        parts = (boxes, class_ids, class_weights.cpu()[class_ids], unsure, cells, owners, shares, taught, regions)
        return cls(*(part.to(class_weights.device) for part in parts))


def loss_of(head: Head, maps: Sequence[Tensor], batch: Sequence[Targets], random: torch.Generator) -> Tensor:
    dense = head.dense(maps)
    return _dense_loss(dense, batch) + _refinement_loss(head, dense, batch, random)


def _dense_loss(dense: Dense, batch: Sequence[Targets]) -> Tensor:
    cells = torch.cat([targets.cells + index * dense.logits.shape[1] for index, targets in enumerate(batch)])
    wanted = torch.cat([targets.boxes[targets.owners] for targets in batch])
    shares = torch.cat([targets.shares * targets.weights[targets.owners] for targets in batch])
    found = dense.boxes.flatten(0, 1).index_select(0, cells)
    logits = dense.logits.flatten()
    overlap, misplacement = _compare(found, wanted)
    quality = torch.zeros_like(logits).index_copy_(0, cells, overlap)
    taught = torch.cat([targets.taught for targets in batch])
    scoring = (_quality_focal_loss(logits, quality) * taught).sum() / max(len(cells), 16)
    placing = (misplacement * shares).sum() / shares.sum().clamp(min=1)
    return torch.as_tensor(scoring + 2 * placing)


def _refinement_loss(head: Head, dense: Dense, batch: Sequence[Targets], random: torch.Generator) -> Tensor:
    rows = []
    proposals = best_cells(dense, _PROPOSALS)
    for index, targets in enumerate(batch):
        boxes = torch.cat([dense.boxes[index, proposals[index]].detach(), _jitter(targets, random)])
        # A box that matches nothing gets the padding: no overlap, and a harmless target.
        overlap, owners = functional.pad(box_iou(boxes, targets.boxes), (1, 0), value=1e-6).max(dim=1)
        taught = (overlap >= 0.5) | ~(box_iou(boxes, targets.unsure) > 0.2).any(dim=1)
        wanted = functional.pad(targets.boxes, (0, 0, 1, 0))[owners]
        class_ids = functional.pad(targets.class_ids, (1, 0))[owners]
        is_plain = ~_is_inside_any((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, targets.mirrored_regions)
        rows.append((torch.full_like(owners, index), boxes, overlap, taught, wanted, class_ids, is_plain))
    pictures, boxes, overlap, taught, wanted, class_ids, is_plain = map(torch.cat, zip(*rows, strict=True))
    refined = head.refine(dense, pictures, boxes)
    matched = (overlap >= 0.45).float()
    quality, placing = _compare(refined.boxes, wanted)
    scoring = functional.binary_cross_entropy_with_logits(refined.quality_logits, quality * matched, reduction="none")
    naming = functional.cross_entropy(refined.class_logits, class_ids, reduction="none")
    # Mirroring can change an object's class, so mirrored objects train only objectness and box regression.
    per_object = 3 * _compute_masked_mean(placing, matched) + 0.5 * _compute_masked_mean(naming, matched * is_plain)
    return torch.as_tensor((scoring * taught).mean() + per_object)


def _compute_masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=8)


def _is_inside_any(points: Tensor, regions: Tensor) -> Tensor:
    """Return (n,) for `points` (n, 1, 2) and `regions` (m, 4)."""
    return ((points >= regions[:, :2]) & (points <= regions[:, 2:])).all(dim=2).any(dim=1)


def best_cells(dense: Dense, count: int) -> Tensor:
    """(batch, count) of the highest-scoring cells, peaks first so that one large object cannot take them all."""
    logits = dense.logits.detach().view(len(dense.logits), 1, *dense.fused.shape[1:3])
    is_peak = logits == functional.max_pool2d(logits, 3, stride=1, padding=1)
    return (logits + 3 * is_peak).flatten(1).topk(min(count, dense.logits.shape[1])).indices


def _jitter(targets: Targets, random: torch.Generator) -> Tensor:
    if not len(targets.boxes):
        return targets.boxes
    boxes = targets.boxes[torch.multinomial(targets.weights, _JITTERED, replacement=True, generator=random)]
    spread = 0.03 + 0.14 * torch.rand(_JITTERED, 1, generator=random, device=boxes.device)
    noise = torch.randn(_JITTERED, 4, generator=random, device=boxes.device).clamp(-2.5, 2.5) * spread
    return boxes + noise * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)


def _quality_focal_loss(logits: Tensor, quality: Tensor) -> Tensor:
    error = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    return error * (logits.sigmoid() - quality).square()


def _compare(found: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Row by row: IoU, without a gradient, and the GIoU loss. Torchvision's masks would wait for the GPU."""
    lower, upper = found.minimum(wanted), found.maximum(wanted)
    starts = torch.stack([upper[:, :2], lower[:, :2], found[:, :2], wanted[:, :2]])
    ends = torch.stack([lower[:, 2:], upper[:, 2:], found[:, 2:], wanted[:, 2:]])
    widths, heights = (ends - starts).clamp(min=0).unbind(dim=2)
    shared, hull, one, other = widths * heights
    union = one + other - shared + 1e-6
    return (shared / union).detach(), 2 - shared / union - union / (hull + 1e-6)
