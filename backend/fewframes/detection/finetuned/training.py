"""Fitting a whole network to labelled frames."""

from functools import lru_cache, partial
from itertools import groupby

import numpy as np
import torch

from fewframes.boxes import Boxes, Picture
from fewframes.detection.batches import batched
from fewframes.detection.detector import LabelledFrame
from fewframes.detection.finetuned.network import Network
from fewframes.detection.finetuned.schemes import Plan
from fewframes.detection.frozen.features import canvas_size
from fewframes.errors import BrokenModelError

_AT_ONCE = 4
"""Larger batches are summed from parts of this size, which bounds the memory."""
_KEPT_PICTURES = 128
_DECAY = 1e-4
_GREY = 114

Example = tuple[Picture, Boxes]


def fit(network: Network, plan: Plan, pixels: int, random: np.random.Generator) -> None:
    example_of = lru_cache(_KEPT_PICTURES)(partial(example, pixels=pixels))
    optimizer = torch.optim.AdamW(network.parameter_groups(1.0), weight_decay=_DECAY, fused=True)
    shares = [group["lr"] for group in optimizer.param_groups]
    mirroring_random = random if plan.flips else None
    network.train()
    for step in plan.steps:
        examples = sorted(map(example_of, step.frames), key=_shape)
        for _, alike in groupby(examples, _shape):
            for part in batched(alike, _AT_ONCE):
                loss = network.loss([picture for picture, _ in part], [boxes for _, boxes in part], mirroring_random)
                if not loss.isfinite():
                    raise BrokenModelError("training diverged: the loss is not a number")
                (loss * len(part) / len(examples)).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        for group, share in zip(optimizer.param_groups, shares, strict=True):
            group["lr"] = share * step.rate
        optimizer.step()
        optimizer.zero_grad()
    network.eval()


def example(labelled: LabelledFrame, pixels: int) -> Example:
    """These networks cannot ignore an area, so boxes without a class are painted over."""
    size = canvas_size(labelled.video, pixels)
    picture, boxes = labelled.video.picture(labelled.frame, size), labelled.boxes
    hidden, corners = np.zeros(picture.shape[:2], bool), np.rint(boxes.xyxy * np.tile(size, 2)).astype(int)
    for index in np.argsort(boxes.confidence):
        left, top, right, bottom = corners[index]
        hidden[top:bottom, left:right] = boxes.confidence[index] == 0
    return np.where(hidden[..., None], np.uint8(_GREY), picture), boxes[boxes.confidence > 0]


def _shape(each: Example) -> tuple[int, ...]:
    return each[0].shape
