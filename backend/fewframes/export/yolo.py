"""YOLO's text labels, in the Ultralytics layout."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import yaml

from fewframes.export.annotated import AnnotatedVideo
from fewframes.export.lines import lines_of

IMAGES = "images/train"


def write_yolo(folder: Path, videos: Iterable[AnnotatedVideo], classes: Sequence[str]) -> None:
    # Trainers insist on `val`. Which videos to hold out is the user's choice.
    dataset = {"train": IMAGES, "val": IMAGES, "names": dict(enumerate(classes))}
    (folder / "data.yaml").write_text(yaml.safe_dump(dataset, allow_unicode=True, sort_keys=False), encoding="utf-8")
    labels = folder / "labels" / "train"
    labels.mkdir(parents=True)
    with (
        (folder / "human.txt").open("w", encoding="utf-8") as human,
        (folder / "filled.txt").open("w", encoding="utf-8") as filled,
    ):
        for item in videos:
            frames, _, class_ids, xyxy = item.table()
            centres, sides = (xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]
            rows = lines_of("%d %.6f %.6f %.6f %.6f\n", class_ids, *centres.T, *sides.T)
            for frame, count in enumerate(np.bincount(frames, minlength=len(item.video)).tolist()):
                (labels / f"{item.frame_name(frame)}.txt").write_text("".join(islice(rows, count)))
                (human if frame in item.human_frames else filled).write(f"./{IMAGES}/{item.frame_name(frame)}.jpg\n")
