"""Box files in MOTChallenge text: `frame,id,x,y,w,h,conf,class,visibility`, with frames from 1 and pixels."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewframes.boxes import UNKNOWN_CLASS, Boxes, Floats, Integers
from fewframes.errors import InputError
from fewframes.limits import MOST_BOXES, MOST_LABELS
from fewframes.tables import (
    Numbers,
    at_line,
    find_ambiguous_mark,
    find_decimal_marks,
    is_comment,
    is_number,
    parse_number,
    separator_of,
    split_cells,
    stream_lines,
)
from fewframes.tracks.track import Track
from fewframes.video.video import Video, read_stored_size

_COLUMNS = ("frame", "id", "x", "y", "w", "h", "conf", "class", "visibility")
_OTHER_NAMES = {
    "frame": "frameid frameno framenumber frameindex",
    "id": "trackid objectid targetid track",
    "x": "left bbleft bboxleft xmin x1",
    "y": "top bbtop bboxtop ymin y1",
    "w": "width bbwidth bboxwidth",
    "h": "height bbheight bboxheight",
    "x2": "right xmax",
    "y2": "bottom ymax",
    "conf": "confidence score",
    "class": "classid classname cls category categoryid objectcategory label labelid",
    "visibility": "vis",
}
_COLUMN_OF = {spelling: name for name, others in _OTHER_NAMES.items() for spelling in (name, *others.split())}
_NEEDED = {"frame", "x", "y", "w", "h"}
_DECIMAL_COMMAS = ": with decimal commas, separate the columns by semicolons"
_COLUMN_ORDER_ADVICE = (
    f"Without a header, the columns are {','.join(_COLUMNS)}. For another layout, such as KITTI's or DarkLabel's, "
    "add a header row that names the columns, and count frames and classes from 1"
)
_OVERSHOOT_TOLERANCE = 0.05
"""Fraction of the image's side by which a box may cross the edge without suggesting a wrong column layout."""
_LARGEST = 10**15
"""Floats hold whole numbers exactly up to here."""


@dataclass(frozen=True, eq=False)
class BoxFile:
    """A row for each box. frames count from 0; class_ids too, and are unknown for ignore boxes (`conf` 0).

    listed: every frame that the file names, with a box or without.
    """

    frames: Integers
    identities: Integers
    xyxy: Floats
    class_ids: Integers
    listed: Sequence[int]

    @property
    def class_count(self) -> int:
        return int(self.class_ids.max(initial=0)) + 1

    def boxes_on(self, frame: int, class_count: int) -> Boxes:
        rows = self.frames == frame
        return Boxes.certain(self.xyxy[rows], self.class_ids[rows], class_count)


def read_boxes(path: Path, frame_count: int, size: tuple[int, int]) -> BoxFile:
    """Read a box file in one pass. `size` is the (width, height) in stored pixels.

    Raises:
        InputError: at the first invalid line, or at the end if the file as a whole is ambiguous.
    """
    rows, listed, counts = [], set(), Counter[int]()
    layout = _LayoutValidator(size)
    number_format = _NumberFormatValidator()
    for row in _rows(path):
        with at_line(path, row.line_number):
            frame = row.whole("frame", 1, frame_count) - 1
            listed.add(frame)
            number_format.add_row(row)
            if len(row.cells) > 1:
                rows.append((frame, *_box(row, size)))
                layout.add_row(row, rows[-1][3:])
                counts[frame] += 1
                if counts[frame] > MOST_BOXES:
                    raise ValueError(f"frame {frame + 1} has more than {MOST_BOXES:,} boxes, which is the limit")
    number_format.validate(path)
    layout.validate(path)
    table = np.array(rows).reshape(-1, 7)
    frames, identities, class_ids = table[:, :3].astype(np.int64).T
    return BoxFile(frames, identities, table[:, 3:] / np.tile(size, 2), class_ids, sorted(listed))


def format_tracks(tracks: Sequence[Track], video: Video) -> Iterator[str]:
    rows = [
        (frame, identity, xyxy, confidence, track.class_id)
        for identity, track in enumerate(tracks, 1)
        for frame, xyxy, confidence in zip(track.frames, track.xyxy, track.confidence, strict=True)
    ]
    size = read_stored_size(video)
    for row in sorted(rows, key=lambda row: row[:2]):
        yield format_row(size, *row)


def format_detections(detections: Sequence[Boxes], video: Video) -> Iterator[str]:
    size = read_stored_size(video)
    for frame, boxes in enumerate(detections):
        for xyxy, confidence, class_id in zip(boxes.xyxy, boxes.confidence, boxes.class_ids, strict=True):
            yield format_row(size, frame, -1, xyxy, confidence, class_id)


