"""Frames at URLs, as backends download a task's image and cannot take it inline."""

import secrets
import threading
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fewframes.errors import FewframesError


class FrameServer:
    """A URL cannot be guessed, and is all that is needed to fetch its one frame."""

    def __init__(self, host: str) -> None:
        jpegs: dict[str, Callable[[], bytes]] = {}

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                if not (make := jpegs.get(self.path)):
                    return self.send_error(HTTPStatus.NOT_FOUND)
                jpeg = make()
                self.send_response(HTTPStatus.OK)
                self.send_header("Content-Type", "image/jpeg")
                self.send_header("Content-Length", str(len(jpeg)))
                self.end_headers()
                self.wfile.write(jpeg)

            def log_message(self, format: str, *args: object) -> None:
                """The paths are secrets."""

        try:
            server = ThreadingHTTPServer((host, 0), Handler)
        except OSError as error:
            fix = "FEWFRAMES_DETECTOR_FRAMES_HOST must be a name or address of this machine"
            raise FewframesError(f"cannot serve frames on {host}: {error}. {fix}") from error
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self._jpegs, self._origin = jpegs, f"http://{host}:{server.server_port}"

    def offer(self, make_jpeg: Callable[[], bytes]) -> str:
        path = f"/{secrets.token_hex(16)}.jpg"
        self._jpegs[path] = make_jpeg
        return self._origin + path

    def withdraw(self, url: str) -> None:
        del self._jpegs[url.removeprefix(self._origin)]


frame_server = cache(FrameServer)
"""One a process, for as long as it lives: a backend fetches training frames in its own time."""
