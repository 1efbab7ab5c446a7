"""What a detector is called in the detections that it has made."""

from pathlib import Path

from pydantic import BaseModel

from fewframes.detection.catalogue import get_weights_name
from fewframes.detection.weights_hash import get_weights_hash
from fewframes.digest import digest
from fewframes.files import read_record, write_record
from fewframes.settings import EngineSettings


class _InitialWeights(BaseModel):
    """hashes: by model name, the content that the project first saw under it."""

    hashes: dict[str, str] = {}


def get_weights_key(project_directory: Path, detector: str, engine: EngineSettings) -> str:
    """Return the part of a detector's version that stands for its pretrained weights.

    The content hash is included only once it differs from the project's initial one. Detections stored before any
    hash was recorded therefore stay valid, and so do those made while the model was being downloaded.
    """
    name = get_weights_name(detector, engine)
    if name is None or not (weights_hash := get_weights_hash(name, engine.data_dir)):
        return engine.weights
    path = project_directory / "initial-weights.json"
    record = read_record(path, _InitialWeights)
    if name not in record.hashes:
        record.hashes[name] = weights_hash
        write_record(path, record)
    return engine.weights if record.hashes[name] == weights_hash else f"{engine.weights}@{weights_hash}"


def version_of(trainings: int, *made_from: object) -> str:
    return f"{trainings.bit_length()}-{digest(*made_from)}"


def generation_of(version: str) -> int:
    """0 before any training, and then one more each time the number of trainings has doubled."""
    return int(version.partition("-")[0])
