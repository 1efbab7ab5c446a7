"""What a round is compared with, timed on a sample in the same run."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from fewframes.detection.detector import LabelledFrame
from fewframes.detection.finetuned.faster_rcnn import FasterRcnnNetwork
from fewframes.detection.finetuned.schemes import thorough
from fewframes.detection.finetuned.training import fit
from fewframes.detection.frozen.backbone import Backbone
from fewframes.detection.frozen.features import canvas_size
from fewframes.detection.hardware import Hardware
from fewframes.settings import EngineSettings

_STEPS, _FRAMES = 2, 8


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def paper_round_s(dataset):
    """A later round of Faster R-CNN: 150 steps of 4 frames, and then every frame. In the precision that we use."""
    engine, video, random = EngineSettings(_env_file=None), dataset.indexed.video, np.random.default_rng(0)
    labelled = [LabelledFrame(video, frame, dataset.boxes_on(frame)) for frame in range(0, 100, 10)]
    network, plan = FasterRcnnNetwork(len(dataset.classes), engine), thorough(labelled, [], False, 1, random)
    pictures = list(video.pictures(range(_FRAMES), canvas_size(video, engine.pixels)))
    fit(network, replace(plan, steps=plan.steps[:1]), engine.pixels, random)
    samples = [replace(plan, steps=plan.steps[start : start + _STEPS]) for start in (0, _STEPS)]
    training_s = min(seconds_of(partial(fit, network, sample, engine.pixels, random)) for sample in samples)
    with torch.no_grad():
        network.find(pictures[:1])
        finding_s = seconds_of(lambda: [network.find([picture]) for picture in pictures])
    return training_s / _STEPS * len(plan.steps) + finding_s / _FRAMES * len(video)


def backbone_rate(video, hardware):
    """Frames a second through the folded ResNet-50 alone, with nothing decoded or stored."""
    engine = EngineSettings(_env_file=None)
    resnet, (width, height) = Backbone(engine.weights, hardware)._resnet, canvas_size(video, engine.pixels)
    pixels = torch.randint(256, (1, height + 6, width + 6, 3), dtype=torch.uint8, device=hardware.device)
    with torch.no_grad():
        times = [seconds_of(lambda: resnet(pixels.permute(0, 3, 1, 2))[-1].cpu()) for _ in range(15)]
    return 1 / float(np.median(times))


def backbone_rates(video):
    best = Hardware.best()
    return {
        "bare backbone, frames/s": backbone_rate(video, replace(best, frozen_dtype=best.dtype)),
        "bare backbone as we run it, frames/s": backbone_rate(video, best),
    }
