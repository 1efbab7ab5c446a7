"""Builds the default detector. The backbone is loaded once a process."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from fewframes.detection.frozen.backbone import Backbone
from fewframes.detection.frozen.cache import FeatureCache
from fewframes.detection.frozen.detector import FrozenDetector
from fewframes.detection.frozen.extraction import Caches, Extractor
from fewframes.detection.hardware import Hardware
from fewframes.detection.weights_hash import get_weights_hash
from fewframes.settings import EngineSettings, LoopSettings

_VIEWS_SHARE = 0.2
_RUNS_KEPT_S = 3600


@lru_cache(2)
def _load_backbone(weights: str, weights_hash: str, hardware: Hardware) -> Backbone:
    """`weights_hash` is part of the cache key."""
    return Backbone(weights, hardware)


@cache
def _caches(folder: Path, budget_gb: float) -> Caches:
    views = FeatureCache(folder / "views", budget_gb * 1e9 * _VIEWS_SHARE)
    return Caches(views, FeatureCache(folder / "runs", budget_gb * 1e9 * (1 - _VIEWS_SHARE), _RUNS_KEPT_S))


def build(classes: Sequence[str], settings: LoopSettings, engine: EngineSettings) -> FrozenDetector:
    weights_hash = get_weights_hash(engine.weights, engine.data_dir, allow_download=True)
    backbone = _load_backbone(engine.weights, weights_hash, Hardware.best(engine.precision))
    extractor = Extractor(backbone, _caches(engine.data_dir / "features", engine.cache_gb), engine.pixels, weights_hash)
    return FrozenDetector(classes, extractor, engine.effort, settings.pretrained_prefill)
