"""From a container's packets to its frames."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from fewframes.errors import VideoError
from fewframes.limits import MOST_FRAMES, check_video_length
from fewframes.video.damage import matroska_size


def frames_by_packets(container: InputContainer, path: Path, first_pts: int) -> list[tuple[int, bool, int]]:
    """Each frame's timestamp, whether it is a keyframe, and its length, in display order."""
    stream, count, is_cut = container.streams.video[0], 0, False
    frames: dict[int, tuple[int, bool, int]] = {}
    for packet in islice(container.demux(stream), MOST_FRAMES + 1):
        is_cut |= packet.is_corrupt
        count += bool(packet.size and not packet.is_corrupt)
        pts = packet.dts if packet.pts is None else packet.pts
        # A clip cut inside a group of pictures starts with frames that nobody can decode.
        if packet.size and not packet.is_discard and pts is not None and pts >= first_pts:
            # Two pictures at one time count as one, as a frame is known by its timestamp.
            frames.setdefault(pts, (pts, packet.is_keyframe, packet.duration or 0))
    check_video_length(count, 0)
    if count < stream.frames == len(stream.index_entries):
        raise VideoError(f"the file is cut short: it has {count} of its {stream.frames} frames")
    if is_cut or (container.format.name.startswith("matroska") and path.stat().st_size < matroska_size(path)):
        raise VideoError(f"the file is cut short after {count} frames")
    return sorted(frames.values())


def frames_by_decoding(container: InputContainer) -> list[tuple[int, bool, int]]:
    """In a broadcast or a recorder's file, packets need not be pictures, and timestamps may lack or start anew."""
    stream = container.streams.video[0]
    step = max(1, round(1 / (stream.guessed_rate or 25) / (stream.time_base or 1)))
    given = [frame.pts for frame in islice(decode_all(container), MOST_FRAMES + 1)]
    times = [pts for pts in given if pts is not None]
    if len(times) < len(given) or (np.diff(times) <= 0).any():
        times = [min(times, default=0) + index * step for index in range(len(given))]
    return [(pts, False, step) for pts in times]


def decode_all(container: InputContainer, wanted_from_pts: int | None = None) -> Iterator[av.VideoFrame]:
    """Like a player, this goes on after a damaged packet. It fails only if there is nothing else.

    Before `wanted_from_pts`, it may leave out the pictures that no other is made from.
    """
    failure, has_pictures, stream = None, False, container.streams.video[0]
    for packet in container.demux(stream):
        # In HEVC, a picture that counts as unreferenced may still serve a higher temporal layer.
        if wanted_from_pts is not None and stream.codec_context.name == "h264":
            is_early = packet.pts is not None and packet.pts < wanted_from_pts
            stream.codec_context.skip_frame = "NONREF" if is_early else "DEFAULT"
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            failure = error
        else:
            has_pictures |= bool(frames)
            yield from frames
    if failure and not has_pictures:
        raise failure
