"""Checking `.env`. Its reader would skip a line that it cannot parse, and so lose a setting without a word."""

import difflib
import io
import re
from collections.abc import Collection
from pathlib import Path

from dotenv.parser import parse_stream

from fewframes.tables import at_line, read_lines

ENV_FILE = Path(".env")


def check_env_file(variables: Collection[str]) -> dict[str, int]:
    """Returns the line of each of `variables` that it sets. Messages never quote a value, which may be a secret."""
    lines = {}
    for binding in parse_stream(io.StringIO("\n".join(read_lines(ENV_FILE)) if ENV_FILE.is_file() else "")):
        text, name = binding.original.string, (binding.key or "").upper()
        number = binding.original.line + text.removesuffix(text.lstrip()).count("\n")
        with at_line(ENV_FILE, number):
            if binding.error or (name and binding.value is None) or not re.fullmatch(r"[\w.-]*", name):
                raise ValueError("expected NAME=value with any quotes closed, or a comment that starts with #")
            if name in variables:
                _check_value(name, binding.value or "")
                lines[name] = number
            elif mistake := misspelling(name, variables):
                raise ValueError(mistake)
    return lines


def misspelling(name: str, variables: Collection[str]) -> str | None:
    """Other programs keep their settings in the same places, so only a near miss is a mistake."""
    close = difflib.get_close_matches(name, variables, 1, 0.92) if name.startswith("FEW") else []
    return f"{name} is not a setting: did you mean {close[0]}?" if close and name not in variables else None


def _check_value(name: str, value: str) -> None:
    if value.startswith(tuple("“”„‘’")):
        raise ValueError(f"{name} is in curly quotes: use straight ones, or none")
    if re.search(r"[\x00-\x1f]", value):
        raise ValueError(f"{name} has a line break or a tab, as from \\n or \\t in double quotes: use single quotes")
