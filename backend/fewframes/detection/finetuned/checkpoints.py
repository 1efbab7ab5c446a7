"""Pretrained models from the Hugging Face hub or a folder: safetensors only, and none of their own code."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from transformers import AutoModelForObjectDetection

from fewframes.detection.pretrained_loading import load_complete_model, load_image_processor
from fewframes.detection.weights_hash import get_weights_hash
from fewframes.errors import FewframesError

_KEPT_MODELS = 2


def pretrained_model(name: str, data_directory: Path) -> Any:
    """Shared within the process, so it must not be trained."""
    return _load_model(name, get_weights_hash(name, data_directory, allow_download=True))


@lru_cache(_KEPT_MODELS)
def _load_model(name: str, weights_hash: str) -> Any:
    """`weights_hash` is part of the cache key."""
    with _loading(name):
        return load_complete_model(AutoModelForObjectDetection, name)


def normalisation(name: str) -> tuple[list[float], list[float]]:
    """The mean and deviation that the model expects to be taken out of each colour."""
    with _loading(name):
        processor = load_image_processor(name)
    return (processor.image_mean, processor.image_std) if processor.do_normalize else ([0.0], [1.0])


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise FewframesError(
            f"cannot load the model {name}: {cause}. It must be an object-detection model that transformers knows, "
            "with safetensors weights and a preprocessor_config.json, on the Hugging Face hub or in a folder"
        ) from error
