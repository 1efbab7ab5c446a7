"""A network's weights on disk, and under another list of classes."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from fewframes.detection.sealing import checksum_of
from fewframes.errors import BrokenModelError

ClassRows = Mapping[str, int]
"""The tensors that start with rows for each class, by name, and how many rows a class has in each."""


def save_weights(network: nn.Module, path: Path, **lists: Sequence[str]) -> None:
    """`lists` must include `classes`."""
    # Copies, as a file cannot hold tensors that share memory.
    weights = {name: value.contiguous().clone() for name, value in network.state_dict().items()}
    notes = {key: list(names) for key, names in lists.items()} | {"checksum": [str(checksum_of(weights))]}
    path.write_bytes(save(weights, {key: json.dumps(note) for key, note in notes.items()}))


def load_weights(network: nn.Module, path: Path, classes: Sequence[str], rows: ClassRows) -> dict[str, list[str]]:
    """Classes are followed by name. Returns the lists that were saved."""
    try:
        with safe_open(path, "pt") as file:
            lists = {key: json.loads(names) for key, names in (file.metadata() or {}).items()}
        saved, weights = lists["classes"], load_file(path)
        if lists["checksum"] != [str(checksum_of(weights))]:
            raise ValueError("its content has changed since it was written")
        sources = {index: saved.index(name) for index, name in enumerate(classes) if name in saved}
        adopt_weights(network, weights, rows, sources, len(classes))
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise BrokenModelError(f"the saved model cannot be read: {error}") from error
    check_finite(network, "saved")
    return lists


def adopt_weights(
    network: nn.Module, weights: Mapping[str, Tensor], rows: ClassRows, sources: Mapping[int, int], class_count: int
) -> None:
    """`sources` has the id in `weights` of some of the network's classes. The others keep the rows that they have."""
    own, adopted = network.state_dict(), dict(weights)
    for name, each in rows.items():
        ours, theirs = own[name].cpu().clone(), weights[name].cpu()
        if after_classes := len(ours) - class_count * each:
            ours[-after_classes:] = theirs[-after_classes:]
        for class_id, source in sources.items():
            ours[class_id * each : (class_id + 1) * each] = theirs[source * each : (source + 1) * each]
        adopted[name] = ours
    network.load_state_dict(adopted)


def check_finite(network: nn.Module, which: str) -> None:
    if not all(bool(value.isfinite().all()) for value in network.state_dict().values()):
        raise BrokenModelError(f"the {which} model has weights that are not numbers")
