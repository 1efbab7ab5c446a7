"""Pictures and clips for people to look at."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
import cv2

from fewframes.boxes import Picture


def encode_jpeg(picture: Picture, quality: int = 92) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    return cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def write_mp4(
    target: Path | BinaryIO, pictures: Iterable[Picture], size: tuple[int, int], rate: float, faithful: bool = False
) -> None:
    """H.264 that every browser plays, at an even (width, height). `faithful` is for machines: any size, little loss."""
    options = {"preset": "veryfast", "crf": "12" if faithful else "23"}
    with av.open(target, "w", format="mp4") as container:
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.pix_fmt = "yuv444p" if faithful else "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
