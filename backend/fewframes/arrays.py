"""Named arrays in a file, for what can be worked out again."""

from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from fewframes.damage import discard_damaged
from fewframes.files import replacing


def read_arrays(path: Path) -> dict[str, NDArray[Any]] | None:
    """None if the file is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file) as saved:
            return dict(saved)
    except FileNotFoundError:
        return None
    except (OSError, BadZipFile, ValueError, EOFError, RuntimeError, SyntaxError, TokenError):
        discard_damaged(path)
        return None


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path) as temporary:
        np.savez(temporary, **arrays)
