"""Each format, read back by a library that we did not write."""

import json
import tracemalloc
from dataclasses import replace
from fractions import Fraction
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import supervision
from faster_coco_eval import COCO

from fewframes.errors import InputError
from fewframes.export.annotated import AnnotatedVideo
from fewframes.export.dataset import write_dataset
from fewframes.export.folder import export_folder
from fewframes.mot import read_boxes
from fewframes.tracks.track import Track
from fewframes.video.video import Video
from tests.support import clips
from tests.support.readers import read_with_datumaro

CLASSES = ['fork "lift": <a> & b', "歩行者", "no"]
# Frame, class and pixels, in a 160×120 picture. Frames 1 and 5 are human; 3 and 5 have no objects.
BOXES = [
    (0, 0, [16, 12, 80, 60]),
    (1, 0, [32, 12, 96, 60]),
    (1, 1, [80, 60, 160, 120]),
    (2, 0, [48, 12, 112, 60]),
    (4, 0, [64, 12, 128, 60]),
]


def track(class_id):
    frames, xyxy = zip(*[(frame, xyxy) for frame, other, xyxy in BOXES if other == class_id], strict=True)
    return Track(class_id, np.array(frames), np.array(xyxy) / [160, 120, 160, 120], np.ones(len(frames)))


def export(out, format_name, videos):
    with export_folder(out) as folder:
        write_dataset(folder, format_name, videos, CLASSES, {})
    return out


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    video = Video.open(clips.encode(tmp_path_factory.mktemp("clip") / "clip.mp4", clips.numbered(6)))
    return AnnotatedVideo(7, "駅 <a>.mp4", video, [track(0), track(1)], frozenset({1, 5}), {"tasks": [7]})


@pytest.fixture(scope="module")
def exports(tmp_path_factory, annotated):
    """Two videos with the same file name."""
    folder, videos = tmp_path_factory.mktemp("exports"), [annotated, replace(annotated, number=8)]
    return {name: export(folder / name, name, videos) for name in ("coco", "yolo", "mot", "cvat")}


@pytest.fixture(scope="module")
def in_datumaro(exports):
    return read_with_datumaro(
        coco=exports["coco"], mot_seq=exports["mot"] / "7-駅_a", cvat=exports["cvat"] / "7-駅_a.xml"
    )


def test_coco(exports, in_datumaro):
    coco = COCO(exports["coco"] / "annotations" / "instances_default.json")
    assert [category["name"] for category in coco.cats.values()] == CLASSES
    assert len({image["file_name"] for image in coco.imgs.values()}) == 12
    for image in coco.imgs.values():
        frame = clips.read_stamp(cv2.imread(exports["coco"] / "images" / "default" / image["file_name"]))
        assert (image["frame_id"], image["human"]) == (frame + 1, frame in (1, 5))
        assert [(a["category_id"], a["bbox"], a["attributes"]["human"]) for a in coco.imgToAnns[image["id"]]] == [
            (class_id + 1, [x, y, right - x, bottom - y], frame == 1)
            for on, class_id, (x, y, right, bottom) in BOXES
            if on == frame
        ]
    assert sorted(box["track_id"] for box in in_datumaro["coco"]) == [1, 1, 1, 1, 2, 3, 3, 3, 3, 4]


def test_yolo(exports):
    folder = exports["yolo"]
    dataset = supervision.DetectionDataset.from_yolo(
        *(str(folder / path) for path in ("images/train", "labels/train", "data.yaml"))
    )
    assert (dataset.classes, len(dataset)) == (CLASSES, 12)
    for _, picture, found in dataset:
        expected = [box for box in BOXES if box[0] == clips.read_stamp(picture)]
        assert found.xyxy == pytest.approx(np.reshape([box[2] for box in expected], (-1, 4)), abs=0.01)
        assert list(found.class_id) == [box[1] for box in expected]
    for name, frames in (("human.txt", [1, 5]), ("filled.txt", [0, 2, 3, 4])):
        paths = (folder / name).read_text(encoding="utf-8").splitlines()
        assert [clips.read_stamp(cv2.imread(folder / path)) for path in paths] == frames * 2


