"""Pictures as vectors, and text too where the model has a text side."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from fewframes.boxes import Floats, Picture
from fewframes.detection.hardware import Hardware
from fewframes.detection.pretrained_loading import (
    format_missing_tensors,
    get_loading_options,
    load_image_processor,
    load_partial_model,
)
from fewframes.errors import FewframesError
from fewframes.settings import Precision


class Embedder:
    """Vectors have length 1."""

    def __init__(self, name: str, hardware: Hardware) -> None:
        self._name, self._hardware = name, hardware
        try:
            model, self._missing_tensors = load_partial_model(AutoModel, name, hardware.dtype)
            self._processor = load_image_processor(name)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise FewframesError(f"cannot load FEWFRAMES_CONCEPT_MODEL {name}: {error}") from error
        self._model = model.eval().to(hardware.device)
        self.reads_text = hasattr(model, "get_text_features")
        # The checkpoint of a ViT classifier has no pooler, because its head reads the class token.
        has_class_token = any(key.endswith("cls_token") for key in model.state_dict())
        self._uses_class_token = has_class_token and any(key.startswith("pooler.") for key in self._missing_tensors)

    @torch.inference_mode()
    def pictures(self, pictures: Sequence[Picture]) -> Floats:
        inputs = self._processor(images=list(pictures), return_tensors="pt", input_data_format="channels_last")
        embed = self._model.get_image_features if self.reads_text else self._model
        output = embed(**inputs.to(self._hardware.device, self._hardware.dtype))
        return self._normalize_vectors(
            output.last_hidden_state[:, 0] if self._uses_class_token else output.pooler_output
        )

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> Floats:
        # SigLIP was trained on lower-case text, padded to the full length.
        length = self._model.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
        inputs = self._tokenizer([text.lower() for text in texts], **options)
        return self._normalize_vectors(self._model.get_text_features(**inputs.to(self._hardware.device)).pooler_output)

    def _normalize_vectors(self, vectors: Tensor) -> Floats:
        if self._missing_tensors and not vectors.isfinite().all():
            cause = format_missing_tensors(self._missing_tensors)
            raise FewframesError(f"cannot use FEWFRAMES_CONCEPT_MODEL {self._name}: {cause}")
        return _unit(vectors)

    @cached_property
    def _tokenizer(self) -> Any:
        return AutoTokenizer.from_pretrained(self._name, **get_loading_options(self._name))


@lru_cache(maxsize=1)
def load_embedder(name: str, weights_hash: str, precision: Precision) -> Embedder:
    """`weights_hash` is part of the cache key, so that replaced weights are loaded again."""
    return Embedder(name, Hardware.best(precision))


def _unit(vectors: Tensor) -> Floats:
    return np.asarray(functional.normalize(vectors.flatten(1).float()).cpu())