def format_row(size: tuple[int, int], frame: int, identity: int, xyxy: Floats, confidence: float, class_id: int) -> str:
    left, top, right, bottom = xyxy * np.array(size * 2)
    box = f"{left:.2f},{top:.2f},{right - left:.2f},{bottom - top:.2f}"
    return f"{frame + 1},{identity},{box},{confidence:.4g},{class_id + 1},-1\n"


class _Row(NamedTuple):
    """cells: the filled ones, by column name."""

    line_number: int
    cells: dict[str, str]
    separator: str
    has_header: bool

    def number(self, name: str, default: float | None = None) -> float:
        if name in self.cells:
            return parse_number(name, self.cells[name])
        if default is None:
            raise ValueError(f"{name} is missing; a row is {','.join(_COLUMNS[:6])}[,...] or a frame number alone")
        return default

    def whole(self, name: str, least: int, most: int) -> int:
        value = self.number(name)
        if not value.is_integer() or not least <= value <= most:
            advice = ": save it without thousands separators" if find_ambiguous_mark(self.cells[name]) else ""
            raise ValueError(f"{name} is {self.cells[name]}, not a whole number from {least} to {most}{advice}")
        return int(value)


@dataclass
class _NumberFormatValidator:
    """Refuses a number such as 1,200 unless other numbers, before or after it, have the same decimal mark."""

    decimal_marks: set[str] = field(default_factory=set)
    ambiguous_cells: dict[str, tuple[int, str, str]] = field(default_factory=dict)
    """For each mark, the line number, column and text of its first ambiguous use."""
    separator: str = ","

    def add_row(self, row: _Row) -> None:
        self.decimal_marks |= find_decimal_marks(row.cells.values())
        if len(row.cells) > 1:
            self.separator = row.separator
        for name, cell in row.cells.items():
            if name != "world_x" and (mark := find_ambiguous_mark(cell)):
                self.ambiguous_cells.setdefault(mark, (row.line_number, name, cell))

    def validate(self, path: Path) -> None:
        numbers = Numbers(self.decimal_marks, self.separator)
        for line_number, name, cell in self.ambiguous_cells.values():
            with at_line(path, line_number):
                numbers.read(name, cell)


@dataclass
class _LayoutValidator:
    """Refuses a file without a header if all of its rows also fit another common column layout."""

    size: tuple[int, int]
    may_be_corners: bool = True
    overshoot_line_number: int | None = None
    may_be_categories: bool = True
    category_line_numbers: dict[float, int] = field(default_factory=dict)

    def add_row(self, row: _Row, xyxy: Sequence[float]) -> None:
        if row.has_header:
            return
        if self.may_be_corners:
            left, top, right, bottom = xyxy
            width, height = right - left, bottom - top
            self.may_be_corners = width > left and height > top
            if self._is_in_image(width, height) and not self._is_in_image(right, bottom):
                self.overshoot_line_number = self.overshoot_line_number or row.line_number
        if self.may_be_categories and is_number(row.cells.get("world_x", "")):
            category = row.number("world_x")
            self.may_be_categories = category.is_integer() and -1 <= category <= MOST_LABELS
            if row.number("conf", 1) != 0 and category != -1:
                self.category_line_numbers.setdefault(category, row.line_number)

    def validate(self, path: Path) -> None:
        if self.may_be_corners and self.overshoot_line_number:
            raise InputError(
                f"{path}, line {self.overshoot_line_number}: the box reaches far past the {self.size[0]}×"
                f"{self.size[1]} image, so columns 5 and 6 may be the corner x2,y2 and not the size w,h. Add a header "
                "row: frame,id,x1,y1,x2,y2,conf,class or frame,id,x,y,w,h,conf,class, and any further columns"
            )
        categories = self.category_line_numbers
        if self.may_be_categories and (len(categories) > 1 or max(categories, default=0) > 1):
            raise InputError(
                f"{path}, line {categories[max(categories)]}: column 8 of 10 is {max(categories):g}, which may be a "
                "class, as in VisDrone, or a world coordinate, as in MOT15. Add a header row: "
                "frame,id,x,y,w,h,conf,class,truncation,occlusion or frame,id,x,y,w,h,conf,x,y,z"
            )

    def _is_in_image(self, x: float, y: float) -> bool:
        return max(x / self.size[0], y / self.size[1]) <= 1 + _OVERSHOOT_TOLERANCE


def _rows(path: Path) -> Iterator[_Row]:
    """Of each data line. Titles and a header may come before the first one."""
    header, title_at, started = None, None, False
    for line_number, line in enumerate(stream_lines(path), 1):
        with at_line(path, line_number):
            # A frame number alone has no separator to tell its decimal comma from.
            separator = ";" if re.fullmatch(r"\s*\d+,00?\s*", line) else separator_of(line)
            cells = split_cells(line, separator)
            if not cells:
                continue
            if not is_number(cells[0]) and (names := _header_in(line.lstrip("# "), is_comment(line))):
                header = names
            elif is_comment(line):
                continue
            elif not started and _is_title(line, cells):
                title_at = title_at or line_number
            else:
                _check_columns(line, cells, header)
                started, columns = True, header or _usual_columns(line, cells)
                named_cells = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
                yield _Row(line_number, named_cells, separator, bool(header))
    if title_at and not started and not header:
        raise InputError(f"{path}, line {title_at}: expected rows of {','.join(_COLUMNS)}")


