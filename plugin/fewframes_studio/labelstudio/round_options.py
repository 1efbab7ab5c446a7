"""What the worker that runs a round tells it about the worker's other projects."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class RoundOptions:
    """queue_only: the worker is training for another project, so this round only refills a low queue.

    refill_other_queues: runs such a round for each other project that is due. With True, also for the due polls.
    """

    queue_only: bool = False
    refill_other_queues: Callable[[bool], None] = lambda include_polls: None


DEFAULT_ROUND_OPTIONS = RoundOptions()
