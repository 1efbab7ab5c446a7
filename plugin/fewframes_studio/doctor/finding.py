"""The result of one check."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """detail: what was seen, which for a failure is its cause. Neither it nor `fix` may hold a secret.

    environment: Label Studio's variables that `fix` refers to.
    """

    level: Literal["ok", "skipped", "warning", "failed"]
    check: str
    detail: str
    fix: str = ""
    environment: dict[str, str] = field(default_factory=dict)
