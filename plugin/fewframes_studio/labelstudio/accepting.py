"""Saving our tracks as annotations, and telling those from what a person has submitted."""

import uuid
from collections import Counter
from collections.abc import Sequence
from enum import Enum

from fewframes.digest import digest
from fewframes.errors import InputError
from fewframes.progress import Progress
from fewframes_studio.labelstudio.client import ApiError
from fewframes_studio.labelstudio.human_frames import tracks_in
from fewframes_studio.labelstudio.protocol import MALFORMED, Json
from fewframes_studio.labelstudio.snapshot import Snapshot
from fewframes_studio.labelstudio.verification import check_verified
from fewframes_studio.labelstudio.video_results import seal_of
from fewframes_studio.labelstudio.video_tasks import VideoTask

NOTE = "Accepted from fewframes"


class Verdict(Enum):
    ACCEPTED = "accepted"
    ANNOTATED = "already annotated"


def accept_tracks(snapshot: Snapshot, progress: Progress, include_unverified: bool) -> Counter[Verdict]:
    """Tasks that have to be skipped go into the snapshot's problems."""
    items = [item for items in snapshot.videos.by_video.values() for item in items]
    verdicts: Counter[Verdict] = Counter()
    for done, item in enumerate(items, 1):
        try:
            verdicts[Verdict.ANNOTATED if item.task.answers else _accept(snapshot, item, include_unverified)] += 1
        except InputError as error:
            snapshot.report(f"task {item.task.id}", str(error))
        progress("Accepting tracks", done, len(items))
    return verdicts


def is_untouched(annotation: Json) -> bool:
    """Whether it is an accepted annotation that nobody has changed since."""
    try:
        return bool(annotation["import_id"] and annotation["import_id"] == _checksum(annotation["result"]))
    except MALFORMED:
        return False


def _accept(snapshot: Snapshot, item: VideoTask, include_unverified: bool) -> Verdict:
    client, task = snapshot.client, item.task
    result = [
        track | {"origin": "prediction", "meta": track.get("meta", {}) | {"text": [NOTE]}}
        for track in snapshot.predicted_tracks(item)
    ]
    inputs = snapshot.read_inputs(item.indexed.video.fingerprint)
    check_verified(inputs, item, is_current_prediction=True, include_unverified=include_unverified)
    # Asked last, and drafts first, as people may be at work and Submit turns a draft into an annotation.
    drafts, annotations = (client.find(f"/api/tasks/{task.id}/{kind}") for kind in ("drafts", "annotations"))
    if annotations is None:
        raise InputError("it has been deleted")
    if annotations:
        return Verdict.ANNOTATED
    if drafts:
        raise InputError("someone has a draft on it")
    body = {
        "result": result,
        "ground_truth": False,
        "last_action": "prediction",
        "import_id": _checksum(result),
        # Label Studio refuses a second one, should the command be running twice.
        "unique_id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"fewframes:{task.id}:{task.created_at}")),
    }
    try:
        client.post(f"/api/tasks/{task.id}/annotations", body)
    except ApiError as error:
        if error.status != 409:
            raise
        return Verdict.ANNOTATED
    return Verdict.ACCEPTED


def _checksum(result: Sequence[Json]) -> int:
    """Of what a person can change, and not of what the editor fills in whenever it saves."""
    tracks = [
        (track["value"].get("labels"), [(seal_of(key), bool(key.get("enabled"))) for key in track["value"]["sequence"]])
        for track in tracks_in(result)
    ]
    return int(digest(len(result), sorted(map(repr, tracks))), 16)
