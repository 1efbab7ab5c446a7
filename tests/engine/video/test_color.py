import io

import av
import numpy as np
import pytest
from PIL import Image

from fewframes.errors import VideoError
from fewframes.video.images import read_image
from fewframes.video.library import Library
from fewframes.video.video import Video
from tests.support import clips

PQ, HLG = 16, 18
BT2020 = 9


def encode_uniform_clip(path, yuv, **tags):
    """Write 10-bit limited-range code values without any conversion."""
    planes = np.broadcast_to(np.array(yuv, np.uint16)[:, None, None], (3, 48, 64))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=64, height=48, pix_fmt="yuv444p10le")
        frame = av.VideoFrame(64, 48, "yuv444p10le")
        for plane, values in zip(frame.planes, planes, strict=True):
            plane.update(values.tobytes())
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
            setattr(frame, name, value)
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def encode_hdr_color(srgb, transfer):
    """Return the Y'CbCr code values of an sRGB colour by BT.2100, with white at 203 nits."""
    linear = ((np.array(srgb) / 255 + 0.055) / 1.055) ** 2.4
    nits = 203 * np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]) @ linear
    weights = np.array([0.2627, 0.6780, 0.0593])
    if transfer == PQ:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (weights @ nits / 1000) ** (-0.2 / 1.2)
        logarithmic = 0.17883277 * np.log((12 * scene - 0.28466892).clip(min=1e-6)) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)
    luma = weights @ signal
    return np.rint([64 + 876 * luma, 512 + 896 * (signal[2] - luma) / 1.8814, 512 + 896 * (signal[0] - luma) / 1.4746])


def decode_hdr_color(path, srgb, transfer):
    tags = {"colorspace": BT2020, "color_primaries": BT2020, "color_trc": transfer}
    return Video.open(encode_uniform_clip(path, encode_hdr_color(srgb, transfer), **tags)).picture(0, (32, 24))[9, 9]


@pytest.mark.parametrize("transfer", [HLG, PQ])
@pytest.mark.parametrize("srgb", [(40, 160, 60), (170, 50, 40), (90, 90, 90)])
def test_hdr_midtones_keep_their_color(tmp_path, srgb, transfer):
    assert decode_hdr_color(tmp_path / "hdr.mov", srgb, transfer).tolist() == pytest.approx(srgb, abs=5)


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_hdr_highlights_are_compressed_and_not_clipped(tmp_path, transfer):
    levels = [decode_hdr_color(tmp_path / "hdr.mov", [level] * 3, transfer)[1] for level in (200, 255, 350, 480)]
    assert 190 < levels[0] < levels[1] < levels[2] < levels[3] < 255


@pytest.mark.parametrize("matrix", [0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14])
def test_each_color_matrix_is_read_or_named(tmp_path, matrix):
    path = encode_uniform_clip(tmp_path / "tagged.mp4", (512, 512, 512), colorspace=matrix)
    try:
        image = Library(tmp_path).index(path).video.picture(0)
    except VideoError as error:
        assert matrix == 8 or matrix >= 10
        assert f"matrix_coefficients {matrix}" in str(error)
    else:
        assert np.abs(image.astype(int) - 129).max() <= 4


def test_a_ycgco_tag_is_named(tmp_path):
    def set_matrix(stream):
        stream.codec_context.colorspace = 8

    with pytest.raises(VideoError, match="colour matrix tag is YCgCo"):
        Library(tmp_path).index(clips.encode(tmp_path / "ycgco.mp4", clips.numbered(3), prepare=set_matrix))


def test_a_raw_stream_is_refused_with_the_command_that_converts_it(tmp_path):
    path = clips.encode(tmp_path / "camera.h264", clips.numbered(3))
    with pytest.raises(VideoError, match=r"raw video stream.*ffmpeg .* -c copy"):
        Video.open(path)


@pytest.mark.parametrize("longest_side", [256, 32])
def test_16_bit_gray_is_scaled_and_keeps_its_orientation(longest_side):
    values = np.tile(np.arange(256, dtype=np.uint16) * 257, (128, 1))
    exif = Image.Exif()
    exif[0x0112] = 6
    content = io.BytesIO()
    Image.fromarray(values).save(content, "PNG", exif=exif)
    image = read_image(content, longest_side)
    assert image.shape == (longest_side, longest_side // 2, 3)
    assert np.allclose(image[:, 0, 0], (np.arange(longest_side) + 0.5) * 256 / longest_side - 0.5, atol=1.5)
