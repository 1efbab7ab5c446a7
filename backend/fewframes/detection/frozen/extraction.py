"""Features on demand: from a cache, or else through the backbone and into the cache."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import cv2
import torch
from torch import Tensor

from fewframes.ahead import ahead
from fewframes.boxes import Picture
from fewframes.detection.frozen.backbone import Backbone
from fewframes.detection.frozen.cache import FeatureCache
from fewframes.detection.frozen.features import CHANNELS, STRIDES, Features, canvas_size
from fewframes.detection.frozen.views import View
from fewframes.detection.hardware import in_batches
from fewframes.digest import digest
from fewframes.video.video import Video

_UNNOTICED_LEVELS = 3
"""A frame repeats an earlier one if none of the finest cells differs by more than this, out of 255."""
_REPEATS = "repeats"


class Caches(NamedTuple):
    """views: and the single frames that people work on. runs: the frames of whole stretches."""

    views: FeatureCache
    runs: FeatureCache


class Extractor:
    def __init__(self, backbone: Backbone, caches: Caches, pixels: int, weights_hash: str) -> None:
        self.backbone, self._caches, self.pixels = backbone, caches, pixels
        self._prefix = digest(weights_hash, CHANNELS, pixels, backbone.hardware.frozen_dtype == torch.uint8)

    def has(self, view: View) -> bool:
        return self._has(view.key)

    def of_frames(self, video: Video, frames: Sequence[int]) -> Iterator[Features]:
        asked, size = set(frames), canvas_size(video, self.pixels)
        missing = {frame for frame in asked if not self._has(video.frame_key(frame))}
        computed = self._of_pictures(video.pictures([frame for frame in frames if frame in missing], size))
        first: tuple[str, Features] | None = None
        for frame in frames:
            key = video.frame_key(frame)
            if frame not in missing and (cached := self._cached(key)):
                yield cached
                continue
            features = next(computed) if frame in missing else self.backbone.extract([video.picture(frame, size)])[0]
            cache = self._caches.runs if {frame - 1, frame + 1} & asked else self._caches.views
            if first and features is first[1] and key != first[0]:
                cache.put(self._name(key), {_REPEATS: torch.tensor(list(first[0].encode()), dtype=torch.uint8)})
            else:
                first = key, features
                cache.put(self._name(key), features.pack())
            yield features

    def of_views(self, views: Sequence[View]) -> Iterator[Features]:
        cached = [self._cached(view.key) for view in views]
        missing = [view for view, features in zip(views, cached, strict=True) if features is None]
        at_once = self.backbone.hardware.batch_size(self.pixels, on_cpu=1)
        computed = (
            features
            for _, alike in groupby(ahead(self._rendered(missing), 2 * at_once), lambda picture: picture.shape)
            for features in in_batches(self.backbone.extract, alike, at_once)
        )
        for view, features in zip(views, cached, strict=True):
            if features is None:
                features = next(computed)
                self._caches.views.put(self._name(view.key), features.pack())
            yield features

    def guesses(self, batch: Sequence[Features]) -> list[dict[str, Tensor]]:
        """What DETR itself sees in each frame. It costs half as much as the features, and never changes either."""
        contents = (hashlib.sha256(features.levels[-1].numpy().data).hexdigest()[:32] for features in batch)
        names = [self._name(f"guesses-{content}") for content in contents]
        known = {name: guesses for name in names if (guesses := self._caches.runs.get(name))}
        if new := {name: features for name, features in zip(names, batch, strict=True) if name not in known}:
            for name, guesses in zip(new, self.backbone.guess(list(new.values())), strict=True):
                self._caches.runs.put(name, known.setdefault(name, guesses))
        return [known[name] for name in names]

    def _of_pictures(self, pictures: Iterator[Picture]) -> Iterator[Features]:
        """A picture that repeats the one before gets the very same object."""
        last: list[Features] = []

        def extract(batch: Sequence[tuple[Picture, bool]]) -> Iterator[Features]:
            new = [picture for picture, is_new in batch if is_new]
            fresh = iter(self.backbone.extract(new) if new else ())
            for _, is_new in batch:
                last[:] = [next(fresh)] if is_new else last
                yield last[0]

        at_once = self.backbone.hardware.batch_size(self.pixels, on_cpu=1)
        return in_batches(extract, ahead(_with_novelty(pictures), 2 * at_once), at_once)

    def _rendered(self, views: Sequence[View]) -> Iterator[Picture]:
        for labelled, group in groupby(views, lambda view: view.labelled):
            picture = labelled.video.picture(labelled.frame, canvas_size(labelled.video, self.pixels))
            yield from (view.render(picture) for view in group)

    def _has(self, key: str) -> bool:
        return any(self._name(key) in cache for cache in self._caches)

    def _cached(self, key: str, may_repeat: bool = True) -> Features | None:
        tensors = self._caches.views.get(self._name(key)) or self._caches.runs.get(self._name(key))
        if tensors and _REPEATS in tensors:
            return self._cached(tensors[_REPEATS].numpy().tobytes().decode(), may_repeat=False) if may_repeat else None
        return Features.unpack(tensors) if tensors else None

    def _name(self, key: str) -> str:
        return f"{self._prefix}-{key}"


def _with_novelty(pictures: Iterator[Picture]) -> Iterator[tuple[Picture, bool]]:
    """Each is compared with the last new one, so that slow change adds up."""
    known = None
    for picture in pictures:
        cells = cv2.resize(picture, None, fx=1 / STRIDES[0], fy=1 / STRIDES[0], interpolation=cv2.INTER_AREA)
        if is_new := known is None or cv2.norm(cells, known, cv2.NORM_INF) > _UNNOTICED_LEVELS:
            known = cells
        yield picture, is_new
