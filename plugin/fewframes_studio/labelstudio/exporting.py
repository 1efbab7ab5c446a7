"""What a project's export says of each distinct video."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from fewframes.boxes import UNKNOWN_CLASS
from fewframes.errors import InputError
from fewframes.export.annotated import AnnotatedVideo
from fewframes.export.exactness import agrees, with_human_frames
from fewframes.progress import Progress
from fewframes.tracks.track import Track
from fewframes_studio.labelstudio.accepting import is_untouched
from fewframes_studio.labelstudio.frame_media import file_name
from fewframes_studio.labelstudio.human_frames import tracks_in
from fewframes_studio.labelstudio.human_inputs import EditedAnnotation, HumanInputs
from fewframes_studio.labelstudio.protocol import MALFORMED, Json
from fewframes_studio.labelstudio.shown_tracks import read_tracks
from fewframes_studio.labelstudio.snapshot import Snapshot
from fewframes_studio.labelstudio.verification import check_verified
from fewframes_studio.labelstudio.video_tasks import VideoTask

_MAX_LISTED_FRAMES = 20


class _TrackSource(NamedTuple):
    """The result that a video's tracks are read from. annotation: None for our current prediction."""

    item: VideoTask
    result: Sequence[Json]
    annotation: Json | None = None
    is_edited: bool = False


def annotated_videos(snapshot: Snapshot, progress: Progress, include_unverified: bool) -> Iterator[AnnotatedVideo]:
    """One at a time. Those that have to be left out go into the snapshot's problems."""
    videos = snapshot.videos
    for done, (fingerprint, items) in enumerate(videos.by_video.items()):
        progress("Exporting videos", done, len(videos.by_video))
        inputs = snapshot.read_inputs(fingerprint)
        items = sorted(items, key=lambda item: item.task.id)
        try:
            annotated = _annotated(snapshot, items, inputs, include_unverified)
        except (InputError, *MALFORMED) as error:
            cause = str(error) if isinstance(error, InputError) else f"its tracks cannot be read ({error})"
            for item in items:
                snapshot.report(f"task {item.task.id}", cause)
        else:
            yield annotated
    progress("Exporting videos", len(videos.by_video), len(videos.by_video))


def _annotated(
    snapshot: Snapshot, items: Sequence[VideoTask], inputs: HumanInputs, include_unverified: bool
) -> AnnotatedVideo:
    source = _select_source(snapshot, items, inputs)
    is_verified = source.is_edited or check_verified(inputs, source.item, source.annotation is None, include_unverified)
    tracks = read_tracks(source.result, source.item.slots, snapshot.config.labels)
    _report_conflicts(snapshot, inputs, source, tracks)
    labels = inputs.labels
    first = items[0]
    unlabelled = any((boxes.class_ids == UNKNOWN_CLASS).any() for boxes in labels.values())
    if unlabelled or any(track.class_id == UNKNOWN_CLASS for track in tracks):
        snapshot.report(f"boxes of task {first.task.id}", "some have no label of the labeling config")
    is_ours = source.annotation is None or (not source.is_edited and is_untouched(source.annotation))
    return AnnotatedVideo(
        number=first.task.id,
        title=file_name(first.address),
        video=first.indexed.video,
        tracks=with_human_frames([track for track in tracks if track.class_id != UNKNOWN_CLASS], labels),
        human_frames=frozenset(labels),
        origin={
            "tasks": [item.task.id for item in items],
            "source": "fewframes" if is_ours else "annotation",
            "verified": is_verified,
        },
    )


def _select_source(snapshot: Snapshot, items: Sequence[VideoTask], inputs: HumanInputs) -> _TrackSource:
    """Prefer the latest edited annotation, then our current prediction, then a saved copy of a prediction."""
    owners = {annotation["id"]: item for item in items for annotation in item.task.answers}
    sources = [
        (_TrackSource(owners[annotation["id"]], annotation["result"], annotation, is_edited is True), is_edited)
        for annotation, is_edited in ((pair.annotation, _get_edit_status(pair)) for pair in inputs.annotations[::-1])
    ]
    # An annotation that cannot be compared with its prediction may lack tracks that a person deleted.
    for expected_status in (True, None):
        for source, is_edited in sources:
            if is_edited is expected_status:
                return source
    refusals = []
    for item in sorted(items, key=lambda item: -item.slots.count):  # The task with the most slots has the finest.
        try:
            return _TrackSource(item, snapshot.predicted_tracks(item))
        except InputError as refusal:
            refusals.append(refusal)
    for source, _ in sources:
        is_accepted = source.annotation is not None and is_untouched(source.annotation)
        if is_accepted or (tracks_in(source.result) and not snapshot.is_connected):
            return source
    raise refusals[0]


def _get_edit_status(pair: EditedAnnotation) -> bool | None:
    """Refine `TrackEdits.is_edited` with the checksum of an accepted annotation."""
    if pair.edits.is_edited is None and is_untouched(pair.annotation):
        return False
    return pair.edits.is_edited


def _report_conflicts(snapshot: Snapshot, inputs: HumanInputs, source: _TrackSource, tracks: Sequence[Track]) -> None:
    conflicts = inputs.find_conflicts()
    if source.is_edited and source.annotation is not None:
        source_id = source.annotation["id"]
        if frames := {frame for frame, boxes in inputs.labels.items() if not agrees(tracks, frame, boxes)}:
            conflicts[source_id] = conflicts.get(source_id, set()) | frames
        for annotation, edits in inputs.annotations:
            if edits.is_edited and annotation is not source.annotation:
                cause = f"annotation {source_id} of the same video was saved later, so only its human frames count"
                snapshot.report(f"tracks of annotation {annotation['id']}", cause)
    for annotation_id, frames in sorted(conflicts.items()):
        cause = f"another human input counts on {_format_frames(frames)} of task {source.item.task.id}, and differs"
        snapshot.report(f"boxes of annotation {annotation_id}", cause)
    for annotation, edits in inputs.annotations:
        if edits.is_revision_missing:
            cause = "the prediction that it was made from is no longer stored, so they do not overrule earlier answers"
            snapshot.report(f"deletions and relabellings of annotation {annotation['id']}", cause)


def _format_frames(frames: Collection[int]) -> str:
    numbers = ", ".join(str(frame + 1) for frame in sorted(frames)[:_MAX_LISTED_FRAMES])
    remainder = f" and {len(frames) - _MAX_LISTED_FRAMES} more" if len(frames) > _MAX_LISTED_FRAMES else ""
    return f"frame{'s' * (len(frames) != 1)} {numbers}{remainder}"
