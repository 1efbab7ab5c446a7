"""Pictures with known concepts: labels.csv, beside images.zip or the image files."""

import hashlib
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from fewframes.boxes import Mask, Picture
from fewframes.concepts.collection import Media
from fewframes.concepts.index import BATCH, PICTURE_SIDE, Indexer
from fewframes.detection.batches import batched
from fewframes.errors import InputError, VideoError
from fewframes.limits import MOST_LABELS
from fewframes.progress import Progress
from fewframes.tables import Numbers, at_line, find_decimal_marks, read_names, read_rows, separator_of, stream_lines
from fewframes.video.images import read_image

logger = logging.getLogger(__name__)

_PLACE = ("file", "video", "order")
_TRUTH = dict.fromkeys(("1", "true", "yes", "y", "x"), True) | dict.fromkeys(("0", "false", "no", "n", ""), False)
_HELD_OUT_SHARE = 0.1
_PREVIEW_LINE_COUNT = 100


@dataclass(frozen=True, eq=False)
class ConceptTable:
    """A row for each picture, in the order of their videos. truth: (pictures, concepts)."""

    files: list[str]
    videos: list[str]
    concepts: list[str]
    truth: Mask
    is_held_out: Mask


def read_table(folder: Path) -> ConceptTable:
    path = folder / "labels.csv"
    first_lines = list(islice(stream_lines(path), _PREVIEW_LINE_COUNT))
    start = _header_index(path, first_lines)
    separator = separator_of(first_lines[start])
    row_stream = read_rows(path, stream_lines(path), start, separator)
    _, names = next(row_stream)
    header = [name.lower() if name.lower() in _PLACE else name for name in names]
    table = list(islice(row_stream, _PREVIEW_LINE_COUNT))
    with at_line(path, start + 1):
        # Validate the header on the first rows, before the rest of a large table is parsed.
        _check_header(header, _find_concepts(header, [cells for _, cells in table]))
        table += row_stream
        concepts = _find_concepts(header, [cells for _, cells in table])
        _check_header(header, concepts, min_concept_count=1)
    for name in sorted({*header} - {"", *_PLACE, *concepts}):
        logger.warning("%s: the column %s has no 0 or 1, so it is taken for remarks", path, name)
    used = {*_PLACE, *concepts}
    needed = max(index for index, name in enumerate(header) if name in used) + 1
    records = [(number, cells, dict(zip(header, cells, strict=False))) for number, cells in table]
    numbers = Numbers(find_decimal_marks(row.get("order", "") for _, _, row in records), separator)
    rows: dict[str, tuple[str, float, list[bool]]] = {}
    for number, cells, row in records:
        with at_line(path, number):
            if any(cells[len(header) :]) or len(cells) < needed:
                raise ValueError(f"it has {len(cells)} cells, and the header {len(header)}")
            if not (file := _portable(row["file"])) or file in rows:
                raise ValueError(f"{file} is listed twice" if file else "its file is missing")
            order = numbers.read("order", row["order"]) if "order" in row else number
            rows[file] = row.get("video", ""), order, [_truth(row, name) for name in concepts]
    if len(rows) < 2:
        raise InputError(f"{path} lists fewer than two pictures")
    files = sorted(rows, key=lambda file: rows[file][:2])
    truth = np.array([rows[file][2] for file in files])
    return ConceptTable(files, [rows[file][0] for file in files], concepts, truth, _held_out(folder, files))


def index_pictures(folder: Path, table: ConceptTable, indexer: Indexer, progress: Progress) -> list[Media]:
    media: list[Media] = []
    with ExitStack() as stack:
        root: Path | zipfile.Path = folder
        if zipfile.is_zipfile(folder / "images.zip"):
            root = zipfile.Path(stack.enter_context(zipfile.ZipFile(folder / "images.zip")))
        for batch in batched(zip(table.files, table.videos, strict=True), BATCH):
            contents = {file: _read(root / file) for file, _ in batch}
            # Two rows may show the same picture, and are still two rows.
            names = {
                file: hashlib.sha256(file.encode() + content).hexdigest()[:32] for file, content in contents.items()
            }
            found = {file: index for file, name in names.items() if (index := indexer.load(name))}
            if new := [file for file in names if file not in found]:
                pictures = [_picture(file, contents[file]) for file in new]
                found |= zip(new, indexer.index_images([names[file] for file in new], pictures), strict=True)
            media += [Media(names[file], file, 0, found[file], sequence=video) for file, video in batch]
            progress("Embedding pictures", len(media), len(table.files))
    return media


def _header_index(path: Path, lines: Sequence[str]) -> int:
    """A title may have the word "file" too, so it is the line that is most like a header."""
    likeness = {}
    for index, line in enumerate(lines):
        separator = separator_of(line)
        names = {name.strip().strip('"') for name in line.lower().split(separator)}
        if "file" in names:
            likeness[index] = len(names.intersection(_PLACE)), separator != " "
    if not likeness:
        raise InputError(f"{path} needs a header with the columns file, video, order and one for each concept")
    return max(likeness, key=likeness.__getitem__)


def _find_concepts(header: Sequence[str], table: Sequence[Sequence[str]]) -> list[str]:
    """Return the columns that are empty or have a truth value. The others are remarks."""
    concepts = []
    for index, name in enumerate(header):
        if name and name not in _PLACE:
            values = {_plain(cell) for cells in table for cell in cells[index : index + 1]} - {""}
            if not values or not values.isdisjoint(_TRUTH):
                concepts.append(name)
    return concepts


def _check_header(header: Sequence[str], concepts: Sequence[str], min_concept_count: int = 0) -> None:
    seen = set()
    for name in filter(None, header):
        if name.casefold() in seen:
            raise ValueError(f"the header names {name} twice")
        seen.add(name.casefold())
    if "file" not in header or not min_concept_count <= len(concepts) <= MOST_LABELS:
        raise ValueError(f"the header must name the column file, and from 1 to {MOST_LABELS:,} concepts")


def _portable(file: str) -> str:
    return file.replace("\\", "/")


def _read(path: Path | zipfile.Path) -> bytes:
    try:
        return path.read_bytes()
    except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:  # A password gives a RuntimeError.
        raise InputError(f"labels.csv lists {path.name}, but {path} cannot be read") from error


def _picture(file: str, content: bytes) -> Picture:
    try:
        return read_image(io.BytesIO(content), PICTURE_SIDE)
    except VideoError as error:
        raise InputError(f"{file}: {error}") from error


@lru_cache
def _plain(cell: str) -> str:
    return re.sub(r"^([01])([.,]0+)?(e[-+]?0+)?$", r"\1", cell.lower())


def _truth(row: dict[str, str], concept: str) -> bool:
    value = _TRUTH.get(_plain(row[concept]))
    if value is None:
        raise ValueError(f"{concept} is {row[concept]!r}, not 0 or 1")
    return value


def _held_out(folder: Path, files: Sequence[str]) -> Mask:
    path = folder / "test_files.txt"
    if not path.exists():
        return np.random.default_rng(0).permutation(len(files)) < _HELD_OUT_SHARE * len(files)
    known, listed = set(files), set()
    for number, name, _ in read_names(path):
        if _portable(name) in known:
            listed.add(_portable(name))
        elif listed or name.lower() != "file":
            raise InputError(f"{path}, line {number}: {name} is not in labels.csv")
    if not 0 < len(listed) < len(files):
        raise InputError(f"{path} must list some of the pictures, but not all")
    return np.isin(files, list(listed))
