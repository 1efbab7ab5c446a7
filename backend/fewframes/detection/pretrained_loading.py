"""Loads Hugging Face models: safetensors only, no remote code, and no randomly initialised weights."""

from typing import Any

import torch
from transformers import AutoImageProcessor
from transformers.utils import logging as transformers_logging

from fewframes.detection.weights_hash import get_hub_revision


def load_partial_model(model_class: Any, name: str, dtype: torch.dtype) -> tuple[Any, list[str]]:
    """Load a model whose checkpoint may lack tensors. These are set to NaN, so that any use shows in the output.

    Returns:
        The model in evaluation mode, and the names of the missing tensors.
    """
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    model, loading_info = model_class.from_pretrained(
        name, use_safetensors=True, dtype=dtype, output_loading_info=True, **get_loading_options(name)
    )
    tensors = model.state_dict()
    missing_names = sorted(key for key in loading_info["missing_keys"] if tensors[key].is_floating_point())
    for key in missing_names:
        tensors[key].fill_(torch.nan)
    return model.eval(), missing_names


def load_complete_model(model_class: Any, name: str) -> Any:
    """Load a model in fp32.

    Raises:
        ValueError: The checkpoint lacks a tensor of the model.
    """
    model, missing_names = load_partial_model(model_class, name, torch.float32)
    if missing_names:
        raise ValueError(format_missing_tensors(missing_names))
    return model


def load_image_processor(name: str) -> Any:
    return AutoImageProcessor.from_pretrained(name, **get_loading_options(name))


def get_loading_options(name: str) -> dict[str, Any]:
    """Return the arguments that every `from_pretrained` call needs."""
    return {"trust_remote_code": False, "revision": get_hub_revision(name) or "main"}


def format_missing_tensors(names: list[str]) -> str:
    return f"the checkpoint lacks {len(names)} of the model's tensors, such as {names[0]}"
