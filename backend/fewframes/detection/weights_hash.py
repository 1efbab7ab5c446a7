"""Identifies pretrained weights by content, for cache keys. Importing this module does not import torch."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import huggingface_hub as hub

from fewframes.digest import digest
from fewframes.files import replacing

_MODEL_FILE_SUFFIXES = {".safetensors", ".json", ".txt", ".model"}
"""Weights, configuration and tokenizer."""
_CONFIG_FILE = "config.json"


def get_weights_hash(name: str, data_directory: Path, *, allow_download: bool = False) -> str:
    """Return a value that changes with the model's content, or "" if the model is unavailable.

    A hub model is identified by its commit. A directory's files are hashed once, and again after they change.

    Args:
        name: A Hugging Face model or a directory.
        data_directory: Stores the hashes of files.
        allow_download: Whether to ask the hub about a model that is not in the local cache.
    """
    if not Path(name).is_dir():
        return get_hub_revision(name, allow_download=allow_download) or ""
    try:
        paths = sorted(path for path in Path(name).glob("[!.]*") if path.suffix in _MODEL_FILE_SUFFIXES)
        return digest([(path.name, _get_file_hash(path.resolve(), data_directory)) for path in paths if path.is_file()])
    except OSError:  # Loading the model reports the cause.
        return ""


def get_hub_revision(name: str, *, allow_download: bool = False) -> str | None:
    """Return the commit of a hub model in the local cache. Loaders pin it, so that it matches the cache keys."""
    if Path(name).is_dir():
        return None
    # Loading the model reports the cause. The hub lets the errors of its HTTP library through.
    with suppress(Exception):
        config_path = hub.try_to_load_from_cache(name, _CONFIG_FILE)
        if not isinstance(config_path, str) and allow_download:
            config_path = hub.hf_hub_download(name, _CONFIG_FILE)
        if isinstance(config_path, str):
            return Path(config_path).parent.name
    return None


def _get_file_hash(path: Path, data_directory: Path) -> str:
    status = path.stat()
    # `cp -p` and rsync preserve st_mtime, but not st_ctime.
    return _load_file_hash(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns), data_directory)


@lru_cache(256)
def _load_file_hash(path: Path, signature: tuple[int, ...], data_directory: Path) -> str:
    record_path = data_directory / "weight-hashes" / f"{digest(str(path))}.json"
    with suppress(OSError, ValueError, TypeError):
        stored_signature, stored_hash = json.loads(record_path.read_bytes())
        if tuple(stored_signature) == signature:
            return str(stored_hash)
    with path.open("rb") as file:
        file_hash = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError), replacing(record_path) as temporary_path:
        temporary_path.write_text(json.dumps([signature, file_hash]))
    return file_hash
