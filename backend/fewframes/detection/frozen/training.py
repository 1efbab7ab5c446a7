"""Fitting the head to cached features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from fewframes.boxes import Boxes, Floats
from fewframes.detection.frozen.features import Features, expand
from fewframes.detection.frozen.head import Head
from fewframes.detection.frozen.losses import Targets, loss_of
from fewframes.detection.frozen.muon import Muon
from fewframes.detection.hardware import Hardware

_BATCH = 2
_STEPS = 400
_ROUND = 10
"""Frames in a usual round."""
_RATE, _HIDDEN_RATE = 5e-3, 8e-3
_DECAY = 0.2
_WARM_UP = 0.05


@dataclass(frozen=True, eq=False)
class Example:
    features: Features
    boxes: Boxes
    mirrored_regions: Floats
    is_new: bool


@dataclass(frozen=True)
class Schedule:
    steps: int
    peak: float
    """As a share of the full learning rate."""

    @classmethod
    def plan(cls, new: int, known: int, effort: float) -> "Schedule":
        """The more frames the head knows, the less new ones may move it: at the full rate it forgets early videos."""
        peak = float(np.clip(math.sqrt(max(new, _ROUND) / (new + known)), 0.2, 1))
        return cls(round(_STEPS * effort * np.clip((new + known) / _ROUND, 0.4, 1) * max(peak, 0.7)), peak)

    def rate_share(self, step: int) -> float:
        progress = step / self.steps
        return self.peak * min(0.05 + progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)


def fit(head: Head, examples: Sequence[Example], schedule: Schedule, hardware: Hardware, seed: int) -> None:
    class_weights = _class_weights(examples)
    on_device = torch.from_numpy(class_weights).to(hardware.device, torch.float32)
    shapes = np.array([example.features.levels[1].shape[:2] for example in examples])
    targets = [
        Targets.build(example.boxes, rows, columns, on_device, example.mirrored_regions)
        for example, (rows, columns) in zip(examples, shapes.tolist(), strict=True)
    ]
    chances = _chances(examples, class_weights)
    random, jitter = np.random.default_rng(seed), torch.Generator(hardware.device).manual_seed(seed)
    features, optimizers = [example.features.to(hardware.device) for example in examples], _optimizers(head)
    for step, first in enumerate(random.choice(len(examples), schedule.steps, p=chances)):
        alike = chances * (shapes == shapes[first]).all(axis=1)
        batch = [first, *random.choice(len(examples), _BATCH - 1, p=alike / alike.sum())]
        with hardware.autocast():
            maps = expand([features[index] for index in batch], hardware)
            loss = loss_of(head, maps, [targets[index] for index in batch], jitter)
        head.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 5.0, foreach=True)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * schedule.rate_share(step)
            optimizer.step()


def _optimizers(head: Head) -> list[torch.optim.Optimizer]:
    hidden = head.hidden_weights()
    others = [weight for weight in head.parameters() if not any(weight is one for one in hidden)]
    adam = torch.optim.AdamW(others, _RATE, betas=(0.9, 0.98), weight_decay=_DECAY, fused=True)
    return [Muon(hidden, _HIDDEN_RATE, _DECAY), adam]


def _class_weights(examples: Sequence[Example]) -> Floats:
    counts = np.sum([example.boxes.probabilities.sum(axis=0) for example in examples], axis=0).clip(min=1)
    return np.asarray(np.sqrt(counts.max() / counts).clip(max=4))


def _chances(examples: Sequence[Example], class_weights: Floats) -> Floats:
    """Views with a rare class come up more often. New frames get at least half of the steps; replay gets the rest."""
    chances = np.array([(example.boxes.probabilities @ class_weights).max(initial=1) for example in examples], float)
    is_new = np.array([example.is_new for example in examples])
    if is_new.any():
        chances[is_new] *= max(1, chances[~is_new].sum() / chances[is_new].sum())
    return np.asarray(chances / chances.sum())
