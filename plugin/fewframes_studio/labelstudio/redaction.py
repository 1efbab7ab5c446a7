"""Removing the references to deleted media from the data of a companion's task."""

from collections.abc import Set

from fewframes_studio.labelstudio.protocol import Json

_REDACTED_SHOT = {"fingerprint": "", "timestamp": 0.0, "span": [0.0, 0.0]}
"""It keeps its cell, because an annotation refers to cells by index."""


def list_task_fingerprints(task_data: Json) -> set[str]:
    """Return the fingerprints of the media that a frame task or a concept task shows."""
    return {_get_fingerprint(source) for source in _list_sources(task_data)} - {""}


def redact_task_data(task_data: Json, fingerprints: Set[str]) -> Json | None:
    """Return `task_data` without the shots of `fingerprints`, or None if it shows no other media."""
    if not fingerprints or fingerprints.isdisjoint(shown := list_task_fingerprints(task_data)):
        return task_data
    if shown <= fingerprints:
        return None
    shots = _list_sources(task_data)
    redacted = {index for index, shot in enumerate(shots) if _get_fingerprint(shot) in fingerprints}
    return task_data | {
        "shots": [_REDACTED_SHOT if index in redacted else shot for index, shot in enumerate(shots)],
        "cells": ["" if index in redacted else cell for index, cell in enumerate(task_data.get("cells") or ())],
    }


def _list_sources(task_data: Json) -> list[object]:
    shots = task_data.get("shots")
    return shots if isinstance(shots, list) else [task_data]


def _get_fingerprint(source: object) -> str:
    """Users can add tasks with any data to a companion."""
    return str(source.get("fingerprint") or "") if isinstance(source, dict) else ""
