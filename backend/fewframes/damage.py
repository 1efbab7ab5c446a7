"""Files that were found damaged, and that are worked out again."""

import logging
from pathlib import Path

DAMAGE_LOG = logging.getLogger(__name__)


def discard_damaged(path: Path) -> None:
    path.unlink(missing_ok=True)
    DAMAGE_LOG.warning("a file in the folder %s was damaged, and is made anew", path.parent.name)
