"""Writing tracks and timeline marks as the results of a video task."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from fewframes.digest import digest
from fewframes.ragged import spread
from fewframes.tracks.thinning import keyframe_rows
from fewframes.tracks.track import Track
from fewframes_studio.labelstudio.config import VideoConfig
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.rectangles import shape_of, to_rectangle
from fewframes_studio.labelstudio.slots import Slots

REGION_PREFIX = "fewframes-"
SEAL = "fewframes"
"""Each keyframe carries a checksum of itself under this key. The editor keeps the key when a person moves the box and
copies it to keyframes that they add, so a keyframe is a person's exactly when its seal no longer fits."""


def seal_of(keyframe: Json) -> str:
    return digest(int(keyframe["frame"]), *[round(1000 * value) for value in shape_of(keyframe).tolist()])[:8]


def write_tracks(
    tracks: Sequence[Track], human_frames: Collection[int], slots: Slots, config: VideoConfig
) -> list[Json]:
    """Thinned in the editor's numbering, as that is what it interpolates over. Human frames stay exact."""
    human = np.fromiter(human_frames, int)
    results: list[Json] = []
    for track in tracks:
        rows, shown = spread(slots.frames.searchsorted(track.frames), slots.frames.searchsorted(track.frames, "right"))
        if not len(shown):
            continue
        in_slots = Track(track.class_id, shown + 1, track.xyxy[rows], track.confidence[rows])
        kept = keyframe_rows(in_slots, np.isin(track.frames[rows], human))
        goes_on = np.append(np.diff(shown) == 1, False)
        sequence = []
        for number, enabled, xyxy in zip(
            in_slots.frames[kept].tolist(), goes_on[kept].tolist(), in_slots.xyxy[kept], strict=True
        ):
            keyframe = {"frame": number, "enabled": enabled, **to_rectangle(xyxy)}
            sequence.append({**keyframe, "time": round(number / slots.rate, 4), SEAL: seal_of(keyframe)})
        results.append(
            {
                "id": f"{REGION_PREFIX}{len(results) + 1}",
                "from_name": config.boxes_tag,
                "to_name": config.video_tag,
                "type": "videorectangle",
                "score": round(min(1.0, float(in_slots.confidence.mean())), 2),
                "value": {"labels": [config.labels[track.class_id].stored], "sequence": sequence},
            }
        )
    return add_video_length(results, slots)


def add_video_length(regions: Iterable[Json], slots: Slots) -> list[Json]:
    """Return copies of track regions with `framesCount` and `duration`, which prediction validation requires."""
    length = {"framesCount": slots.count, "duration": round(float(slots.video.duration), 6)}
    return [region | {"value": region["value"] | length} for region in regions]


def write_marks(frames: Iterable[int], slots: Slots, config: VideoConfig) -> list[Json]:
    if config.marks is None:
        return []
    return [
        {
            "id": f"{REGION_PREFIX}check-{number}",
            "from_name": config.marks.tag,
            "to_name": config.video_tag,
            "type": "timelinelabels",
            "value": {"ranges": [{"start": number, "end": number}], "timelinelabels": [config.marks.check]},
        }
        for number in sorted(map(slots.number_of, frames))
    ]


def marked_numbers(result: Sequence[Json], label: str, slots: Slots) -> set[int]:
    return {
        number
        for region in result
        if region.get("type") == "timelinelabels" and label in region["value"].get("timelinelabels", [])
        for span in region["value"].get("ranges", [])
        for number in range(max(1, int(span["start"])), min(slots.count, int(span["end"])) + 1)
    }
