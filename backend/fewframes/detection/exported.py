"""A project's trained detector as a folder, for use in other programs."""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fewframes.boxes import Boxes, Picture
from fewframes.detection.catalogue import REMOTE, build_detector
from fewframes.detection.still import Still
from fewframes.errors import InputError
from fewframes.settings import EngineSettings, LoopSettings

_MANIFEST = "detector.json"
_CACHE_GB = 0.01


class _Manifest(BaseModel):
    format_version: Literal[1]
    detector: str
    classes: list[str]
    weights: str
    pixels: int


class _Trained(BaseModel):
    """What the learner's record says once it has a model."""

    detector: str
    model: str
    classes: list[str]


class ExportedDetector:
    def __init__(self, folder: Path, manifest: _Manifest) -> None:
        self.classes = manifest.classes
        # Single pictures are rarely seen twice, so their features stay out of the user's cache.
        scratch = Path(tempfile.mkdtemp(prefix="fewframes-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        engine = EngineSettings(data_dir=scratch, cache_gb=_CACHE_GB, weights=manifest.weights, pixels=manifest.pixels)
        self._detector = build_detector(self.classes, LoopSettings(detector=manifest.detector), engine)
        self._detector.load(folder)

    def __call__(self, picture: Picture) -> Boxes:
        """Doubtful boxes are included: `distinct()` drops them. Their class ids count along `classes`."""
        [boxes] = self._detector.detect(Still.of(picture), [0])
        return boxes


def load_detector(folder: str | Path) -> ExportedDetector:
    try:
        manifest = _Manifest.model_validate_json(Path(folder, _MANIFEST).read_bytes())
    except OSError as error:
        raise InputError(f"{folder} is not an exported detector: cannot read its {_MANIFEST}") from error
    except ValidationError as error:
        raise InputError(f"{Path(folder, _MANIFEST)} is damaged, or is from a newer fewframes") from error
    return ExportedDetector(Path(folder), manifest)


def export_detector(project_folder: Path, out: Path, engine: EngineSettings) -> None:
    """`project_folder` is the one that the project's rounds work in."""
    try:
        trained = _Trained.model_validate_json((project_folder / "learner.json").read_bytes())
    except (FileNotFoundError, ValidationError) as error:
        raise InputError("the project has no trained model yet: label a few frames first") from error
    if trained.detector == REMOTE:
        raise InputError(f"the model of the detector {REMOTE} is kept by that backend: export it from there")
    manifest = _Manifest(
        format_version=1,
        detector=trained.detector,
        classes=trained.classes,
        weights=engine.weights,
        pixels=engine.pixels,
    )
    try:
        shutil.copytree(project_folder / trained.model, out, dirs_exist_ok=True)
        (out / _MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot copy the model to {out}: {error}. If a round was training, try again") from error
