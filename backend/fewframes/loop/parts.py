"""Long videos are scored and analysed in parts, so that an answer costs the same in a video of any length."""

from itertools import pairwise
from typing import NamedTuple

from fewframes.video.video import Video

LONGEST_PART = 2048


class Part(NamedTuple):
    fingerprint: str
    start: int
    stop: int

    @property
    def frames(self) -> range:
        return range(self.start, self.stop)

    @property
    def file_name(self) -> str:
        return f"{self.fingerprint}-{self.start}.npz"


def parts_of(video: Video) -> list[Part]:
    """Of equal length. Cuts play no role, as they are found later."""
    count = -(-len(video) // LONGEST_PART)
    edges = [len(video) * number // count for number in range(count + 1)]
    return [Part(video.fingerprint, *ends) for ends in pairwise(edges)]
