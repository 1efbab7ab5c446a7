"""Short names for values, to tell whether they have changed."""

import hashlib


def digest(*parts: object) -> str:
    """The parts' `repr` must be the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
