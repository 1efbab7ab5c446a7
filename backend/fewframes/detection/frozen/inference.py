"""From features to boxes, with a trained head."""

from collections.abc import Sequence

import torch
from torchvision.ops import box_iou, nms

from fewframes.boxes import Boxes
from fewframes.detection.frozen.features import Features, expand
from fewframes.detection.frozen.head import CELL, Head
from fewframes.detection.frozen.losses import best_cells
from fewframes.detection.hardware import Hardware

_CANDIDATES = 1000
_PROPOSED_FROM = 0.07
_KEPT_FROM = 0.05
_SAME_OBJECT = 0.65


@torch.no_grad()
def find_boxes(head: Head, batch: Sequence[Features], hardware: Hardware) -> list[Boxes]:
    with hardware.autocast():
        dense = head.dense(expand(batch, hardware))
        cells = best_cells(dense, _CANDIDATES)
        proposals, priors = [], []
        for logits, boxes, best in zip(dense.logits, dense.boxes, cells, strict=True):
            best = best[logits[best].sigmoid() >= _PROPOSED_FROM]
            best = best[nms(boxes[best], logits[best], 0.8)]
            proposals.append(boxes[best])
            priors.append(logits[best].sigmoid())
        pictures = torch.cat([torch.full_like(prior, index, dtype=torch.long) for index, prior in enumerate(priors)])
        refined = head.refine(dense, pictures, torch.cat(proposals))
    confidence = (torch.cat(priors) * refined.quality_logits.sigmoid()).sqrt()
    rows, columns = dense.fused.shape[1:3]
    canvas = confidence.new_tensor([columns, rows] * 2) * CELL
    found = []
    for index in range(len(batch)):
        here = (pictures == index) & (confidence >= _KEPT_FROM)
        boxes, scores, classes = refined.boxes[here], confidence[here], refined.class_logits[here].softmax(dim=1)
        kept = nms(boxes, scores, _SAME_OBJECT)
        # The boxes that lost to a better one still vote on its place and class.
        votes = (box_iou(boxes[kept], boxes) >= 0.7) * scores**4
        votes /= votes.sum(dim=1, keepdim=True)
        xyxy = (votes @ boxes / canvas).clamp(0, 1)
        solid = (xyxy[:, 2:] > xyxy[:, :2]).all(dim=1)
        found.append(Boxes(xyxy[solid].cpu().numpy(), (votes @ classes * scores[kept, None])[solid].cpu().numpy()))
    return found
