"""A video's tracks as regions. Those of a long video are remembered, as few of them change from round to round."""

import hashlib
from collections.abc import Callable

import numpy as np

from fewframes.boxes import Integers
from fewframes.loop.analysis import Analysis
from fewframes.loop.parts import LONGEST_PART
from fewframes.memo import Memo
from fewframes.tracks.track import Track
from fewframes_studio.labelstudio.config import VideoConfig
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.video_results import REGION_PREFIX, write_tracks


def regions_of(
    analysis: Analysis, slots: Slots, config: VideoConfig, memo: Memo, go_on: Callable[[], bool]
) -> list[Json] | None:
    """None if `go_on` has put an end to it. The next call then goes on from there."""
    human_frames = np.array(sorted(analysis.footage.labels), int)
    if len(slots.video) <= LONGEST_PART:
        return write_tracks(analysis.tracks, analysis.footage.labels, slots, config)
    known: dict[bytes, list[Json]] = memo.get(("regions", slots.video.fingerprint, slots.rate), config, dict)
    tracks = {_content_of(track, human_frames): track for track in analysis.tracks}
    for outdated in known.keys() - tracks.keys():
        del known[outdated]
    for done, content in enumerate(tracks.keys() - known.keys()):
        if done and not go_on():
            return None
        known[content] = write_tracks([tracks[content]], analysis.footage.labels, slots, config)
    regions = (region for content in tracks for region in known[content])
    return [region | {"id": f"{REGION_PREFIX}{number}"} for number, region in enumerate(regions, 1)]


def _content_of(track: Track, human_frames: Integers) -> bytes:
    columns = (track.frames, track.xyxy, track.confidence, np.isin(track.frames, human_frames))
    return hashlib.sha256(np.column_stack(columns).tobytes() + str(track.class_id).encode()).digest()
