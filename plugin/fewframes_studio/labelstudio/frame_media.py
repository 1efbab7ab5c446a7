"""The data of a frame task: its picture, a short clip around it, and where it came from."""

import io
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from fewframes.video.encoding import encode_jpeg, write_mp4
from fewframes.video.video import Video
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.video_tasks import VideoTask

_CLIP_REACH_S = 1.0
_CLIP_SIDE = 480
_CLIP_RATE = 15


class FrameMedia(NamedTuple):
    item: VideoTask
    frame: int
    picture: bytes
    clip: bytes

    @classmethod
    def of(cls, item: VideoTask, frame: int) -> FrameMedia:
        video, shot = item.indexed.video, item.indexed.shots.piece_of(frame)
        return cls(item, frame, *picture_and_clip(video, shot, frame, (video.width, video.height), hold=True))


def upload_frames(client: Client, companion_id: int, frames: Sequence[FrameMedia]) -> list[Json]:
    """Returns the data for each frame's task."""
    files = [file for one in frames for file in (("frame.jpg", one.picture), ("clip.mp4", one.clip))]
    paths = [urlsplit(client.url).path + path for path in client.upload(companion_id, files)]
    return [
        {
            "image": picture,
            "title": f"{file_name(item.address)} · frame {item.slots.number_of(frame)}",
            "context": clip,
            "source_task": item.task.id,
            "fingerprint": item.indexed.video.fingerprint,
            "timestamp": float(item.indexed.video.timestamps[frame]),
        }
        for (item, frame, *_), picture, clip in zip(frames, paths[::2], paths[1::2], strict=True)
    ]


def picture_and_clip(
    video: Video, piece: range, frame: int, picture_size: tuple[int, int], hold: bool
) -> tuple[bytes, bytes]:
    """The clip stays within `piece`. With `hold`, it rests for a moment on the frame itself."""
    step = max(1, round(video.rate / _CLIP_RATE))
    rate = max(1.0, video.rate / step)
    reach = round(_CLIP_REACH_S * rate) * step
    frames = [other for other in range(frame - reach, frame + reach + 1, step) if other in piece]
    # The frame once more, for the picture: reaching it takes longer than all the rest.
    frames = sorted([*frames, frame, *[frame] * round(hold * rate / 3)])
    size, buffer, own = video.size_within(_CLIP_SIDE), io.BytesIO(), frames.index(frame)
    pictures = list(video.sized_pictures(frames, [picture_size if at == own else size for at in range(len(frames))]))
    picture = encode_jpeg(pictures.pop(own))
    write_mp4(buffer, pictures, size, rate)
    return picture, buffer.getvalue()


def file_name(address: str) -> str:
    """The file's name, without a signature, a password, or the random prefix of an upload."""
    parts = urlsplit(address)
    path = unquote(parts.query.partition("=")[2] if parts.query.startswith("d=") else parts.path)
    return PurePosixPath(re.sub(r"(upload/\d+/)[0-9a-f]{8}-", r"\1", path)).name
