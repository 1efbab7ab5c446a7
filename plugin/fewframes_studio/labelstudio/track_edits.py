"""What a person changed in a video annotation, found by comparing it with the prediction that they were shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewframes.boxes import UNKNOWN_CLASS, Boxes
from fewframes.tracks.corrections import BACKGROUND_CLASS, Correction, find_overlapping_rows
from fewframes_studio.labelstudio.config import VideoConfig
from fewframes_studio.labelstudio.human_frames import is_our_track, read_attributes, read_human_frames, tracks_in
from fewframes_studio.labelstudio.prediction_history import compute_revision, get_revision
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.shown_tracks import read_region_tracks
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.video_results import seal_of


@dataclass(frozen=True, eq=False, kw_only=True)
class TrackEdits:
    """The human inputs in one video annotation.

    Attributes:
        frames: Every box on each frame with a human keyframe or a Done mark.
        corrections: The predicted boxes that were deleted or relabelled.
        is_edited: Whether a person changed a track. None if the prediction to compare with is unknown.
        is_inferred: The annotation has no track, so only its timing indicates that tracks were deleted.
        is_revision_missing: The tracks were changed, but their revision is no longer stored.
    """

    frames: Mapping[int, Boxes]
    corrections: Sequence[Correction] = ()
    is_edited: bool | None = False
    is_inferred: bool = False
    is_revision_missing: bool = False


def read_track_edits(
    annotation: Json,
    predictions: Sequence[Json],
    load_shown_tracks: Callable[[], list[Json] | None],
    slots: Slots,
    config: VideoConfig,
) -> TrackEdits:
    """Compare `annotation` with our revision from `load_shown_tracks`, or else with one of the task's `predictions`."""
    result = annotation["result"]
    frames = read_human_frames(result, predictions, slots, config)
    regions = tracks_in(result)
    if not regions:
        # A result with only choices or timeline labels answers another question than where the objects are.
        shown = None if result else load_shown_tracks()
        corrections = _find_corrections(shown or [], result, slots, config)
        return TrackEdits(frames=frames, corrections=corrections, is_edited=bool(corrections), is_inferred=True)
    has_human_keyframe = bool(
        read_human_frames(regions, predictions, slots, config) if frames and config.marks else frames
    )
    if (revision := get_revision(result)) is not None:
        if not has_human_keyframe and revision == compute_revision(result):
            return TrackEdits(frames=frames)
        shown = load_shown_tracks()
        corrections = _find_corrections(shown or [], result, slots, config)
        return TrackEdits(frames=frames, corrections=corrections, is_edited=True, is_revision_missing=shown is None)
    signatures = set(_compute_signatures(result))
    if any(signatures == set(_compute_signatures(prediction["result"])) for prediction in predictions):
        return TrackEdits(frames=frames, is_edited=has_human_keyframe)
    if (shown := _find_other_prediction(regions, predictions)) is not None:
        return TrackEdits(frames=frames, corrections=_find_corrections(shown, result, slots, config), is_edited=True)
    is_edited = has_human_keyframe or any(region.get("origin") == "prediction-changed" for region in regions)
    return TrackEdits(frames=frames, is_edited=is_edited or None)


def _find_other_prediction(regions: Sequence[Json], predictions: Sequence[Json]) -> list[Json] | None:
    """Return the result of another model's prediction that shares the most keyframes with `regions`."""
    submitted = {checksum for region in regions for checksum in _hash_keyframes(region)}
    best_result, best_count = None, 0
    for prediction in predictions:
        predicted = [region for region in tracks_in(prediction["result"]) if not is_our_track(region)]
        count = sum(len(submitted & _hash_keyframes(region)) for region in predicted)
        if count > best_count:
            best_result, best_count = prediction["result"], count
    return best_result


def _find_corrections(
    shown: Sequence[Json], result: Sequence[Json], slots: Slots, config: VideoConfig
) -> list[Correction]:
    shown_signatures, submitted_signatures = _compute_signatures(shown), _compute_signatures(result)
    unchanged = set(shown_signatures) & set(submitted_signatures)
    changed = [region for region, key in zip(tracks_in(shown), shown_signatures, strict=True) if key not in unchanged]
    if not changed:
        return []
    submitted = read_region_tracks(tracks_in(result), slots, config.labels)
    tracks = [track for track in submitted if track is not None]
    edited = [
        (region, _hash_keyframes(region), track)
        for region, key, track in zip(tracks_in(result), submitted_signatures, submitted, strict=True)
        if key not in unchanged and track is not None
    ]
    corrections = []
    for shown_region, shown_track in zip(changed, read_region_tracks(changed, slots, config.labels), strict=True):
        if shown_track is None:
            continue
        checksums = _hash_keyframes(shown_region)
        is_removed = np.ones(len(shown_track.frames), bool)
        for region, edited_checksums, track in edited:
            is_same_track = bool(checksums & edited_checksums) or region.get("id", "") == shown_region.get("id")
            # A track that was redrawn by hand replaces the predicted one, also where its interpolation is rough.
            if is_same_track or find_overlapping_rows(shown_track.frames, shown_track.xyxy, track).any():
                is_removed &= ~np.isin(shown_track.frames, track.frames)
            if is_same_track and track.class_id not in (shown_track.class_id, UNKNOWN_CLASS):
                corrections.append(Correction.from_track(track, tracks))
        for track in tracks if is_removed.any() else ():
            is_removed &= ~find_overlapping_rows(shown_track.frames, shown_track.xyxy, track)
        if is_removed.any():
            removed = replace(shown_track.select_rows(is_removed), class_id=BACKGROUND_CLASS)
            corrections.append(Correction.from_track(removed, tracks))
    return corrections


def _compute_signatures(result: Sequence[Json]) -> list[str]:
    """Describe each track by what a person can change, and not by what the editor fills in on saving."""
    attributes = read_attributes(result)
    return [
        repr(
            (
                region["value"].get("labels"),
                [(seal_of(key), bool(key.get("enabled"))) for key in region["value"]["sequence"]],
                attributes.get(str(region.get("id"))),
            )
        )
        for region in tracks_in(result)
    ]


def _hash_keyframes(region: Json) -> set[str]:
    return set(map(seal_of, region["value"]["sequence"]))
