"""The tracks of a video result as the editor shows them, on every frame of the video."""

from collections.abc import Sequence

import numpy as np

from fewframes.boxes import Floats, Integers, area
from fewframes.tracks.track import Track
from fewframes_studio.labelstudio.config import Label
from fewframes_studio.labelstudio.human_frames import read_attributes, tracks_in
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.rectangles import class_of, shape_of, to_xyxy
from fewframes_studio.labelstudio.slots import Slots


def read_tracks(result: Sequence[Json], slots: Slots, labels: Sequence[Label]) -> list[Track]:
    """Boxes are upright and cut at the picture's edge. A track with no label of the config has an unknown class."""
    return [track for track in read_region_tracks(result, slots, labels) if track is not None]


def read_region_tracks(result: Sequence[Json], slots: Slots, labels: Sequence[Label]) -> list[Track | None]:
    """Return an entry for each region of `tracks_in(result)`: None if it is not visible on any frame."""
    numbers = _numbers_of_frames(slots)
    attributes = read_attributes(result)
    tracks: list[Track | None] = []
    for region in tracks_in(result):
        sequence = sorted(region["value"]["sequence"], key=lambda keyframe: keyframe["frame"])
        frames, shapes = _shown(sequence, numbers, slots)
        corners = np.hstack([shapes[:, :2], shapes[:, :2] + shapes[:, 2:4]]) / 100
        for row in np.flatnonzero((shapes[:, 4] != 0) | (shapes[:, 2] < 0) | (shapes[:, 3] < 0)):
            corners[row] = to_xyxy(shapes[row], slots.video)
        corners = corners.clip(0, 1)
        if (inside := area(corners) > 0).any():
            class_id = class_of(region["value"].get("labels"), labels)
            values = attributes.get(str(region.get("id")), {})
            tracks.append(Track(class_id, frames[inside], corners[inside], np.ones(inside.sum()), values))
        else:
            tracks.append(None)
    return tracks


def _numbers_of_frames(slots: Slots) -> Floats:
    """(frames,) the first slot that shows each. One that no slot shows lies between two, by its timestamp."""
    timestamps = slots.video.timestamps
    numbers = np.asarray(np.interp(timestamps, timestamps[slots.frames], np.arange(1, slots.count + 1)))
    shown, first = np.unique(slots.frames, return_index=True)
    numbers[shown] = first + 1
    return numbers


def _shown(sequence: Sequence[Json], numbers: Floats, slots: Slots) -> tuple[Integers, Floats]:
    """The frames that show a track, and its shape on each: `shape_at` for all of them at once."""
    keyed = np.array([keyframe["frame"] for keyframe in sequence], float)
    enabled = np.array([bool(keyframe.get("enabled")) for keyframe in sequence])
    shapes = np.array([shape_of(keyframe) for keyframe in sequence])
    # Of several slots that show a frame, its keyframe's counts.
    in_video = keyed[(keyed >= 1) & (keyed <= slots.count + 1)]
    keyed_frames = slots.frame_of(in_video)
    first, stop = numbers.searchsorted(keyed[0]), numbers.searchsorted(np.inf if enabled[-1] else keyed[-1], "right")
    frames = np.arange(keyed_frames.min(initial=first), (keyed_frames + 1).max(initial=stop))
    at = numbers[frames]
    at[frames.searchsorted(keyed_frames)] = in_video
    before = keyed.searchsorted(at, "right") - 1
    is_shown = (before >= 0) & (enabled[before] | (keyed[before] == at))
    at, before = at[is_shown], before[is_shown]
    changes, lengths = np.diff(shapes, axis=0, append=shapes[-1:]), np.diff(keyed, append=np.inf)
    changes[:, 4] = (changes[:, 4] + 180) % 360 - 180
    return frames[is_shown], shapes[before] + changes[before] * ((at - keyed[before]) / lengths[before])[:, None]
