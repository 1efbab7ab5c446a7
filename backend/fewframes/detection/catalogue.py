"""Detectors by name. Importing this module does not import torch."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points
from os.path import isdir
from typing import TYPE_CHECKING, Protocol

from fewframes.errors import FewframesError, InputError
from fewframes.settings import DETR, EngineSettings, LoopSettings

if TYPE_CHECKING:
    from fewframes.detection.detector import Detector

REMOTE = "ml-backend"
"""The registered detector that URLs are handed to."""

_GROUP = "fewframes.detectors"
_HUGGING_FACE = EntryPoint("Hugging Face", "fewframes.detection.finetuned.hugging_face:build", _GROUP)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class DetectorFactory(Protocol):
    def __call__(self, classes: Sequence[str], settings: LoopSettings, engine: EngineSettings) -> Detector: ...


def is_url(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def check_detector_name(name: str) -> None:
    """For the operator, who may name any model, folder or URL."""
    _entry_point(name)


def check_detector_allowed(name: str, engine: EngineSettings) -> None:
    """For everyone else, who must not make a worker download a model, read a folder or call a host."""
    if is_url(name):
        raise InputError(f"detector cannot be a URL: set FEWFRAMES_DETECTOR_URL on the server, and choose {REMOTE}")
    names = allowed_detectors(engine)
    if name not in names:
        raise InputError(f"detector must be one of {', '.join(names)}, or be added to FEWFRAMES_MODELS on the server")


def get_weights_name(detector: str, engine: EngineSettings) -> str | None:
    """Return the hub name or directory of the pretrained model under `detector`, or None for another backend."""
    if is_url(detector) or detector == REMOTE:
        return None
    is_hugging_face = _HUB_NAME.fullmatch(detector) or (isdir(detector) and detector not in _registered())  # noqa: PTH112
    return detector if is_hugging_face else engine.weights


def allowed_detectors(engine: EngineSettings) -> list[str]:
    return list(dict.fromkeys([*_registered(), DETR, *engine.models]))


def build_detector(classes: Sequence[str], settings: LoopSettings, engine: EngineSettings) -> Detector:
    entry = _entry_point(settings.detector)
    try:
        factory: DetectorFactory = entry.load()
    except (ImportError, AttributeError) as error:
        raise FewframesError(f"cannot import the detector {entry.name}: {error}. Reinstall its package") from error
    return factory(classes, settings, engine)


def _registered() -> list[str]:
    return sorted(entry_points(group=_GROUP).names)


def _entry_point(name: str) -> EntryPoint:
    if is_url(name) or name in _registered():
        return entry_points(group=_GROUP)[REMOTE if is_url(name) else name]
    if _HUB_NAME.fullmatch(name) or isdir(name):  # noqa: PTH112 (Path takes "" for the current folder.)
        return _HUGGING_FACE
    others = f"a Hugging Face model such as {DETR}, its folder, or a URL"
    raise InputError(f"detector must be one of {', '.join(_registered())}, {others}")
