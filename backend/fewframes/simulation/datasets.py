"""Videos with ground truth: a folder with video.mp4, gt.txt and labels.txt, or a MOTChallenge sequence."""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from fewframes.boxes import UNKNOWN_CLASS, Boxes, Picture
from fewframes.digest import digest
from fewframes.errors import InputError, VideoError
from fewframes.files import replacing
from fewframes.limits import MOST_LABELS, MOST_RATE, MOST_SIDE
from fewframes.mot import BoxFile, read_boxes
from fewframes.tables import NameRow, Numbers, find_decimal_marks, read_lines, read_names
from fewframes.video.encoding import write_mp4
from fewframes.video.images import read_image
from fewframes.video.library import Indexed, Library
from fewframes.video.video import read_stored_size

_HEADER = re.compile(r"((class|label|category)[ _]?)?names?|class(es)?|labels?|categor(y|ies)", re.IGNORECASE)
_LIKE_A_TITLE = re.compile(r":$|\b(classes|labels|categories|names|list|dataset|export(ed)?)\b", re.IGNORECASE)
_TITLE_FEATURES = (r"\s", r"\s\S+\s", r"\d", r"[^\w\s-]")
"""Two words, three words, a digit, punctuation."""
_MAX_HEADER_LINES = 3


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    indexed: Indexed
    classes: Sequence[str]
    truth: BoxFile

    def boxes_on(self, frame: int) -> Boxes:
        """Ignore boxes are included, without a class."""
        return self.truth.boxes_on(frame, len(self.classes))

    def with_classes(self, classes: Sequence[str]) -> Dataset:
        renumbered = np.array([*map(list(classes).index, self.classes), UNKNOWN_CLASS])
        return replace(self, classes=classes, truth=replace(self.truth, class_ids=renumbered[self.truth.class_ids]))


def load_datasets(folders: Sequence[Path], data_dir: Path, pool: bool) -> list[list[Dataset]]:
    """The datasets of each project. A pool has every class of any of its videos."""
    datasets = [load_dataset(folder, data_dir) for folder in folders]
    if len({dataset.indexed.video.fingerprint for dataset in datasets}) < len(datasets):
        raise InputError("two of the folders have the same video")
    classes = list(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
    return [[dataset.with_classes(classes) for dataset in datasets]] if pool else [[dataset] for dataset in datasets]


def load_dataset(folder: Path, data_dir: Path) -> Dataset:
    is_sequence = (folder / "img1").is_dir()
    videos = [_encode_sequence(folder, data_dir)] if is_sequence else sorted(folder.glob("video.*"))
    if not videos:
        raise InputError(f"{folder} has neither video.mp4 nor an img1 folder of pictures")
    indexed = Library(data_dir).index(videos[0])
    truth_path = folder / "gt" / "gt.txt" if is_sequence else folder / "gt.txt"
    truth = read_boxes(truth_path, len(indexed.video), read_stored_size(indexed.video))
    names_path = truth_path.with_name("labels.txt")
    if is_sequence and not names_path.exists():
        # MOTChallenge scores class 1 alone.
        classes, truth = ["person"], replace(truth, class_ids=np.where(truth.class_ids == 0, 0, UNKNOWN_CLASS))
    else:
        classes = read_class_names(names_path, truth.class_count)
    if truth.class_count > len(classes):
        raise InputError(f"{truth_path} has class {truth.class_count}, but {names_path} names only {len(classes)}")
    return Dataset(folder.resolve().name, indexed, classes, truth)


def read_class_names(path: Path, in_use: int) -> list[str]:
    """A first line that is no class would rename them all. It is surely one if the boxes need every line."""
    # One name past the limit is enough to refuse the file.
    rows = list(islice(read_names(path), _MAX_HEADER_LINES + MOST_LABELS + 1))
    if len(rows) > in_use and not rows[0].is_numbered:
        header = next((i for i, row in enumerate(rows[:_MAX_HEADER_LINES]) if _HEADER.fullmatch(row.name)), None)
        if header is not None and len(rows) > header + in_use:
            rows = rows[header + 1 :]
        elif _LIKE_A_TITLE.search(rows[0].name) or _stands_apart(rows) or _has_title_style(rows):
            advice = "put # before a title, or else add the header `name` above class 1"
            raise InputError(f"{path}, line {rows[0][0]}: {rows[0][1]!r} may be a title or class 1: {advice}")
    names: dict[str, int] = {}
    for number, name, _ in rows:
        if names.setdefault(name, number) != number:
            raise InputError(f"{path}, line {number}: {name!r} is already on line {names[name]}")
        if len(names) > MOST_LABELS:
            raise InputError(f"{path}, line {number}: there are more than {MOST_LABELS:,} classes, which is the limit")
    return list(names)


def _stands_apart(rows: Sequence[NameRow]) -> bool:
    """Return whether blank lines or an underline separate one of the first lines from evenly spaced names."""
    gaps = np.diff([row.line_number for row in rows])
    return len(gaps) > 0 and gaps[:2].max() > (gaps[-1] if len(gaps) > 1 else 1)


def _has_title_style(rows: Sequence[NameRow]) -> bool:
    """Return whether the first line has a feature of titles that all the names below it lack."""
    names = [row.name for row in rows[1:]]
    return any(
        re.search(pattern, rows[0].name) and not any(re.search(pattern, name) for name in names)
        for pattern in _TITLE_FEATURES
    ) or (rows[0].name[0].isupper() and all(name.islower() for name in names))


def _encode_sequence(folder: Path, data_dir: Path) -> Path:
    files = [path for path in (folder / "img1").glob("[!.]*") if path.suffix.lower() in (".jpg", ".jpeg", ".png")]
    if not files:
        raise InputError(f"{folder / 'img1'} has no pictures")
    # 10.jpg follows 9.jpg.
    files.sort(key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))
    rate = _frame_rate(folder / "seqinfo.ini")
    target = data_dir / "sequences" / f"{digest(rate, [(f.resolve(), f.stat().st_mtime_ns) for f in files])}.mp4"
    if not target.exists():
        height, width, _ = next(_pictures(files)).shape
        with replacing(target) as path:
            write_mp4(path, _pictures(files), (width, height), rate, faithful=True)
    return target


def _frame_rate(path: Path) -> float:
    info = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        info.read_file(read_lines(path) if path.exists() else [], path.name)
        text = next((section["frameRate"] for section in info.values() if "frameRate" in section), "30").strip('"')
        rate = Numbers(find_decimal_marks([text]), ",").read("frameRate", text)
        if not 0.001 <= rate <= MOST_RATE:
            raise ValueError(f"frameRate is {text}, not from 0.001 to {MOST_RATE}")
    except (configparser.Error, ValueError) as error:
        raise InputError(f"{path}: {error}") from error
    return rate


def _pictures(files: Sequence[Path]) -> Iterator[Picture]:
    shapes = set()
    for path in files:
        try:
            picture = read_image(path, MOST_SIDE)
        except VideoError as error:
            raise InputError(f"{path}: {error}") from error
        shapes.add(picture.shape)
        if len(shapes) > 1:
            raise InputError(f"{path} is not of the same size as {files[0].name}")
        yield picture
