import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.errors import InputError
from fewframes.loop.offline import project_from_files
from fewframes.mot import format_detections, read_boxes
from fewframes.settings import LoopSettings
from fewframes.simulation.datasets import load_dataset
from tests.support import kinds

CLEAN = "1,7,10.5,20,30,40,1,2,1\n3,-1,0,0,100,50,1,1,1\n5\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, encoding="utf-8"):
        path = tmp_path_factory.getbasetemp() / "seen.txt"
        path.write_bytes(text.encode(encoding))
        return read_boxes(path, 5, (200, 100))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("\n", "\n\n"),
        "Boxes of day 2\n\nFrame,ID,X,Y,W,H,Conf,Class,Visibility\n" + CLEAN.replace("5\n", "5,,,,,,,,\n,,,,\n"),
        "class,frame,id,width,height,left,top\n2,1,7,30,40,10.5,20\n1,3,-1,100,50,0,0\n,5\n",
        "frame,id,x1,y1,x2,y2,conf,class\n1,7,10.5,20,40.5,60,1,2\n3,-1,0,0,100,50,1,1\n5\n",
        "1;7;10,500;20;30;40;1;2\n3;-1;0;0;100;50,0\n5\n",
        '"1.0","7","10.5","20","30","40","1","2"\n3,-1,0,0,100,50\n5.0\n',
        "1,7,10.5,20,30,40,1,2,1,\n3,-1,0,0,100,50,1,-4.5,3.2,0,\n5\n",
        "1,7,10.5,20,30,40,1,2,-1,-1\n3,-1,0,0,100,50,67,-1,-1,-1\n5\n",
        "1,7,10.5,20,30,40,1,2,1,checked\n3,−1,0,0,100,50\n5\n",
        CLEAN.replace(",", " ").replace(".", ","),
        "1,0;7;10,500;20;30;40;1;2\n3,0;-1;0;0;100;50\n5,0\n",
        "# frame,id,w (px),h (px),x,y,cls\n1,7,30,40,10.5,20,2\n3,-1,100,50,0,0,1\n5\n",
        "sep=,\r\r\n# frame, x and y start at 1\r\r\n" + CLEAN.replace("\n", "\r\r\n\ufeff"),
    ],
)
def test_files_as_people_save_them(read, text):
    boxes = read(text)
    assert (boxes.listed, boxes.identities.tolist(), boxes.class_ids.tolist()) == ([0, 2, 4], [7, -1], [1, 0])
    assert np.allclose(boxes.xyxy, [[0.0525, 0.2, 0.2025, 0.6], [0, 0, 0.5, 0.5]])
    assert len(boxes.boxes_on(4, 2)) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,1,1,5,5", "line 1: frame is 0, not a whole number from 1 to 5"),
        ("1\n6", "line 2: frame is 6"),
        ("1.5", "frame is 1.5"),
        ("1,1,2,3", "w is missing"),
        ("1,1,a,1,5,5", "x is 'a'"),
        ("1,1,1,1,-5,5", "above 0"),
        ("1,1,1,1,5,5,1,0", "class is 0"),
        ("1,1,0.1,0.1,0.2,0.2", "fractions"),
        ("1,1,900,1,5,5", "outside the 200×100"),
        ("frame,id,x1,y1,x2\n1,1,1,1,5", "no column h, w"),
        ("1,1,5,5,20,20\n2,1,150,60,190,90", "line 2: .*may be the corner x2,y2"),
        ("1,1,20,30,18,40,1,1,0,0\n1,2,90,9,60,35,1,4,0,1\n1,0,0,9,80,40,0,0,0,0", "line 2: .*VisDrone"),
        ("1,1,20,30,18,40,1,0,0.5,7\n1,2,90,9,60,35,1,1,0.5,7", "line 2: column 8 of 10 is 1"),
        ("0 0 Car 0 0 -1.5 10.5 9.2 16.7 12.9 1.5 1.6 3.9 1.2 1.7 20.4 -1.5", "x is 'Car', not a number. Without"),
        ("1,person,1,20,30,18,40", "id is 'person', not a number. Without a header"),
        ("1 1 10 5 20 5 30 5 40 5 1 2", "12 columns, and not 10 at most. Without a header"),
        ("1;1;10;20;30;40\n1.001;1;10;20;30;40", "line 2: .*thousands separators"),
        ("image,id,w,h,x,y\n1,1,1,1,5,5", "line 1: the header has no column frame"),
        ("1,a,b,c,d,e\n2,1,1,1,5,5", "line 1: x is 'b'"),
        ("1,1,10,5,20,30,40,1,2,1", "line 1: conf is 40, .*decimal commas"),
        ("1,1,10,5,20,5,30,5,40,5,1,2,1", "line 1: it has 13 columns"),
        ("frame,x,y,w,h\n1,10,5,20,30,40", "line 2: it has 6 columns"),
        ("1.000;1;10;20;30;40", "frame is 1.000, which may be 1 or 1000"),
        ("1\t1\t1.200\t20\t30\t40", "x is 1.200, which may be 1.2 or 1200"),
        ('1,1,10,20,"1,100",40', "w is 1,100, which may be 1.1 or 1100"),
        ("1;1;1.200,5;20;30;40", "thousands separators"),
        ("1,1e300,1,1,5,5", "id is 1e300"),
        ("1,1,1,1,1e308,5", "out of all proportion"),
        ("1,1,1_0,1,5,5", "x is '1_0'"),
        ("1\x0c\n\u2028\n9", "line 3: frame is 9"),
        pytest.param("1," + "9" * 200_000, "line 1: field larger", id="long cell"),
        ("some notes\nand more", "expected rows"),
    ],
)
def test_errors_name_the_line_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("encoding", "more", "line"), [("utf-16", "", 1), ("utf-16-le", "", 1), ("cp1252", "# café", 4)]
)
def test_another_encoding_is_named(read, encoding, more, line):
    with pytest.raises(InputError, match=f"seen.txt, line {line}: this is not UTF-8"):
        read(CLEAN + more, encoding)


