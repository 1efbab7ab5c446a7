"""A video file as a numbered sequence of displayed pictures."""

from __future__ import annotations

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import repeat
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from fewframes.boxes import Floats, Integers, Picture
from fewframes.errors import VideoError
from fewframes.limits import MOST_PIXELS, check_picture_size, check_video_length
from fewframes.video.color import convert_to_srgb, has_unusual_matrix
from fewframes.video.damage import ONLY_SOUND, cause_of_refusal
from fewframes.video.packets import decode_all, frames_by_decoding, frames_by_packets

# Only self-contained formats: a playlist would make FFmpeg open other files and hosts.
_OPEN_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,ogg,flv,asf", "protocol_whitelist": "file"}
# FFmpeg decodes a little while it opens a file, and a stream may grow larger than its header says.
_DECODER_OPTIONS = {"max_pixels": str(MOST_PIXELS)}
# Other containers have no timestamps that can be trusted after a seek, so their frames are counted from the start.
_SEEKABLE_FORMATS = {"mov", "matroska"}


@dataclass(frozen=True, eq=False)
class Video:
    """Frames are numbered from 0 in the order in which they are shown.

    fingerprint: a hash of the file, so that work is shared by content.
    width, height: of the displayed picture, after rotation and with square pixels.
    quarter_turns: anticlockwise; 4 more where the picture is first mirrored from top to bottom.
    pts: (frames,) ascending, in units of `time_base`, not rebased to zero.
    keyframes: the frames that decoding can start from; empty where the container cannot seek.
    duration: when the last frame ends, in seconds.
    """

    path: Path
    fingerprint: str
    width: int
    height: int
    quarter_turns: int
    time_base: Fraction
    pts: Integers
    keyframes: Integers
    duration: float

    @classmethod
    def open(cls, path: Path, fingerprint: str | None = None) -> Video:
        """Index a file. Of MP4 and WebM, only the first picture is decoded."""
        with _opened(path) as container:
            stream = container.streams.video[0]
            check_video_length(stream.frames, (container.duration or 0) / av.time_base)
            time_base = Fraction(stream.time_base.num, stream.time_base.den) if stream.time_base else Fraction(1)
            pixel_shape = stream.sample_aspect_ratio or 1
            first = next(decode_all(container), None)
        if first is None:
            raise VideoError("the file has no pictures")
        with _opened(path) as container:
            seekable = container.format.name.split(",")[0] in _SEEKABLE_FORMATS
            shown = frames_by_packets(container, path, first.pts or 0) if seekable else frames_by_decoding(container)
        if not shown:
            raise VideoError("the file has no pictures")
        pts, is_key, lengths = np.array(shown, np.int64).T
        quarter_turns = round(first.rotation / 90) % 4 + 4 * _is_mirrored(first)
        size = (round(first.width * pixel_shape), first.height)
        width, height = size[::-1] if quarter_turns % 2 else size
        check_picture_size(width, height)
        check_video_length(len(pts), float(int(pts[-1]) * time_base))
        return cls(
            path=path,
            fingerprint=fingerprint or fingerprint_of(path),
            width=width,
            height=height,
            quarter_turns=quarter_turns,
            time_base=time_base,
            pts=pts,
            keyframes=np.flatnonzero(is_key),
            duration=float(int(pts[-1] + lengths[-1]) * time_base),
        )

    @classmethod
    def restore(cls, index: Mapping[str, Any], path: Path, fingerprint: str) -> Video:
        """From the arrays that the library keeps."""
        width, height, quarter_turns, *time_base = index["shape"].tolist()
        return cls(
            path=path,
            fingerprint=fingerprint,
            width=width,
            height=height,
            quarter_turns=quarter_turns,
            time_base=Fraction(*time_base),
            pts=index["pts"],
            keyframes=index["keyframes"],
            duration=float(index["duration"]),
        )

    def __len__(self) -> int:
        return len(self.pts)

    @property
    def timestamps(self) -> Floats:
        """When each frame appears, in seconds."""
        return self.pts * self.time_base.numerator / self.time_base.denominator

    @property
    def rate(self) -> float:
        """Mean frames a second."""
        return len(self) / max(self.duration - float(self.pts[0] * self.time_base), 1e-3)

    def frame_key(self, frame: int) -> str:
        """Names a frame by content, for caches and records."""
        return f"{self.fingerprint}-{frame}"

    def frame_at(self, timestamp: float) -> int:
        """The frame whose timestamp is nearest."""
        pts = timestamp * self.time_base.denominator / self.time_base.numerator
        start = max(0, bisect_left(self.pts, pts) - 1)
        return bisect_left(self.pts, min(self.pts[start : start + 2], key=lambda near: abs(near - pts)))

    def size_within(self, longest_side: int) -> tuple[int, int]:
        """An even width and height of the picture's shape, no larger than the picture."""
        scale = min(1.0, longest_side / max(self.width, self.height))
        return max(2, round(self.width * scale / 2) * 2), max(2, round(self.height * scale / 2) * 2)

    def pictures(
        self, frames: Iterable[int], size: tuple[int, int] | None = None, rough: bool = False
    ) -> Iterator[Picture]:
        """Decode `frames`, one at a time, at a (width, height). Ascending order is much the fastest.

        `rough` is faster, and loses only what averages out in a picture several times smaller than the video.
        """
        return self.sized_pictures(frames, repeat(size or (self.width, self.height)), rough)

    def sized_pictures(
        self, frames: Iterable[int], sizes: Iterable[tuple[int, int]], rough: bool = False
    ) -> Iterator[Picture]:
        """As `pictures`, each at a size of its own."""
        scaler, shrinker = av.video.reformatter.VideoReformatter(), av.video.reformatter.VideoReformatter()
        for decoded, size in zip(self._decode(frames, rough), sizes, strict=False):
            width, height = size[::-1] if self.quarter_turns % 2 else size
            if rough and decoded.format.name == "yuv420p" and not has_unusual_matrix(decoded):
                decoded = shrinker.reformat(decoded, width, height, interpolation="AREA", threads=1)
            with _blaming(self.path):
                rgb = convert_to_srgb(decoded, width, height, scaler)
            rows = rgb[:: -1 if self.quarter_turns >= 4 else 1]
            yield np.ascontiguousarray(np.rot90(rows, self.quarter_turns), np.uint8)

    def picture(self, frame: int, size: tuple[int, int] | None = None) -> Picture:
        [picture] = self.pictures([frame], size)
        return picture

    def _decode(self, frames: Iterable[int], rough: bool) -> Iterator[av.VideoFrame]:
        wanted = iter(frames)
        frame = next(wanted, None)
        while frame is not None:
            with _blaming(self.path), _opened(self.path) as container:
                if rough:
                    container.streams.video[0].codec_context.options["skip_loop_filter"] = "all"
                for position, decoded in self._run_towards(container, frame):
                    # Like a player, show the next picture in place of one that the decoder dropped.
                    while frame is not None and frame <= position:
                        yield decoded
                        previous, frame = frame, next(wanted, None)
                        if frame is None or frame < previous or self._keyframe_before(frame) > position + 1:
                            break
                    else:
                        continue
                    break
                else:
                    raise VideoError(f"the file is damaged: frame {frame + 1} of {len(self)} cannot be decoded")

    def _keyframe_before(self, frame: int) -> int:
        count = np.searchsorted(self.keyframes, frame, side="right")
        return int(self.keyframes[count - 1]) if count else 0

    def _run_towards(self, container: InputContainer, frame: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """Some of the frames before this one, and all from it on."""
        stream, keyframe = container.streams.video[0], self._keyframe_before(frame)
        # Threads lose a varying number of frames around a damaged one, which would upset a count.
        stream.codec_context.thread_type = "AUTO" if len(self.keyframes) else "SLICE"
        if keyframe:
            container.seek(int(self.pts[keyframe]), stream=stream)
        wanted_from_pts = int(self.pts[frame]) if len(self.keyframes) and frame < len(self) else None
        for count, decoded in enumerate(decode_all(container, wanted_from_pts)):
            if len(self.keyframes) and decoded.pts is not None:
                yield int(np.searchsorted(self.pts, decoded.pts, side="right")) - 1, decoded
            else:
                yield count, decoded


def read_stored_size(video: Video) -> tuple[int, int]:
    """Return the (width, height) in stored pixels, after rotation, as OpenCV and CVAT decode the frames.

    It differs from the displayed size only if pixels are not square. This opens the file.
    """
    with _blaming(video.path), _opened(video.path) as container:
        pixel_aspect_ratio = float(container.streams.video[0].sample_aspect_ratio or 1)
        if pixel_aspect_ratio == 1:
            return video.width, video.height
        frame = next(decode_all(container))
    return (frame.height, frame.width) if video.quarter_turns % 2 else (frame.width, frame.height)


def fingerprint_of(path: Path) -> str:
    if not path.is_file():
        raise VideoError(f"there is no file {path}")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _is_mirrored(frame: av.VideoFrame) -> bool:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return matrix is not None and bool(np.linalg.det(np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]) < 0)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except VideoError as error:
        error.path = path
        raise


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    lacks_size = False
    try:
        container = av.open(str(path.resolve()), options=_OPEN_OPTIONS | _DECODER_OPTIONS)
    except av.FFmpegError as error:
        cause = f"the file cannot be read ({error.strerror})" if isinstance(error, OSError) else cause_of_refusal(path)
        raise VideoError(cause) from error
    with container:
        streams = container.streams.video
        if not streams or streams[0].disposition & av.stream.Disposition.attached_pic:
            raise VideoError(ONLY_SOUND if container.streams.audio else cause_of_refusal(path))
        if decoder := streams[0].codec_context:
            check_picture_size(decoder.width, decoder.height)
            decoder.options, lacks_size = dict(_DECODER_OPTIONS), not decoder.width
        try:
            yield container
        except av.FFmpegError as error:
            cause = f"its video cannot be decoded ({error.strerror})"
            if lacks_size:  # A decoder may forget a size that it has refused.
                cause = f"its picture is over {MOST_PIXELS // 10**6} megapixels"
            raise VideoError(f"the file is damaged, or {cause}") from error
