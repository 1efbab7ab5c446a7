"""A detector that trains a whole network."""

import copy
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from fewframes.ahead import ahead
from fewframes.boxes import Boxes
from fewframes.detection.detector import LabelledFrame
from fewframes.detection.finetuned.network import Network
from fewframes.detection.finetuned.schemes import Scheme
from fewframes.detection.finetuned.training import fit
from fewframes.detection.frozen.features import canvas_size
from fewframes.detection.hardware import in_batches
from fewframes.detection.health import CHECKED_FRAMES, check_health
from fewframes.detection.weights import check_finite, load_weights, save_weights
from fewframes.settings import EngineSettings
from fewframes.video.video import Video

_FILE = "network.safetensors"
_BATCH = 4


class FineTunedDetector:
    """`prefill` answers until there is a trained network."""

    def __init__(
        self,
        classes: Sequence[str],
        new_network: Callable[[], Network],
        scheme: Scheme,
        engine: EngineSettings,
        prefill: Network | None = None,
    ) -> None:
        self._classes, self._new_network, self._scheme = list(classes), new_network, scheme
        self._engine, self._prefill = engine, prefill
        self._network: Network | None = None

    def detect(self, video: Video, frames: Sequence[int]) -> Iterator[Boxes]:
        return self._find(self._network or self._prefill, video, frames)

    def train(self, new: Sequence[LabelledFrame], earlier: Sequence[LabelledFrame], seed: int) -> None:
        torch.manual_seed(seed)
        random = np.random.default_rng(seed)
        plan = self._scheme(new, earlier, self._network is None, self._engine.effort, random)
        network = copy.deepcopy(self._network) or self._new_network()
        fit(network, plan, self._engine.pixels, random)
        check_finite(network, "retrained")
        checked = sorted([*new, *earlier], key=lambda labelled: not labelled.boxes.probabilities.any())[:CHECKED_FRAMES]
        check_health(
            [next(self._find(network, labelled.video, [labelled.frame])) for labelled in checked],
            [next(self.detect(labelled.video, [labelled.frame])) for labelled in checked],
            [labelled.boxes for labelled in checked],
            plan.least_f1,
        )
        self._network = network

    def save(self, folder: Path) -> None:
        if self._network is not None:
            save_weights(self._network, folder / _FILE, classes=self._classes)

    def load(self, folder: Path) -> None:
        torch.manual_seed(0)
        network = self._new_network()
        load_weights(network, folder / _FILE, self._classes, network.class_rows)
        self._network = network.eval()

    def _find(self, network: Network | None, video: Video, frames: Sequence[int]) -> Iterator[Boxes]:
        if network is None:
            yield from [Boxes.empty(len(self._classes))] * len(frames)
            return
        pictures = ahead(video.pictures(frames, canvas_size(video, self._engine.pixels)), _BATCH)
        yield from in_batches(torch.no_grad()(network.find), pictures, _BATCH)