@given(
    st.lists(st.tuples(st.integers(1, 5), *[st.integers(101, 5000)] * 4, st.integers(1, 3)), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (", ", "."), (";", "."), (";", ","), ("\t", ","), (" ", "."), ("  ", ",")]),
    st.sampled_from([6, 9, 10]),
    st.sampled_from(["", "\ufeff", "Day 2, camera B\n\n"]),
    st.sampled_from([None, str.lower, str.upper]),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    st.sampled_from(["{}", "{}.0"]),
)
def test_boxes_come_back_however_they_are_saved(read, rows, marks, width, start, case, end, frame_format):
    separator, point = marks
    header = "frame id x y w h conf " + ("x y z" if width == 10 else "class visibility")
    lines = [separator.join(case(header).split()[:width])] if case else []
    for frame, *box, class_number in rows:
        rest = ["2.5", "3.5", "0"] if width == 10 else [str(class_number), "1"]
        cells = [frame_format.format(frame), "-1", *(f"{value / 100:g}" for value in box), "1", *rest]
        lines.append(separator.join(cell.replace(".", point) for cell in cells[:width]))
    boxes, table = read(start + end.join(lines)), np.array(rows)
    assert boxes.frames.tolist() == (table[:, 0] - 1).tolist()
    assert boxes.class_ids.tolist() == ((table[:, 5] - 1) * (width == 9)).tolist()
    corners = np.hstack([table[:, 1:3], table[:, 1:3] + table[:, 3:5]]) / 100
    assert np.allclose(boxes.xyxy * [200, 100, 200, 100], corners)


@given(st.text('0123456789,;. \t\n-e"nafrmxy', max_size=60))
def test_any_text_gives_valid_boxes_or_a_clear_error(read, text):
    try:
        boxes = read(text)
    except InputError as error:
        assert "seen.txt, line" in str(error)
    else:
        assert np.isfinite(boxes.xyxy).all()
        assert set(boxes.frames) <= set(boxes.listed) <= set(range(5))


def test_visdrone_rows_are_read_with_the_header_that_the_refusal_gives(read):
    header = "frame,id,x,y,w,h,conf,class,truncation,occlusion\n"
    rows = "1,1,20,30,18,40,1,1,0,0\n1,2,90,9,60,35,1,4,0,1\n1,3,9,9,9,9,1,9,1,0\n1,0,0,9,80,40,0,0,0,0"
    assert read(header + rows).class_ids.tolist() == [0, 3, 8, -1]


@pytest.mark.parametrize(
    "text",
    [
        "frame,id,x,y,w,h\n1,1,150,60,190,90",
        "1,1,150,60,190,90\n2,1,150,60,20,20",
        "1,1,150,60,190,90,1,1\n2,1,-9,60,20,20",
    ],
)
def test_a_box_may_cross_the_edge_if_the_layout_is_unambiguous(read, text):
    assert read(text).xyxy[0].tolist() == [0.75, 0.6, 1.7, 1.5]


@pytest.mark.parametrize(
    ("kind", "stored_size"),
    [("wide-pixels.mp4", (80, 120)), ("turned-wide-pixels.mp4", (160, 60)), ("turned.mp4", (160, 120))],
)
def test_box_files_are_in_stored_pixels(tmp_path, engine, kind, stored_size):
    width, height = stored_size
    path = kinds.clip_of(kind, tmp_path).rename(tmp_path / "video.mp4")
    row = f"1,-1,{width / 2:.2f},{height / 2:.2f},{width / 4:.2f},{height / 4:.2f},1,1,-1\n"
    (tmp_path / "gt.txt").write_text(row)
    (tmp_path / "labels.txt").write_text("patch")
    [footage] = project_from_files(path, tmp_path / "gt.txt", [], LoopSettings(), engine).footage
    assert footage.labels[0].xyxy.tolist() == [[0.5, 0.5, 0.75, 0.75]]
    assert load_dataset(tmp_path, tmp_path).truth.xyxy.tolist() == [[0.5, 0.5, 0.75, 0.75]]
    assert list(format_detections([footage.labels[0]], footage.video)) == [row]
