"""The JSON that Label Studio sends, read within a bound on memory."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import wraps
from typing import IO

from flask import Response, request
from flask.typing import ResponseReturnValue
from pydantic_core import from_json
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge, UnsupportedMediaType

from fewframes.limits import MOST_REQUEST_VALUES
from fewframes_studio.labelstudio.protocol import Json

_SMALL_BYTES = 100_000
_large_bodies = ThreadPoolExecutor(1, "large-bodies")
"""The others wait on disk, where waitress has put them. A lock would not do: each thread keeps the memory it frees."""


def takes_json(view: Callable[[Json], ResponseReturnValue]) -> Callable[[], ResponseReturnValue]:
    @wraps(view)
    def with_body() -> ResponseReturnValue:
        if (request.content_length or 0) <= _SMALL_BYTES:
            return view(_read())
        return _large_bodies.submit(copy_context().run, lambda: view(_read())).result()

    return with_body


def results_reply(results: Iterable[object]) -> Response:
    """Written one by one: the tracks of a whole selection of videos need not fit in memory."""
    file = tempfile.SpooledTemporaryFile(_SMALL_BYTES)  # noqa: SIM115  Sending it closes it.
    file.write(b'{"results":[')
    for index, result in enumerate(results):
        file.write((b"," if index else b"") + json.dumps(result).encode())
    file.write(b"]}")
    headers = {"Content-Length": str(file.tell())}
    file.seek(0)
    return Response(_sent(file), headers=headers, mimetype="application/json")


def _sent(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_SMALL_BYTES):
            yield chunk


def _read() -> Json:
    if not request.is_json:
        raise UnsupportedMediaType("the body must be sent as application/json")
    content = request.get_data(cache=False)
    # Counted without parsing, so marks inside strings count too. An object takes the memory of two values.
    if content.count(b",") + content.count(b"[") + 2 * content.count(b"{") > MOST_REQUEST_VALUES:
        raise RequestEntityTooLarge(f"the JSON has more than {MOST_REQUEST_VALUES:,} values, which is the limit")
    try:
        body = from_json(content, allow_inf_nan=False)
    except ValueError as error:
        raise BadRequest(f"the body is not valid JSON: {error}") from error
    if not isinstance(body, dict):
        raise BadRequest("the body must be a JSON object")
    return body
