"""The check that a retrained model has to pass before it replaces the one in use."""

from collections.abc import Sequence

from fewframes.boxes import Boxes
from fewframes.errors import BrokenModelError
from fewframes.matching import f1_score

LEAST_F1 = 0.1
CHECKED_FRAMES = 16


def check_health(
    found: Sequence[Boxes], found_before: Sequence[Boxes], labels: Sequence[Boxes], least_f1: float = LEAST_F1
) -> None:
    """On frames that it was trained on, a sound model finds objects, and not far fewer than the model before it."""
    now, before = (f1_score([boxes.distinct() for boxes in side], labels) for side in (found, found_before))
    if now < max(least_f1, before / 2):
        raise BrokenModelError(f"the retrained model fails on its own training frames (F1 {now:.2f}, was {before:.2f})")
