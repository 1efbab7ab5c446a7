"""Lines, cells and numbers of the text files that people bring."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from fewframes.errors import InputError
from fewframes.limits import MAX_LINE_CHARACTERS, MB, MOST_LABELS, MOST_TEXT_BYTES

_LINE_END = re.compile(r"\r{0,2}\n|\r")
"""Text that was written with CRLF in text mode on Windows has two CRs."""
_SPACED_NUMBERS = re.compile(r"[-+\d.,eE]*\d( +[-+\d][-+\d.,eE]*){2,}")
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_NUMBERED = re.compile(r"(\d+)(?:[.):]\s|[,;\s])\s*(.+)")
_HORIZONTAL_RULE = re.compile(r"[-=_*~]{3,}")
_AS_PYTHON = str.maketrans(",−", ".-")
_LIKE_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def read_lines(path: Path, name: str = "") -> list[str]:
    """`name` is what messages call the file, if not its path."""
    return split_lines(_read_text(path, name or str(path)))


def stream_lines(path: Path) -> Iterator[str]:
    """Yield the lines of `read_lines` lazily, so that an error costs only the lines before it."""
    text = _read_text(path, str(path)).replace("\ufeff", "")
    start = 0
    line_ends = chain((match.span() for match in _LINE_END.finditer(text)), [(len(text), len(text))])
    for line_number, (end, next_start) in enumerate(line_ends, 1):
        if end - start > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}, line {line_number}: it has more than {MAX_LINE_CHARACTERS:,} characters, which is the limit"
            )
        yield text[start:end]
        start = next_start


def _read_text(path: Path, name: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_TEXT_BYTES + 1)
        if len(content) > MOST_TEXT_BYTES:
            raise InputError(f"{name} is larger than {MOST_TEXT_BYTES // MB} MB, the limit for a text file")
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_text(name, error.object[: error.start].count(b"\n")) from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    if "\0" in text:
        raise _not_text(name, text.count("\n", 0, text.index("\0")))
    return text


def split_lines(text: str) -> list[str]:
    """As an editor numbers them. Files that were joined have a byte-order mark at each seam."""
    return _LINE_END.split(text.replace("\ufeff", ""))


@contextmanager
def at_line(path: Path, number: int) -> Iterator[None]:
    """Gives a ValueError its place in the file."""
    try:
        yield
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}, line {number}: {error}") from error


def is_comment(line: str) -> bool:
    """Or Excel's line that names the separator, or a code fence that was copied along."""
    return line.lstrip(' \t"').lower().startswith(("#", "sep=", "```"))


def separator_of(line: str) -> str:
    if _SPACED_NUMBERS.fullmatch(line.strip()):
        return " "
    bare = re.sub(r'"[^"]*"', "", line).rstrip()
    return next((mark for mark in ";\t|," if mark in bare), " ")


def split_cells(line: str, separator: str = "") -> list[str]:
    """By the separator that the line has, if none is given. Empty cells at the end are left out."""
    reader = csv.reader([line], delimiter=separator or separator_of(line), skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def read_rows(path: Path, lines: Iterable[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The filled rows from the line at index `start`, with their numbers. A cell may span lines."""
    ended = (f"{line.rstrip(' ')}\n" for line in islice(lines, start, None))
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        number = start + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: a quotation mark is out of place ({error})") from error
        if any(cells):
            yield number, cells


class NameRow(NamedTuple):
    """An entry of a list of names. is_numbered: the line states the entry's position."""

    line_number: int
    name: str
    is_numbered: bool


def read_names(path: Path) -> Iterator[NameRow]:
    """Yield a name for each line. The list may be a spreadsheet's column, or be numbered, below any titles."""
    stripped = ((n, line.strip(" \t,;")) for n, line in enumerate(stream_lines(path), 1) if not is_comment(line))
    lines = ((n, line) for n, line in stripped if line.strip().strip('"') and not _HORIZONTAL_RULE.fullmatch(line))
    first_lines = list(islice(lines, MOST_LABELS))
    numbering_start = _find_numbering_start([line for _, line in first_lines])
    for number, line in chain(first_lines[numbering_start:], lines):
        numbered = None if numbering_start is None else _NUMBERED.fullmatch(line)
        entry = numbered[2] if numbered else line
        with at_line(path, number):
            name, *others = split_cells(entry, separator_of(entry).strip(" ") or ",") or [""]
            if others or not name:
                raise ValueError("expected one name a line, in quotes if it has a comma or a semicolon")
        yield NameRow(number, name, bool(numbered))


def _find_numbering_start(lines: list[str]) -> int | None:
    """Return the index from which all `lines` are numbered 1, 2, ..., or None if there is none."""
    numbers = [match[1] if match else None for match in map(_NUMBERED.fullmatch, lines)]
    if "1" not in numbers:
        return None
    start = numbers.index("1")
    count = len(lines) - start
    # A last name such as "1 euro" does not make titles of the names above it.
    is_numbered = numbers[start:] == [str(n + 1) for n in range(count)] and (start == 0 or count > max(start - 1, 1))
    return start if is_numbered and "0" not in numbers else None


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def parse_number(name: str, cell: str) -> float:
    """Parse `cell`, the value of column `name`, with a point or a comma as its decimal mark."""
    if not is_number(cell) or not math.isfinite(value := float(cell.translate(_AS_PYTHON))):
        is_grouped = re.fullmatch(r"\d{1,3}([.,'\s]\d{3})+([.,]\d+)?", cell)
        advice = ": save it without thousands separators" if is_grouped else ""
        raise ValueError(f"{name} is {cell[:40]!r}, not a number{advice}")
    return value


def find_ambiguous_mark(cell: str) -> str | None:
    """Return the point or comma in `cell` if it can be either a decimal mark or a thousands separator."""
    match = _LIKE_THOUSANDS.fullmatch(cell)
    return match[1] if match else None


def find_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the marks that `cells` use unambiguously as decimal marks."""
    return {
        mark for cell in cells for mark in ".," if mark in cell and is_number(cell) and not find_ambiguous_mark(cell)
    }


class Numbers:
    """Reads the numbers of one file. Whether 1,200 or 1.200 has a decimal mark is told by the file's other numbers."""

    def __init__(self, decimal_marks: set[str], separator: str) -> None:
        self._marks = decimal_marks
        # Points group thousands only where the comma is the decimal mark, and there spreadsheets separate by these.
        if not self._marks and separator not in (";", "\t"):
            self._marks = {"."}

    def read(self, name: str, cell: str) -> float:
        value = parse_number(name, cell)
        if (mark := find_ambiguous_mark(cell)) and mark not in self._marks:
            raise ValueError(
                f"{name} is {cell}, which may be {value:g} or {value * 1000:.0f}: "
                "save it without thousands separators, or with two decimals"
            )
        return value


def _not_text(name: str, lines_before: int) -> InputError:
    return InputError(f"{name}, line {lines_before + 1}: this is not UTF-8 text; save the file as UTF-8")
