"""The default detector."""

import copy
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from fewframes.boxes import Boxes, pairwise_iou
from fewframes.detection.detector import LabelledFrame
from fewframes.detection.frozen.extraction import Extractor
from fewframes.detection.frozen.features import Features, expand
from fewframes.detection.frozen.head import Head
from fewframes.detection.frozen.inference import find_boxes
from fewframes.detection.frozen.pretrained import known_classes, pretrained_boxes
from fewframes.detection.frozen.replay import new_views, replayed_views
from fewframes.detection.frozen.training import Example, Schedule, fit
from fewframes.detection.hardware import in_batches
from fewframes.detection.health import CHECKED_FRAMES, check_health
from fewframes.detection.weights import check_finite, load_weights, save_weights
from fewframes.errors import BrokenModelError
from fewframes.video.video import Video

_FILE = "head.safetensors"
_BATCH = 4
_CLASS_ROWS = {"classify.weight": 1, "classify.bias": 1}


class FrozenDetector:
    """The head finds the classes that it has seen labelled, and DETR those of the others that it knows."""

    def __init__(self, classes: Sequence[str], extractor: Extractor, effort: float, pretrained_prefill: bool) -> None:
        self._classes, self._extractor, self._effort = list(classes), extractor, effort
        self._hardware = extractor.backbone.hardware
        self._known = known_classes(classes, extractor.backbone.detr.config.id2label) if pretrained_prefill else {}
        self._head: Head | None = None
        self._learned: set[str] = set()

    def detect(self, video: Video, frames: Sequence[int]) -> Iterator[Boxes]:
        at_once = self._hardware.batch_size(self._extractor.pixels, on_cpu=_BATCH)
        return in_batches(self._find, self._extractor.of_frames(video, frames), at_once)

    def prepare(self, new: Sequence[LabelledFrame], to_come: int) -> None:
        views = [view for view in new_views(new, self._effort, to_come) if not self._extractor.has(view)]
        deque(self._extractor.of_views(views), maxlen=0)

    def train(self, new: Sequence[LabelledFrame], earlier: Sequence[LabelledFrame], seed: int) -> None:
        fresh = new_views(new, self._effort)
        views = fresh + replayed_views(earlier, self._extractor.has, seed)
        examples = [
            Example(features, view.boxes(), view.get_mirrored_regions(), is_new=index < len(fresh))
            for index, (view, features) in enumerate(zip(views, self._extractor.of_views(views), strict=True))
        ]
        plain = [example for view, example in zip(views, examples, strict=True) if view.number == 0]
        is_seen = np.any([example.boxes.probabilities.any(axis=0) for example in plain], axis=0)
        seen = set(compress(self._classes, is_seen))
        known = len(earlier) if self._head is not None and seen <= self._learned else 0
        head = copy.deepcopy(self._head) or self._new_head(examples, seed)
        fit(head, examples, Schedule.plan(len(new) + len(earlier) - known, known, self._effort), self._hardware, seed)
        check_finite(head, "retrained")
        checked = sorted(plain, key=lambda example: not example.boxes.probabilities.any())[:CHECKED_FRAMES]
        check_health(
            [find_boxes(head, [example.features], self._hardware)[0] for example in checked],
            [self._find([example.features])[0] for example in checked],
            [example.boxes for example in checked],
        )
        self._head = head
        self._learned |= seen

    def save(self, folder: Path) -> None:
        if self._head is not None:
            metadata = {"learned": sorted(self._learned), "backbone_checksum": [self._extractor.backbone.checksum]}
            save_weights(self._head, folder / _FILE, classes=self._classes, **metadata)

    def load(self, folder: Path) -> None:
        head = self._blank_head(seed=0)
        saved = load_weights(head, folder / _FILE, self._classes, _CLASS_ROWS)
        backbone = self._extractor.backbone
        # Models of version 0.1.0 have no checksum.
        if backbone.checksum not in saved.get("backbone_checksum", [backbone.checksum]):
            raise BrokenModelError(f"the saved model was trained on other weights than those in {backbone.weights}")
        self._head, self._learned = head, set(saved.get("learned", []))

    def _find(self, batch: Sequence[Features]) -> list[Boxes]:
        found = [Boxes.empty(len(self._classes))] * len(batch)
        if self._head is not None:
            found = find_boxes(self._head, batch, self._hardware)
        unseen = {ours: theirs for ours, theirs in self._known.items() if self._classes[ours] not in self._learned}
        if unseen:
            guessed = [pretrained_boxes(one, unseen, len(self._classes)) for one in self._extractor.guesses(batch)]
            found = [_merge(*pair) for pair in zip(found, guessed, strict=True)]
        return found

    def _blank_head(self, seed: int) -> Head:
        torch.manual_seed(seed)
        head = Head(len(self._classes))
        return head.to(self._hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def _new_head(self, examples: Sequence[Example], seed: int) -> Head:
        head = self._blank_head(seed)
        samples = [expand([example.features], self._hardware) for example in examples[:: len(examples) // 8 + 1]]
        head.calibrate([torch.cat([level.flatten(0, 2) for level in levels]) for levels in zip(*samples, strict=True)])
        return head


def _merge(learned: Boxes, guessed: Boxes) -> Boxes:
    """What people have taught wins over a guess at the same object."""
    taken = (pairwise_iou(guessed.xyxy, learned.confident().xyxy) >= 0.5).any(axis=1)
    return Boxes.concatenate([learned, guessed[~taken]])
