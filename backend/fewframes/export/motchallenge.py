"""A MOTChallenge sequence folder for each video."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fewframes.export.annotated import AnnotatedVideo
from fewframes.export.lines import lines_of

_ROW = "%d,%d,%.2f,%.2f,%.2f,%.2f,1,%d,1\n"
"""In ground truth, tools ignore a box whose `conf` is below 1, and take an unknown visibility for hidden."""


def write_mot(folder: Path, videos: Iterable[AnnotatedVideo], classes: Sequence[str]) -> None:
    labels = "".join(" ".join(name.splitlines()) + "\n" for name in classes)
    for item in videos:
        sequence = folder / item.name
        (sequence / "gt").mkdir(parents=True)
        (sequence / "gt" / "labels.txt").write_text(labels, encoding="utf-8")
        (sequence / "seqinfo.ini").write_text(_description(item), encoding="utf-8")
        frames, identities, class_ids, xyxy = item.table()
        left, top, right, bottom = item.to_stored_pixels(xyxy).T
        columns = frames + 1, identities, left, top, right - left, bottom - top, class_ids + 1
        with (sequence / "gt" / "gt.txt").open("w") as everything, (sequence / "human.txt").open("w") as human:
            everything.writelines(lines_of(_ROW, *columns))
            for frame in sorted(item.human_frames):
                rows = slice(*np.searchsorted(frames, (frame, frame + 1)))
                human.write("".join(lines_of(_ROW, *(column[rows] for column in columns))) or f"{frame + 1}\n")


def _description(item: AnnotatedVideo) -> str:
    video = item.video
    width, height = item.stored_size
    return (
        f"[Sequence]\nname={item.name}\nimDir=img1\nframeRate={max(1, round(video.rate))}\nseqLength={len(video)}\n"
        f"imWidth={width}\nimHeight={height}\nimExt=.jpg\n"
    )