def _header_in(line: str, is_in_comment: bool) -> list[str]:
    """The columns' names, with "" for those that are not ours. Empty if the line is no header."""
    names = [_COLUMN_OF.get(re.sub(r"\([^()]*\)|[^a-z0-9]", "", cell.lower()), "") for cell in split_cells(line)]
    missing = _NEEDED - {*names} - ({"w", "h"} if {"x2", "y2"} <= {*names} else set())
    if names == ["frame"] and not is_in_comment:
        return list(_COLUMNS)
    if len({*names} - {""}) < 3 or (missing and is_in_comment):
        return []
    if missing:
        raise ValueError(f"the header has no column {', '.join(sorted(missing))}")
    # MOT15 ends in the world coordinates x, y and z, so the first column of a name is the one that counts.
    return [name if name and names.index(name) == index else "" for index, name in enumerate(names)]


def _is_title(line: str, cells: Sequence[str]) -> bool:
    """A first row with a mistake in it must not pass for one."""
    words = re.findall(r'[^\s,;|"]+', line)
    is_like_row = is_number(cells[0]) and len(cells) >= 6 and separator_of(line) != " "
    return not is_like_row and sum(map(is_number, words)) * 2 <= len(words)


def _usual_columns(line: str, cells: Sequence[str]) -> Sequence[str]:
    """Of a file without a header."""
    unused = [bool(re.fullmatch(r"-1([.,]0*)?", cell)) for cell in cells[7:10]]
    # A decimal comma among commas moves w or h into the place of conf.
    is_shifted = len(cells) > 6 and cells[6].isdecimal() and float(cells[6]) > 1 and unused != [True] * 3
    if is_shifted and _may_have_decimal_commas(line, cells):
        raise ValueError(f"conf is {cells[6][:40]}, not from 0 to 1{_DECIMAL_COMMAS}. {_COLUMN_ORDER_ADVICE}")
    has_world_coordinates = len(cells) >= 10 and is_number(cells[9]) and not unused[2]
    return (*_COLUMNS[:7], "world_x") if has_world_coordinates else _COLUMNS


def _may_have_decimal_commas(line: str, cells: Sequence[str]) -> bool:
    return separator_of(line) == "," and "." not in line and all(map(is_number, filter(None, cells[:7])))


def _check_columns(line: str, cells: Sequence[str], header: Sequence[str] | None) -> None:
    if not header and len(cells) > 6:
        for name, cell in zip(_COLUMNS[:6], cells, strict=False):
            if cell[:1].isalpha():
                raise ValueError(f"{name} is {cell[:40]!r}, not a number. {_COLUMN_ORDER_ADVICE}")
    max_count = len(header) if header else 10
    if any(map(is_number, cells[max_count:])):
        advice = _DECIMAL_COMMAS if _may_have_decimal_commas(line, cells) else ""
        advice += "" if header else f". {_COLUMN_ORDER_ADVICE}"
        raise ValueError(f"it has {len(cells)} columns, and not {max_count} at most{advice}")


def _box(row: _Row, size: tuple[int, int]) -> tuple[float, ...]:
    left, top = row.number("x"), row.number("y")
    if {"x2", "y2"} <= row.cells.keys():
        width, height = row.number("x2") - left, row.number("y2") - top
    else:
        width, height = row.number("w"), row.number("h")
    is_ignored = row.number("conf", 1) == 0
    if width <= 0 or height <= 0:
        raise ValueError("w and h must be above 0")
    if max(abs(left), abs(top), width, height) > 100 * max(size):
        raise ValueError(f"the box is out of all proportion to the {size[0]}×{size[1]} picture")
    if left >= size[0] or top >= size[1] or left + width <= 0 or top + height <= 0:
        if row.number("visibility", 1) > 0 and not is_ignored:
            raise ValueError(f"the box lies outside the {size[0]}×{size[1]} picture")
    elif max(left, top, width, height) <= 1 and min(width, height) < 1:
        raise ValueError("boxes must be in pixels, not in fractions of the picture")
    class_number = 1 if is_ignored or row.number("class", -1) == -1 else row.whole("class", 1, MOST_LABELS)
    identity = row.whole("id", -1, _LARGEST) if "id" in row.cells else -1
    return identity, UNKNOWN_CLASS if is_ignored else class_number - 1, left, top, left + width, top + height
