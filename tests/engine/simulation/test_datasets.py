import pytest

from fewframes.errors import InputError
from fewframes.simulation.datasets import load_dataset, read_class_names
from fewframes.video.encoding import encode_jpeg
from tests.support import clips


@pytest.fixture
def read(tmp_path):
    def read(text, in_use=2):
        (tmp_path / "labels.txt").write_bytes(text.encode())
        return read_class_names(tmp_path / "labels.txt", in_use)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "person\ntraffic light\n2 wheeler",
        "\ufeffperson \r\n\r\n traffic light\r\n\r\n2 wheeler\r\n",
        'sep=;\n"person";;\n"traffic light";;\n;;\n2 wheeler;;\n',
        "# Day 2\nperson\ntraffic light\n2 wheeler",
        "Day 2\n\nClass Name\nperson\ntraffic light\n2 wheeler",
        "1,person\n2,traffic light\n3,2 wheeler",
        "1. person\n2. traffic light\n3. 2 wheeler",
        "Junction\n1. person\n2. traffic light\n3. 2 wheeler",
        "Junction survey\nDay 2\nname\nperson\ntraffic light\n2 wheeler",
    ],
)
def test_class_names_as_people_save_them(read, text):
    assert read(text) == ["person", "traffic light", "2 wheeler"]


def test_a_first_line_is_a_class_if_the_boxes_need_it(read):
    assert read('label\n\nbox\n"tin, small"', in_use=3) == ["label", "box", "tin, small"]


@pytest.mark.parametrize("names", [["Person", "Car", "Bus"], ["人", "車", "犬"], ["traffic light", "stop sign", "car"]])
def test_unused_names_in_one_style_are_classes(read, names):
    assert read("\n".join(names), in_use=1) == names


def test_a_header_marks_a_first_name_that_looks_like_a_title(read):
    assert read("name\nTraffic light\ncar\nbus") == ["Traffic light", "car", "bus"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Day 2\n\nperson\ncar", "line 1: 'Day 2' may be a title"),
        ("Day 2:\nperson\ncar", "line 1: 'Day 2:' may be a title"),
        ("Street Classes\nperson\ncar", "line 1: 'Street Classes' may be a title"),
        ("Junction\nperson\ncar", "line 1: 'Junction' may be a title"),
        ("Junction Survey\nPerson\nCar", "line 1: 'Junction Survey' may be a title"),
        ("Junction\n========\nPerson\nCar", "line 1: 'Junction' may be a title"),
        ("survey2027\nperson\ncar", "line 1: 'survey2027' may be a title"),
        ("交差点 調査\n人\n車", "line 1: '交差点 調査' may be a title"),
        ("person\ncar\nperson", "line 3: 'person' is already on line 1"),
        ("person,car", "line 1: expected one name a line"),
        ("0,person\n1,car", "line 1: expected one name a line"),
    ],
)
def test_a_doubtful_list_is_refused(read, text, message):
    with pytest.raises(InputError, match=rf"labels\.txt, {message}"):
        read(text)


@pytest.fixture
def sequence(tmp_path):
    for name in ("img1", "gt"):
        (tmp_path / name).mkdir()
    for number, picture in enumerate(clips.numbered(11)):
        (tmp_path / "img1" / f"{number + 1}.jpg").write_bytes(encode_jpeg(picture))
    (tmp_path / "gt" / "gt.txt").write_text("1,1,5,5,20,20\n")
    return tmp_path


def test_a_sequence_is_in_the_order_of_its_numbers(sequence):
    (sequence / "img1" / "._1.jpg").write_text("left by macOS")
    (sequence / "seqinfo.ini").write_bytes(b"\xef\xbb\xbf[sequence]\r\nname=100%\r\nFRAMERATE = 12,5\r\n")
    video = load_dataset(sequence, sequence / "data").indexed.video
    assert [clips.read_stamp(picture) for picture in video.pictures(range(11))] == list(range(11))
    assert video.rate == pytest.approx(12.5)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("seqinfo.ini", b"[Sequence]\nframeRate=0", r"seqinfo\.ini: frameRate is 0"),
        ("seqinfo.ini", b"[Sequence]\nframeRate=nan", r"seqinfo\.ini: frameRate is 'nan'"),
        ("img1/5.jpg", b"", r"5\.jpg: the file is damaged"),
        ("img1/5.jpg", encode_jpeg(clips.backdrop(0)), r"5\.jpg is not of the same size"),
    ],
    ids=["no rate", "nan", "empty picture", "larger picture"],
)
def test_a_broken_sequence_is_refused(sequence, name, content, message):
    (sequence / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_dataset(sequence, sequence / "data")
