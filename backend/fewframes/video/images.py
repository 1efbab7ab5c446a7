"""Still images, as a browser shows them."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps

from fewframes.boxes import Picture
from fewframes.errors import VideoError

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF")


def read_image(source: Path | IO[bytes], longest_side: int) -> Picture:
    """Turned as its EXIF tag says, on white, and shrunk if it is larger."""
    try:
        with Image.open(source, formats=_FORMATS) as opened:
            image = _convert_gray16(opened) if opened.mode.startswith("I;16") else opened
            image.thumbnail((longest_side, longest_side))
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = "too large" if isinstance(error, Image.DecompressionBombError) else "damaged, or of another kind"
        raise VideoError(f"the file is {cause}: images may be {', '.join(_FORMATS)}") from error
    return np.array(Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB"))


def _convert_gray16(image: Image.Image) -> Image.Image:
    """Scale 16-bit gray to 8 bits. Pillow's `convert` clips at 255 instead."""
    values = np.asarray(ImageOps.exif_transpose(image))
    gray = (values >> 8).astype(np.uint8)
    gray[values == image.info.get("transparency", -1)] = 255
    return Image.fromarray(gray)
