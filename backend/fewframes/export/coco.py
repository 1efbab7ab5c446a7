"""COCO's detection JSON, written a box at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from fewframes.export.annotated import AnnotatedVideo, get_export_attributes
from fewframes.export.lines import lines_of
from fewframes.tracks.track import Track

IMAGES = "images/default"
_ANNOTATION = (
    '{"id": %d, "image_id": %d, "category_id": %d, "bbox": [%.2f, %.2f, %.2f, %.2f], "area": %.2f, "iscrowd": 0, '
    '"segmentation": [], "attributes": {"track_id": %d, "human": %s%s}}'
)


def write_coco(folder: Path, videos: Iterable[AnnotatedVideo], classes: Sequence[str]) -> None:
    (folder / "annotations").mkdir()
    categories = ({"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1))
    seen: list[AnnotatedVideo] = []
    with (folder / "annotations" / "instances_default.json").open("w", encoding="ascii") as file:
        file.write('{"info": {"description": "Exported by fewframes"}, "licenses": []')
        _write_list(file, "categories", map(json.dumps, categories))
        _write_list(file, "annotations", _annotations(videos, seen))
        _write_list(file, "images", map(json.dumps, _images(seen)))
        _write_list(file, "videos", (json.dumps({"id": item.number, "name": item.name}) for item in seen))
        file.write("}\n")


def _annotations(videos: Iterable[AnnotatedVideo], seen: list[AnnotatedVideo]) -> Iterator[str]:
    """Adds each video to `seen`, without its tracks. Ids run on from one video to the next."""
    earlier_boxes = earlier_images = earlier_tracks = 0
    for item in videos:
        frames, identities, class_ids, xyxy = item.table()
        left, top, right, bottom = item.in_pixels(xyxy).round(2).T
        ids, width, height = earlier_boxes + 1 + np.arange(len(frames)), right - left, bottom - top
        members = np.array([_format_attributes(track) for track in item.tracks], object)[identities - 1]
        attributes = earlier_tracks + identities, np.where(item.is_human[frames], "true", "false"), members
        box = left, top, width, height, width * height
        yield from lines_of(_ANNOTATION, ids, earlier_images + 1 + frames, class_ids + 1, *box, *attributes)
        earlier_boxes += len(frames)
        earlier_images += len(item.video)
        earlier_tracks += len(item.tracks)
        seen.append(replace(item, tracks=[]))


def _format_attributes(track: Track) -> str:
    return "".join(f", {json.dumps(name)}: {json.dumps(text)}" for name, text in get_export_attributes(track).items())


def _images(videos: Sequence[AnnotatedVideo]) -> Iterator[object]:
    frames = ((item, frame) for item in videos for frame in range(len(item.video)))
    for image_id, (item, frame) in enumerate(frames, 1):
        yield {
            "id": image_id,
            "file_name": f"{item.frame_name(frame)}.jpg",
            "width": item.video.width,
            "height": item.video.height,
            "video_id": item.number,
            "frame_id": frame + 1,
            "human": frame in item.human_frames,
        }


def _write_list(file: TextIO, key: str, members: Iterable[str]) -> None:
    file.write(f',\n"{key}": [')
    file.writelines(f"{',' if index else ''}\n{member}" for index, member in enumerate(members))
    file.write("\n]")
