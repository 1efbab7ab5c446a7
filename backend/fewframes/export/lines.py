"""Lines of text from columns of numbers."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

_TOGETHER = 10_000


def lines_of(template: str, *columns: NDArray[Any]) -> Iterator[str]:
    """`template % row` for each row. Python's own numbers format several times faster than NumPy's."""
    for start in range(0, len(columns[0]), _TOGETHER):
        rows = zip(*(column[start : start + _TOGETHER].tolist() for column in columns), strict=True)
        yield from map(template.__mod__, rows)
