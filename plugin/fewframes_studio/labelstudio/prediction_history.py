"""Earlier revisions of our prediction on each video task.

The prediction is updated in place, and an annotation does not contain the tracks that its author deleted. Each region
therefore names its revision, and the revisions are kept on disk to compare annotations with.
"""

import gzip
import json
import shutil
import time
import zlib
from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from fewframes.digest import digest
from fewframes.files import replacing
from fewframes_studio.labelstudio.human_frames import read_attributes, tracks_in
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.video_results import SEAL

MAX_REVISION_COUNT = 100
"""Per task, in addition to the revisions that its annotations refer to."""
_REVISION_KEY = "fewframes_revision"


def compute_revision(result: Sequence[Json]) -> str:
    """Hash what a person can change in our tracks, except a keyframe's position, which its own checksum covers."""
    attributes = read_attributes(result)
    tracks = [
        (
            region["value"].get("labels"),
            [(keyframe.get(SEAL), bool(keyframe.get("enabled"))) for keyframe in _get_stored_keyframes(region)],
            attributes.get(str(region.get("id"))),
        )
        for region in tracks_in(result)
    ]
    return digest(sorted(map(repr, tracks)))


def add_revision(regions: Sequence[Json]) -> list[Json]:
    """Return copies of `regions` with their revision in `meta`, which the editor preserves."""
    meta = {_REVISION_KEY: compute_revision(regions)}
    return [region | {"meta": meta} for region in regions]


def get_revision(result: Sequence[Json]) -> str | None:
    """Return the revision of our prediction that the tracks in `result` were copied from."""
    for region in tracks_in(result):
        meta = region.get("meta")
        if isinstance(meta, dict) and _REVISION_KEY in meta:
            return str(meta[_REVISION_KEY])
    return None


class PredictionHistory:
    """Stores revisions as `predictions/TASK_KEY/TIME_MS-REVISION.json.gz` in the project directory."""

    def __init__(self, project_directory: Path) -> None:
        self._directory = project_directory / "predictions"

    def save_revision(self, task_key: str, regions: Sequence[Json], annotations: Sequence[Json]) -> None:
        """Save the result of `add_revision`, and delete the oldest revisions that no annotation refers to."""
        revision = get_revision(regions) or compute_revision(regions)
        paths = self._list_paths(task_key)
        if paths and _parse_name(paths[-1])[1] == revision:
            return
        time_ms = max([time.time_ns() // 10**6, *(_parse_name(path)[0] + 1 for path in paths[-1:])])
        with replacing(self._directory / task_key / f"{time_ms}-{revision}.json.gz") as temporary:
            temporary.write_bytes(gzip.compress(json.dumps(regions).encode(), compresslevel=1))
        referenced = {_find_path(paths, annotation) for annotation in annotations}
        for path in set(paths[: 1 - MAX_REVISION_COUNT]) - referenced:
            path.unlink(missing_ok=True)

    def load_shown_tracks(self, task_key: str, annotation: Json) -> list[Json] | None:
        """Return our tracks as the author of `annotation` was shown them, or None if that revision is unknown."""
        if (path := _find_path(self._list_paths(task_key), annotation)) is None:
            return None
        try:
            regions: list[Json] = json.loads(gzip.decompress(path.read_bytes()))
        except FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error:
            return None
        return regions

    def delete_other_tasks(self, task_keys: Collection[str]) -> None:
        for directory in self._directory.glob("*"):
            if directory.name not in task_keys:
                shutil.rmtree(directory, ignore_errors=True)

    def _list_paths(self, task_key: str) -> list[Path]:
        return sorted((self._directory / task_key).glob("[0-9]*.json.gz"), key=_parse_name)


def _find_path(paths: Sequence[Path], annotation: Json) -> Path | None:
    """An annotation without tracks names no revision, so it gets the one that was current when the editor opened."""
    if tracks_in(annotation["result"]):
        revision = get_revision(annotation["result"])
        return next((path for path in reversed(paths) if _parse_name(path)[1] == revision), None)
    if not isinstance(lead_time_s := annotation.get("lead_time"), int | float):
        return None
    opened_at_ms = 1000 * (datetime.fromisoformat(annotation["created_at"]).timestamp() - lead_time_s)
    return next((path for path in reversed(paths) if _parse_name(path)[0] <= opened_at_ms), None)


def _parse_name(path: Path) -> tuple[int, str]:
    time_ms, _, revision = path.name.removesuffix(".json.gz").partition("-")
    return int(time_ms), revision


def _get_stored_keyframes(region: Json) -> list[Json]:
    return [keyframe for keyframe in region["value"]["sequence"] if not keyframe.get("auto")]
