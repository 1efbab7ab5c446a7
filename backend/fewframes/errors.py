"""Errors whose message is written for the person who has to act on it."""

from pathlib import Path


class FewframesError(Exception):
    """A failure with a known cause. Commands print the message, without a traceback."""


class VideoError(FewframesError):
    """A video cannot be fetched or read. path: of the file, where it failed in the middle of other work."""

    path: Path | None = None


class InputError(FewframesError):
    """A file or a setting is not valid."""


class BrokenModelError(FewframesError):
    """Training gave a model that must not be used."""
