"""Whether the pretrained weights are there, or can be fetched. Nothing is loaded or downloaded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from safetensors import SafetensorError, safe_open

from fewframes.detection.catalogue import REMOTE
from fewframes.settings import DETR
from fewframes_studio.doctor.finding import Finding
from fewframes_studio.labelstudio.extra_params import ConceptProjectSettings, ProjectSettings
from fewframes_studio.settings import ServerSettings

_CHECK = "Weights"
_FILES = ("model.safetensors", "model.safetensors.index.json")


def check_weights(settings: ServerSettings, projects: Sequence[ProjectSettings]) -> Iterator[Finding]:
    """Those that the projects use. With no project yet, those of both modes."""
    for_boxes, for_concepts = (
        (settings.weights, "FEWFRAMES_WEIGHTS"),
        (settings.concept_model, "FEWFRAMES_CONCEPT_MODEL"),
    )
    if not projects:
        yield _check_model(*for_boxes)
        concepts = _check_model(*for_concepts)
        unneeded = replace(concepts, level="warning", detail=f"{concepts.detail}. Only concept projects need it")
        yield unneeded if concepts.level == "failed" else concepts
    models = set()
    for project in projects:
        if isinstance(project, ConceptProjectSettings):
            models.add(for_concepts)
        elif project.detector in (DETR, *settings.models):
            models.add((project.detector, "FEWFRAMES_MODELS"))
        elif project.detector != REMOTE:
            models.add(for_boxes)
        elif not settings.detector_url.get_secret_value():
            yield Finding("failed", _CHECK, f"the detector {REMOTE} has no URL", "Set FEWFRAMES_DETECTOR_URL")
    for name, variable in sorted(models):
        yield _check_model(name, variable)


def _check_model(name: str, variable: str) -> Finding:
    correct_it = f"Set {variable} to a Hugging Face model with safetensors weights, or to a folder with its files"
    if Path(name).is_dir():
        fault = _fault_in(Path(name))
        return Finding("failed", _CHECK, fault, correct_it) if fault else Finding("ok", _CHECK, f"the folder {name}")
    try:
        cached = [path for file in _FILES if isinstance(path := hub.try_to_load_from_cache(name, file), str)]
        if cached and (fault := _fault_in(Path(cached[0]).parent)):
            return Finding("failed", _CHECK, fault, f"Run `hf download {name} --force-download`")
        if cached:
            return Finding("ok", _CHECK, f"{name} is downloaded")
        if any(hub.file_exists(name, file) for file in _FILES):
            return Finding("ok", _CHECK, f"{name} will be downloaded at its first use")
        return Finding("failed", _CHECK, f"Hugging Face has no {name} with safetensors weights", correct_it)
    except HFValidationError:
        return Finding("failed", _CHECK, f"there is no folder {name}", correct_it)
    except Exception as error:  # The hub lets the errors of its HTTP library through.
        cause = error.response.status_code if isinstance(error, HfHubHTTPError) else type(error).__name__
        fix = f"Give this machine access to it, or copy the model's files into a folder and set {variable} to that"
        return Finding("failed", _CHECK, f"cannot get {name} from Hugging Face ({cause})", fix)


def _fault_in(folder: Path) -> str:
    files = sorted(folder.glob("*.safetensors"))
    if not files or not (folder / "config.json").exists():
        return f"{folder} has no {'config.json' if files else '.safetensors file'}"
    for file in files:
        try:
            with safe_open(file, "numpy"):
                pass
        except OSError, SafetensorError:
            return f"{file} is damaged or cut short"
    return ""
