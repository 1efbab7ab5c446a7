"""Features on disk, within a budget. Any file may vanish or be damaged: it is then computed again."""

import os
import time
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from fewframes.damage import discard_damaged
from fewframes.detection.sealing import checksum_of
from fewframes.files import replacing

_KEPT_SHARE, _UNCHECKED_SHARE = 0.9, 0.01
"""Each worker writes a little between two looks at the folder, and the budget has room for ten of them."""
_FULL_FOR_S = 60
_CHECKSUM = "checksum"


class FeatureCache:
    """What has been used in the last `keep_s` is not given up for something new.

    Otherwise a pass over more frames than fit would drop each of them just before it is needed again.
    """

    def __init__(self, folder: Path, budget_bytes: float, keep_s: float = 0) -> None:
        self._folder, self._budget, self._keep_s = folder, budget_bytes, keep_s
        self._room = self._full_until = 0.0

    def __contains__(self, key: str) -> bool:
        return (self._folder / key).exists()

    def get(self, key: str) -> dict[str, Tensor] | None:
        path = self._folder / key
        try:
            os.utime(path)
            tensors = load(path.read_bytes())
        except FileNotFoundError:
            return None
        except SafetensorError:
            tensors = {}
        if int(tensors.pop(_CHECKSUM, -1)) == checksum_of(tensors):
            return tensors
        discard_damaged(path)
        return None

    def put(self, key: str, tensors: dict[str, Tensor]) -> None:
        """May do nothing, as on a full disk."""
        if time.monotonic() < self._full_until:
            return
        content = save(tensors | {_CHECKSUM: torch.tensor(checksum_of(tensors))})
        with suppress(OSError):
            if self._room >= len(content) or self._make_room(len(content)):
                with replacing(self._folder / key) as path:
                    path.write_bytes(content)
                self._room -= len(content)

    def _make_room(self, needed: int) -> bool:
        self._folder.mkdir(parents=True, exist_ok=True)
        files = []
        for entry in os.scandir(self._folder):
            with suppress(FileNotFoundError):  # Other workers evict too.
                files.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
        excess = sum(size for _, size, _ in files) + needed - self._budget * _KEPT_SHARE
        for used_at, size, name in sorted(files):
            # A budget that has been lowered holds at once.
            is_over_budget = excess - needed > self._budget * (1 - _KEPT_SHARE)
            if excess > 0 and (is_over_budget or used_at <= time.time() - self._keep_s):
                (self._folder / name).unlink(missing_ok=True)
                excess -= size
        if excess > 0:
            self._full_until = time.monotonic() + _FULL_FOR_S
        self._room = 0 if excess > 0 else max(needed, self._budget * _UNCHECKED_SHARE)
        return excess <= 0