def test_mot(exports, in_datumaro):
    sequence = exports["mot"] / "8-駅_a"
    assert [(box["track_id"], box["ignored"]) for box in in_datumaro["mot_seq"]] == [(b[1] + 1, False) for b in BOXES]
    assert [(int(box["item"]), box["label"], box["xyxy"], box["occluded"]) for box in in_datumaro["mot_seq"]] == [
        (frame + 1, CLASSES[class_id], xyxy, False) for frame, class_id, xyxy in BOXES
    ]
    human = read_boxes(sequence / "human.txt", 6, (160, 120))
    assert (human.listed, list(human.frames)) == ([1, 5], [1, 1])


def test_cvat(in_datumaro):
    boxes = sorted(in_datumaro["cvat"], key=lambda box: (box["item"], box["track_id"]))
    assert [(box["item"], box["label"], box["xyxy"], box["human"]) for box in boxes if not box["outside"]] == [
        (f"frame_{frame:06d}", CLASSES[class_id], xyxy, frame == 1) for frame, class_id, xyxy in BOXES
    ]
    assert [(int(box["item"][-6:]), box["track_id"]) for box in boxes if box["outside"]] == [(2, 1), (3, 0), (5, 0)]


def test_track_attributes_are_kept_in_coco_and_cvat(annotated, tmp_path):
    tracks = [replace(track(0), attributes={"pose": '<100%s "up">', "human": "no"}), track(1)]
    videos = [replace(annotated, tracks=tracks)]
    boxes = read_with_datumaro(
        coco=export(tmp_path / "coco", "coco", videos), cvat=export(tmp_path / "cvat", "cvat", videos) / "7-駅_a.xml"
    )
    for format_name in ("coco", "cvat"):
        assert {(box["label"], box.get("pose"), box.get("region_human")) for box in boxes[format_name]} == {
            (CLASSES[0], '<100%s "up">', "no"),
            (CLASSES[1], None, None),
        }


def test_formats_without_images_use_the_stored_pixels_of_an_anamorphic_video(annotated, tmp_path):
    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = clips.encode(tmp_path / "anamorphic.mp4", clips.numbered(6), prepare=set_aspect_ratio)
    videos = [replace(annotated, video=Video.open(path))]
    assert cv2.VideoCapture(path).read()[1].shape[:2] == (120, 160)
    sequence = export(tmp_path / "mot", "mot", videos) / "7-駅_a"
    assert (sequence / "gt" / "gt.txt").read_text().startswith("1,1,16.00,12.00,64.00,48.00,")
    assert "imWidth=160" in (sequence / "seqinfo.ini").read_text()
    root = ElementTree.parse(export(tmp_path / "cvat", "cvat", videos) / "7-駅_a.xml")
    assert (root.findtext(".//original_size/width"), root.find(".//box").get("xbr")) == ("160", "80.00")
    coco = COCO(export(tmp_path / "coco", "coco", videos) / "annotations" / "instances_default.json")
    assert (coco.imgs[1]["width"], coco.anns[1]["bbox"]) == (320, [32, 12, 128, 48])


def test_a_video_that_breaks_off_is_left_out_whole(annotated, tmp_path):
    longer = replace(annotated.video, pts=np.arange(9) * annotated.video.pts[1])
    out = export(tmp_path / "out", "coco", [replace(annotated, number=1, video=longer), annotated])
    contents = json.loads((out / "contents.json").read_text())
    assert "frame 7 of 9 cannot be decoded" in contents["problems"]["video 1-駅_a"]
    assert [(video["name"], video["human_frames"]) for video in contents["videos"]] == [("7-駅_a", [2, 6])]
    images = COCO(out / "annotations" / "instances_default.json").imgs.values()
    assert {path.name for path in (out / "images" / "default").iterdir()} == {image["file_name"] for image in images}


def test_existing_files_are_kept_and_a_failure_leaves_nothing(annotated, tmp_path):
    def interrupted():
        yield annotated
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(tmp_path, "yolo", interrupted())
    with pytest.raises(InputError, match="no video"):
        export(tmp_path / "new", "coco", [])
    assert not list(tmp_path.iterdir())
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="already exists"):
            export(out, "mot", [annotated])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_pictures_are_not_held_in_memory(annotated, tmp_path):
    pictures = clips.numbered(200)
    item = replace(annotated, video=Video.open(clips.encode(tmp_path / "long.mp4", pictures)))
    tracemalloc.start()
    export(tmp_path / "out", "coco", [item])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * pictures[0].nbytes
