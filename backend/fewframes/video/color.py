"""Conversion of decoded frames to 8-bit sRGB, with tone mapping for HDR (ITU-R BT.2100)."""

from functools import cache

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from fewframes.boxes import Floats, Picture
from fewframes.errors import VideoError

# Code points of ITU-T H.273.
_PQ, _HLG = 16, 18
_BT709_PRIMARIES, _P3_PRIMARIES = 1, 12
_MATRIX_NAMES = {
    3: "reserved",
    8: "YCgCo",
    10: "BT.2020 constant luminance",
    11: "SMPTE 2085",
    12: "chromaticity-derived",
    13: "chromaticity-derived constant luminance",
    14: "ICtCp",
    15: "IPT-C2",
    16: "YCgCo-Re",
    17: "YCgCo-Ro",
}

_BT2020_TO_SRGB = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_GAMUT_MATRICES = {
    _BT709_PRIMARIES: np.eye(3),
    _P3_PRIMARIES: np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]),
}
_LUMINANCE_WEIGHTS = np.array([0.2627, 0.6780, 0.0593], np.float32)
_REFERENCE_WHITE_NITS = 203
_HLG_PEAK_NITS = 1000
_HLG_SYSTEM_GAMMA = 1.2
_KNEE = 0.5
"""Fraction of reference white above which highlights are compressed."""
_MAX_CODE = 65535


def has_unusual_matrix(frame: av.VideoFrame) -> bool:
    """Return whether the frame's colour matrix is one that FFmpeg's scaler may refuse."""
    return frame.colorspace in _MATRIX_NAMES


def convert_to_srgb(frame: av.VideoFrame, width: int, height: int, scaler: VideoReformatter) -> Picture:
    """Scale `frame` to `width` × `height` and convert it to RGB.

    Raises:
        VideoError: FFmpeg cannot convert from the frame's colour matrix.
    """
    is_hdr = frame.color_trc in (_PQ, _HLG)
    interpolation = "AREA" if width < frame.width else "BICUBIC"
    try:
        scaled = scaler.reformat(frame, width, height, "rgb48le" if is_hdr else "rgb24", interpolation=interpolation)
    except (OSError, av.FFmpegError) as error:
        if not has_unusual_matrix(frame):
            raise
        raise VideoError(
            f"the video's colour matrix tag is {_MATRIX_NAMES[frame.colorspace]} (matrix_coefficients "
            f"{frame.colorspace}), which is not supported. Re-encode the video as BT.709, or correct a wrong tag with "
            "`ffmpeg -i INPUT -vf setparams=colorspace=bt709 output.mp4`"
        ) from error
    if not is_hdr:
        return np.asarray(scaled.to_ndarray(), np.uint8)
    # FFmpeg's own tone mapping takes seconds to initialise, for each scaler.
    codes = np.asarray(scaled.to_ndarray(), np.uint16)
    linear = _build_decoding_table(frame.color_trc).take(codes).reshape(-1, 3)
    if frame.color_trc == _HLG:
        linear *= ((linear @ _LUMINANCE_WEIGHTS) ** (_HLG_SYSTEM_GAMMA - 1))[..., None]
    gamut_matrix = _GAMUT_MATRICES.get(frame.color_primaries, _BT2020_TO_SRGB)
    return _apply_tone_curve(linear @ gamut_matrix.T.astype(np.float32)).reshape(height, width, 3)


def _apply_tone_curve(linear: Floats) -> Picture:
    """Encode linear light, where 1 is reference white. One gain for the three channels preserves hue."""
    red, green, blue = linear[..., 0], linear[..., 1], linear[..., 2]
    red_green_peak: Floats = np.maximum(red, green)
    peak: Floats = np.maximum(red_green_peak, blue).clip(min=_KNEE)
    excess = (peak - _KNEE) / (1 - _KNEE)
    gain = (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / peak
    codes = (linear * (gain * _MAX_CODE)[..., None]).clip(0, _MAX_CODE).astype(np.uint16)
    return np.asarray(_build_srgb_table().take(codes))


@cache
def _build_decoding_table(transfer: int) -> Floats:
    """Return linear light for each 16-bit code, relative to reference white. For HLG, before the system gamma."""
    signal = np.linspace(0, 1, _MAX_CODE + 1)
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * ((power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        return np.asarray(nits / _REFERENCE_WHITE_NITS, np.float32)
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return np.asarray(scene * (_HLG_PEAK_NITS / _REFERENCE_WHITE_NITS) ** (1 / _HLG_SYSTEM_GAMMA), np.float32)


@cache
def _build_srgb_table() -> Picture:
    linear = np.linspace(0, 1, _MAX_CODE + 1)
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * encoded), np.uint8)
