"""Why a frame was put in the queue."""

from typing import Literal

from pydantic import BaseModel

from fewframes.boxes import Floats
from fewframes.settings import Strategy


class Reason(BaseModel):
    """beats: the share of its video's frames that had a lower score at the time."""

    by: Strategy | Literal["opening", "admin"]
    beats: float = 0


def share_below(scores: Floats, frame: int) -> float:
    return round(float((scores < scores[frame]).mean()), 3)
