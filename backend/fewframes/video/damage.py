"""Telling why a file is no whole video, where FFmpeg only says "invalid data" or does not notice."""

import re
from pathlib import Path
from typing import BinaryIO

ONLY_SOUND = "the file is not a video: it has only sound"
_CAUSES = {
    rb"\Z": "the file is empty",
    rb"(\xef\xbb\xbf)?\s*<": "the file is not a video but a web page: the address must be that of the video itself",
    rb"RIFF....WAVE|ID3|fLaC|FORM....AIF|\xff[\xe0-\xfb]": ONLY_SOUND,
    rb"....ftyp|\x1a\x45\xdf\xa3": "the file is damaged or cut short",
    rb"\x00{2,3}\x01[\x01-\x7f\xb0\xb3]": (
        "the file is a raw video stream, such as H.264 or HEVC, which has no timestamps. Put it in an MP4 container, "
        "giving its frame rate: `ffmpeg -r 30 -i INPUT -c copy output.mp4`"
    ),
}


def cause_of_refusal(path: Path) -> str:
    """For a file that FFmpeg does not open, by its first bytes."""
    with path.open("rb") as file:
        head = file.read(256)
    causes = (cause for start, cause in _CAUSES.items() if re.match(start, head, re.DOTALL))
    return next(causes, "the file is not a video, or is of a kind that cannot be read")


def matroska_size(path: Path) -> int:
    """The bytes that a WebM or MKV file should have: a header and a segment. 0 for a live recording."""
    with path.open("rb") as file:
        file.seek(_element_size(file), 1)
        segment = _element_size(file)
        return segment and file.tell() + segment


def _element_size(file: BinaryIO) -> int:
    """Reads an id of four bytes, then a size whose leading zeros tell its length. All ones stand for unknown."""
    first = file.read(5)[4:]
    length = 9 - int.from_bytes(first).bit_length()
    all_ones = (1 << 7 * length) - 1
    size = int.from_bytes(first + file.read(length - 1)) & all_ones
    return 0 if size == all_ones else size
