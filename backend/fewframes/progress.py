"""How long work tells whoever is watching how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Takes the name of the step, how much of it is done, and how much there is."""


def no_progress(step: str, done: int, total: int) -> None:
    """For callers with nobody watching."""
