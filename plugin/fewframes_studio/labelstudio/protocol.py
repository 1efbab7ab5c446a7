"""Names that the server, the workers and Label Studio have to agree on."""

from typing import Any

Json = dict[str, Any]

MODEL_VERSION = "fewframes:live"
"""Constant, and unlike any title that a backend is given: Label Studio orders tasks by score only then."""

LAST_IN_LINE = 1.0
"""Label Studio serves the lowest score first."""

PROBE_PATH, PROBE_STATUS = "/probe", 418
"""The health check below this path always fails, so that `doctor` can have Label Studio call us and save nothing."""

MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)
"""What reading a result can raise: the API stores any JSON."""

ACTIVE_FOR_S = 15 * 60
"""Someone who has answered within this time counts as at work."""
