"""Making the next items of a stream while the present one is in use."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def ahead[Item](items: Iterable[Item], count: int) -> Iterator[Item]:
    """In a thread, up to `count` early. No item may be None."""
    stream, pool = iter(items), ThreadPoolExecutor(1)

    def take() -> Item | None:
        return next(stream, None)

    try:
        coming = deque(pool.submit(take) for _ in range(count))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(take))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
