"""Writing videos in a format, with their pictures where it has them, and a record of what the export holds."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fewframes.ahead import ahead
from fewframes.errors import InputError, VideoError
from fewframes.export import coco, cvat, motchallenge, yolo
from fewframes.export.annotated import AnnotatedVideo
from fewframes.export.folder import CONTENTS
from fewframes.progress import Progress, no_progress
from fewframes.video.encoding import encode_jpeg


class _Format(NamedTuple):
    write: Callable[[Path, Iterable[AnnotatedVideo], Sequence[str]], None]
    images: str | None = None


_FORMATS = {
    "coco": _Format(coco.write_coco, coco.IMAGES),
    "yolo": _Format(yolo.write_yolo, yolo.IMAGES),
    "mot": _Format(motchallenge.write_mot),
    "cvat": _Format(cvat.write_cvat),
}


def write_dataset(
    folder: Path,
    format_name: str,
    videos: Iterable[AnnotatedVideo],
    classes: Sequence[str],
    problems: dict[str, str],
    progress: Progress = no_progress,
) -> int:
    """Returns the number of videos written. `problems` has causes by subject, and gains the videos that are damaged."""
    format_, entries = _FORMATS[format_name], []

    def whole_videos() -> Iterator[AnnotatedVideo]:
        for item in videos:
            try:
                if format_.images:
                    _write_images(folder / format_.images, item, progress)
                size = (item.video.width, item.video.height) if format_.images else item.stored_size
            except VideoError as error:
                problems[f"video {item.name}"] = str(error)
            else:
                entries.append(_entry(item, size))
                yield item

    format_.write(folder, whole_videos(), classes)
    if not entries:
        raise InputError("there is no video to export")
    contents = {"format": format_name, "classes": classes, "videos": entries, "problems": problems}
    (folder / CONTENTS).write_text(json.dumps(contents, indent=2), encoding="ascii")
    return len(entries)


def _write_images(folder: Path, item: AnnotatedVideo, progress: Progress) -> None:
    """All of a video's, or none."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = range(len(item.video))
    try:
        for frame, picture in enumerate(ahead(item.video.pictures(frames), 4)):
            (folder / f"{item.frame_name(frame)}.jpg").write_bytes(encode_jpeg(picture))
            progress("Writing a video's images", frame + 1, len(frames))
    except VideoError:
        for frame in frames:
            (folder / f"{item.frame_name(frame)}.jpg").unlink(missing_ok=True)
        raise


def _entry(item: AnnotatedVideo, size: tuple[int, int]) -> dict[str, object]:
    return {
        "name": item.name,
        "file": item.title,
        **item.origin,
        "width": size[0],
        "height": size[1],
        "frames": len(item.video),
        "rate": round(item.video.rate, 3),
        "human_frames": sorted(frame + 1 for frame in item.human_frames),
    }
