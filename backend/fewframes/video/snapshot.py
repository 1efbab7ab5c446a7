"""A program that turns frames of stored videos into JPEG. It imports little, so that it starts fast.

Each line of input is a JSON list: a video, its index and a frame. A reply is a line with a length, and then the bytes.
"""

import json
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from fewframes.video.video import Video

_LONGEST_SIDE = 1280
"""Small videos are enlarged too, so that a page need not know a picture's shape to fit it."""


def jpeg_of(path: str, index: str, frame: int) -> bytes:
    with np.load(index) as saved:
        video = Video.restore(saved, Path(path), Path(index).stem)
    scale = _LONGEST_SIDE / max(video.width, video.height)
    size = max(1, round(video.width * scale)), max(1, round(video.height * scale))
    jpeg = BytesIO()
    Image.fromarray(video.picture(frame, size)).save(jpeg, "JPEG", quality=88)
    return jpeg.getvalue()


def main() -> None:
    for line in sys.stdin:
        jpeg = jpeg_of(*json.loads(line))
        sys.stdout.buffer.write(b"%d\n%b" % (len(jpeg), jpeg))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
