"""A clip of every kind that people bring, each showing the same pictures."""

from fractions import Fraction

import av
import numpy as np

from tests.support import clips

COUNT = 50
# Left to itself, the encoder would take each jump of the patch for a cut, and make nearly every frame a keyframe.
_H264 = {"crf": "16", "g": "12", "bf": "2", "b_strategy": "0", "sc_threshold": "0"}
_VP9 = {"codec": "libvpx-vp9", "options": {"g": "12", "deadline": "realtime", "crf": "16"}}
_UNEVEN_MS = np.cumsum([0] + [33] * 20 + [100] * 9 + [33] * 20)


def patch_at(frame):
    """Where a frame has its blue patch, as fractions. Neighbouring frames have it far apart."""
    left, top = 0.1 + 0.25 * (frame % 3), 0.2 + 0.35 * (frame % 2)
    return np.array([left, top, left + 0.25, top + 0.3])


def _pictures(size):
    pictures = clips.numbered(COUNT, size)
    for frame, picture in enumerate(pictures):
        left, top, right, bottom = np.rint(patch_at(frame) * [*size, *size]).astype(int)
        picture[top:bottom, left:right] = 0, 0, 255
    return pictures


def find_patch(picture):
    """It is the only thing below the stamp that is darker than the ground, even in grey."""
    height, width = picture.shape[:2]
    inner = np.zeros((height, width), bool)
    inner[height // 7 : -3, 3:-3] = True
    rows, columns = np.nonzero(inner & (picture[..., 1] < 55))
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / [width, height, width, height]


def _plain(size=(160, 120), stored=lambda picture: picture, **options):
    options.setdefault("options", _H264)
    return lambda path: clips.encode(path, [np.ascontiguousarray(stored(p)) for p in _pictures(size)], **options)


def _turned(stored, degrees, **flips):
    return _plain(stored=stored, prepare=lambda stream: stream.set_display_rotation(degrees, **flips))


def _widen(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(2)


def _widen_and_turn(stream):
    _widen(stream)
    stream.set_display_rotation(-90)


def _remuxed(make, **options):
    return lambda path: clips.remux(make(path.with_stem("source")), path, **options)


def _cut_first_frames(_, packet):
    """As `ffmpeg -ss -c copy` does: they stay in the file, and an edit list hides them."""
    packet.pts, packet.dts = (time - round(0.2 / packet.time_base) for time in (packet.pts, packet.dts))
    return packet


def _two_sizes(path):
    """As a screen or a call is recorded."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libvpx-vp9", 25)
        stream.codec_context.width, stream.codec_context.height = 160, 120
        for size, frames in (((160, 120), range(20)), ((320, 180), range(20, COUNT))):
            part = clips.encode(path.with_stem("part"), _pictures(size)[frames.start : frames.stop], **_VP9)
            with av.open(str(part)) as source:
                for frame, packet in zip(frames, source.demux(video=0), strict=False):
                    packet.pts = packet.dts = 40 * frame
                    packet.stream = stream
                    container.mux(packet)
    return path


SHOWN_BY_THE_EDITOR = {
    "pal.mp4": _plain(options=_H264 | {"bf": "0"}),
    "ntsc.mp4": _plain(rate=Fraction(30000, 1001)),
    "late-start.mp4": _plain(pts=66 + 40 * np.arange(COUNT)),
    "trimmed.mp4": _remuxed(_plain(), change=_cut_first_frames),
    "fragmented.mp4": _remuxed(_plain(), options={"movflags": "frag_keyframe+empty_moov"}),
    "variable.mp4": _plain(pts=_UNEVEN_MS),
    "b-frames.mp4": _plain(options=_H264 | {"bf": "3"}),
    "with-sound.mp4": _remuxed(_plain(), sound="aac"),
    "turned.mp4": _turned(np.rot90, -90),
    "upside-down.mp4": _turned(lambda picture: np.rot90(picture, 2), 180),
    "mirrored.mp4": _turned(np.fliplr, 0, hflip=True),
    "turned-and-mirrored.mp4": _turned(lambda picture: np.rot90(np.fliplr(picture)), -90, hflip=True),
    "wide-pixels.mp4": _plain((80, 120), prepare=_widen),
    "turned-wide-pixels.mp4": _plain((160, 60), np.rot90, prepare=_widen_and_turn),
    "odd-width.mp4": _plain((161, 121), pix_fmt="yuv444p"),
    "ten-bit.mp4": _plain(pix_fmt="yuv420p10le"),
    "gray.mp4": _plain(pix_fmt="gray"),
    "vp9.webm": _plain(**_VP9),
    "odd-width.webm": _plain((161, 121), **_VP9),
    "late-start.webm": _plain(pts=66 + 40 * np.arange(COUNT), **_VP9),
    "variable.webm": _plain(pts=_UNEVEN_MS, **_VP9),
    "with-sound.webm": _remuxed(_plain(**_VP9), sound="libopus"),
}
# Chromium fails to seek in the first, and the editor crops the second to its first size.
KINDS = SHOWN_BY_THE_EDITOR | {
    "open-gop.mp4": _plain(options={"x264-params": "open-gop=1:keyint=10:bframes=3:b-adapt=0:scenecut=0"}),
    "two-sizes.webm": _two_sizes,
}


def clip_of(kind, folder):
    return KINDS[kind](folder / kind)


def numbers_in(kind):
    """The stamps of the frames that it shows."""
    return range(5 if kind == "trimmed.mp4" else 0, COUNT)


def size_of(kind):
    return (161, 121) if kind.startswith("odd-width") else (160, 120)
