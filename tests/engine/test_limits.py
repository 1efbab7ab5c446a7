"""Past a limit, a file is refused by name, in little time and memory. Up to it, it is taken."""

import struct
from fractions import Fraction

import av
import pytest

from fewframes.errors import InputError
from fewframes.limits import MOST_BOXES, MOST_FRAMES, MOST_HOURS, MOST_LABELS
from fewframes.mot import read_boxes
from fewframes.simulation.concept_datasets import read_table
from fewframes.simulation.datasets import read_class_names
from fewframes.video.encoding import encode_jpeg
from fewframes.video.video import Video
from tests.support import clips
from tests.support.capped import refusals

HUGE = 16_000


def black(path, size, codec="libx264"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, {"preset": "ultrafast", "tune": "zerolatency"})
        stream.codec_context.width, stream.codec_context.height = size
        frame = av.VideoFrame(*size, "yuv420p")
        for plane in frame.planes:
            plane.update(bytes(plane.buffer_size))
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def huge_jpeg():
    """Small, but for its header."""
    jpeg = encode_jpeg(clips.backdrop(0))
    return jpeg.replace(struct.pack(">HH", 240, 320), struct.pack(">HH", HUGE, HUGE), 1)


def huge_mjpeg(path, side_in_header):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mjpeg", 25)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = (
            side_in_header,
            side_in_header,
            "yuvj420p",
        )
        packet = av.Packet(huge_jpeg())
        packet.stream, packet.pts, packet.dts, packet.time_base = stream, 0, 0, Fraction(1, 25)
        container.mux(packet)
    return path


def lasting(path, hours):
    return clips.encode(path, clips.numbered(hours + 1), rate=1, pts=[hour * 3600_000 for hour in range(hours + 1)])


def with_many_frames(path):
    content = bytearray(clips.encode(path, clips.numbered(2), codec="mpeg4", options={"g": "1"}).read_bytes())
    struct.pack_into("<I", content, content.index(b"strh") + 40, MOST_FRAMES + 1)
    path.write_bytes(content)
    return path


def test_videos_past_a_limit_are_refused_before_they_are_decoded(tmp_path):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(20)

    expected = {
        black(tmp_path / "large.mp4", (8200, 8200)): "the picture is 8200×8200, and the limit is 67 megapixels",
        huge_mjpeg(tmp_path / "claims.mov", HUGE): "67 megapixels",
        huge_mjpeg(tmp_path / "hides.avi", 64): "damaged",
        clips.encode(
            tmp_path / "stretched.mp4", clips.numbered(2, (1600, 120)), prepare=stretch
        ): "the picture is 32000×120",
        lasting(tmp_path / "long.mkv", MOST_HOURS + 1): f"ends after {MOST_HOURS + 1}.0 hours",
        with_many_frames(tmp_path / "many.avi"): "more than 10,000,000 frames",
    }
    said = refusals("from fewframes.video.video import Video", "Video.open(path)", expected, megabytes=200)
    assert [(cause, line) for cause, line in zip(expected.values(), said, strict=True) if cause not in line] == []


def test_8k_and_a_whole_day_are_taken(tmp_path):
    large, long = Video.open(black(tmp_path / "8k.mp4", (8192, 4320))), Video.open(lasting(tmp_path / "day.mkv", 24))
    assert (large.width, large.height, long.timestamps[-1]) == (8192, 4320, 24 * 3600)


def test_a_huge_image_and_a_huge_text_file_are_refused_unread(tmp_path):
    (tmp_path / "a.jpg").write_bytes(huge_jpeg())
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(20 << 30)
    imports = "from fewframes.video.images import read_image; from fewframes.tables import read_lines"
    call = "read_image(path, 224) if path.suffix == '.jpg' else read_lines(path)"
    image, text = refusals(imports, call, [tmp_path / "a.jpg", tmp_path / "a.txt"])
    assert "too large" in image
    assert "a.txt is larger than 100 MB" in text


@pytest.mark.parametrize(
    ("most", "write", "count"),
    [
        (MOST_BOXES, lambda n: "1,-1,1,1,5,5\n" * n, lambda path: len(read_boxes(path, 1, (9, 9)).frames)),
        (MOST_LABELS, lambda n: f"1,-1,1,1,5,5,1,{n}", lambda path: read_boxes(path, 1, (9, 9)).class_count),
        (MOST_LABELS, lambda n: "\n".join(f"c{i}" for i in range(n)), lambda path: len(read_class_names(path, 1))),
        (
            MOST_LABELS,
            lambda n: f"file,{','.join(f'c{i}' for i in range(n))}\na{',1' * n}\nb{',0' * n}",
            lambda path: len(read_table(path.parent).concepts),
        ),
    ],
    ids=["boxes", "class number", "class names", "concepts"],
)
def test_files_are_taken_up_to_the_limit_and_no_further(tmp_path, most, write, count):
    path = tmp_path / "labels.csv"
    path.write_text(write(most))
    assert count(path) == most
    path.write_text(write(most + 1))
    with pytest.raises(InputError, match=r"labels\.csv, line \d+: .*2,?000"):
        count(path)


def test_large_files_are_refused_at_the_first_line_past_a_limit(tmp_path):
    concepts = ",".join(f"c{index}" for index in range(MOST_LABELS + 1))
    contents = {
        "boxes.txt": ("", "1,-1,1.125,1,5,5\n"),
        "names.txt": ("".join(f"c{index}\n" for index in range(MOST_LABELS + 1)), "more\n"),
        "labels.csv": (f"file,{concepts}\n", "a,1\n"),
        "line.txt": ("", "1,"),
    }
    for name, (start, repeated) in contents.items():
        (tmp_path / name).write_text(start + repeated * (30_000_000 // len(repeated)))
    imports = (
        "from fewframes.mot import read_boxes; from fewframes.simulation.datasets import read_class_names\n"
        "from fewframes.simulation.concept_datasets import read_table"
    )
    call = (
        "read_table(path.parent) if path.suffix == '.csv' else "
        "read_class_names(path, 1) if path.stem == 'names' else read_boxes(path, 1, (9, 9))"
    )
    boxes, names, table, line = refusals(imports, call, [tmp_path / name for name in contents], megabytes=500)
    assert "line 2001: frame 1 has more than 2,000 boxes" in boxes
    assert "line 2001: there are more than 2,000 classes" in names
    assert "line 1: the header must name the column file, and from 1 to 2,000 concepts" in table
    assert "line 1: it has more than 1,000,000 characters" in line
