"""Taking a stream a few items at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice


def batched[Item](items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch
