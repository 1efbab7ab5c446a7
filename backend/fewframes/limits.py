"""The most that fewframes takes. Each is above what people bring, and docs/settings.md lists them."""

from fewframes.errors import VideoError

MB = 1_000_000

MOST_REQUEST_BYTES = 8 * MB
MOST_REQUEST_VALUES = 300_000
"""Parsed JSON takes memory by the value: 8 MB of empty lists would need 170 MB."""
MOST_FORM_BYTES = 2 * MB
MOST_LOGIN_BYTES = 16_000

MOST_CONFIG_CHARACTERS = 2_000_000
MOST_CONFIG_ITEMS = 25_000
"""Tags in a labeling config, or values in extra params."""
MOST_CONFIG_DEPTH = 100

MOST_LABELS = 2_000
"""Classes or concepts."""
MOST_BOXES = 2_000
"""On one frame."""
MOST_TEXT_BYTES = 100 * MB
MAX_LINE_CHARACTERS = 1_000_000
"""In a box file, a table or a list of names."""
MOST_TRANSCRIPT_BYTES = 20 * MB

DEFAULT_MOST_VIDEO_GB = 100
MOST_PIXELS = 8192 * 8192
MOST_SIDE = 16_384
MOST_HOURS = 72
"""By the file's own clock, which in a broadcast stream may start at up to 26.5 hours."""
MOST_FRAMES = 10_000_000
MOST_RATE = 1000


def check_picture_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > MOST_SIDE:
        limits = f"{MOST_PIXELS // 10**6} megapixels, and {MOST_SIDE:,} pixels a side"
        raise VideoError(f"the picture is {width}×{height}, and the limit is {limits}")


def check_video_length(frames: int, seconds: float) -> None:
    if frames > MOST_FRAMES:
        raise VideoError(f"the video has more than {MOST_FRAMES:,} frames, which is the limit")
    if seconds > MOST_HOURS * 3600:
        raise VideoError(f"the video ends after {seconds / 3600:,.1f} hours, and the limit is {MOST_HOURS}")
