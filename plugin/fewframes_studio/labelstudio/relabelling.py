"""Keeping the labels of the frames project in step with those of the video project."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel

from fewframes_studio.labelstudio.client import ApiError, Client
from fewframes_studio.labelstudio.config import Label, frame_labels, frames_config
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.renames import resolve_renames


class FramesConfig(BaseModel):
    """As it last was. A project that replaces a deleted one starts from it, as the answers need their labels."""

    xml: str = ""


def with_former_names(labels: Sequence[Label], companion: Json) -> list[Label]:
    """Add the renames that version 0.1.0 recorded in the frames config. New ones are in the project's settings."""
    recorded = {label.stored: label.formerly for label in frame_labels(companion["label_config"])}
    names = {label.stored for label in labels}
    return [
        replace(label, formerly=tuple(name for name in recorded.get(label.stored, ()) if name not in names))
        for label in labels
    ]


def apply_renames(labels: Sequence[Label], renames: Mapping[str, str], companion: Json | None = None) -> list[Label]:
    """Return `labels`, each with the removed labels whose boxes count for it as `formerly`.

    Args:
        labels: The labels of the video project.
        renames: The setting `renamed_labels`, by name or alias. It overrides the renames recorded in `companion`.
        companion: The frames project, if there is one.
    """
    former_names = defaultdict(list)
    for removed, current in sorted(_resolve_labels(labels, renames, companion).items()):
        former_names[current].append(removed)
    return [replace(label, formerly=tuple(former_names[label.stored])) for label in labels]


def list_removed_labels(
    labels: Sequence[Label], renames: Mapping[str, str], companion: Json, answered: Collection[str]
) -> list[str]:
    """Return the names of the `answered` stored labels that `labels` lacks, and that no rename accounts for."""
    known = {name for label in labels for name in (label.name, label.stored)}
    known |= _resolve_labels(labels, renames, companion).keys()
    names = {label.stored: label.name for label in frame_labels(companion["label_config"])}
    return [names.get(stored, stored) for stored in set(answered) - known]


def _resolve_labels(labels: Sequence[Label], renames: Mapping[str, str], companion: Json | None) -> dict[str, str]:
    companion_labels = frame_labels(companion["label_config"]) if companion else []
    known = [*companion_labels, *labels]
    stored = {label.stored.strip(): label.stored for label in known}
    stored |= {label.name.strip(): label.stored for label in known}
    recorded = {name: label.stored for label in companion_labels for name in label.formerly}
    # A label whose alias has changed still has its name.
    recorded |= {
        label.stored: stored[label.name.strip()]
        for label in companion_labels
        if label.stored != stored[label.name.strip()]
    }
    confirmed = {stored.get(old, old): stored.get(new, new) for old, new in renames.items()}
    return resolve_renames(recorded | confirmed, {label.stored for label in labels})


def keep_labels_in_step(client: Client, companion: Json, labels: Sequence[Label], in_use: Collection[str]) -> None:
    """A label that the video project has dropped stays for as long as an answer uses it."""
    present, names = frame_labels(companion["label_config"]), {label.stored for label in labels}
    dropped = [replace(label, is_dropped=True) for label in present if label.stored not in names]
    used = [label for label in dropped if any(name in in_use for name in (label.stored, *label.formerly))]
    for kept in (used, dropped):
        if present == [*labels, *kept]:
            if len(kept) == len(dropped):
                return
            continue
        try:
            companion |= client.patch(
                f"/api/projects/{companion['id']}", {"label_config": frames_config([*labels, *kept])}
            )
            return
        except ApiError as error:
            if error.status != 400 or kept is dropped:  # A draft uses one of them.
                raise
