"""A proxy on loopback that passes requests on, until it is told to get in their way."""

import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

from fewframes_studio.demo.processes import HOST

_PER_CONNECTION = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding", "content-encoding")


@dataclass
class Reply:
    """sent: the share of the body that arrives."""

    status: int
    body: bytes = b'{"detail": "injected"}'
    headers: tuple = (("Content-Type", "application/json"),)
    sent: float = 1


def untouched(line, forward):
    return forward()


class Saboteur:
    """`meddle` takes "METHOD /path" and a function that forwards the request, and gives the Reply."""

    def __init__(self):
        self.url, self._meddle = "", untouched

    @contextmanager
    def meddling(self, meddle):
        self._meddle = meddle
        try:
            yield
        finally:
            self._meddle = untouched


@contextmanager
def saboteur_before(target):
    saboteur = Saboteur()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: value for name, value in self.headers.items() if name.lower() not in _PER_CONNECTION}

            def forward():
                got = requests.request(
                    self.command, target + self.path, data=body, headers=headers, allow_redirects=False
                )
                kept = [pair for pair in got.headers.items() if pair[0].lower() not in _PER_CONNECTION]
                return Reply(got.status_code, got.content, tuple(kept))

            with suppress(OSError):  # Either side may be down, and the connection then just closes.
                reply = saboteur._meddle(f"{self.command} {self.path}", forward)
                self.send_response_only(reply.status)
                for header in (*reply.headers, ("Content-Length", len(reply.body))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.body[: round(len(reply.body) * reply.sent)])

        do_POST = do_PATCH = do_DELETE = do_GET

    with ThreadingHTTPServer((HOST, 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        saboteur.url = f"http://{HOST}:{http.server_port}"
        try:
            yield saboteur
        finally:
            http.shutdown()
