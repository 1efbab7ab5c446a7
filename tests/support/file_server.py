"""A server on loopback with one file at every path. It records paths and credentials, and injects faults."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONTENT = bytes(range(256)) * 2000


@contextmanager
def server(redirect_to=None, most_bytes=None, address=("127.0.0.1", 0), tls=None, instead=None):
    """`instead` takes over each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers["Authorization"]))
            if instead:
                return instead(self)
            start = int((self.headers["Range"] or "=0-").split("=")[1][:-1])
            self.send_response(303 if redirect_to else 206 if start else 200)
            self.send_header("Location", redirect_to or "")
            self.send_header("Content-Length", 0 if redirect_to else len(CONTENT) - start)
            self.send_header("Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}")
            self.end_headers()
            self.wfile.write(b"" if redirect_to else CONTENT[start:][:most_bytes])

        do_POST = do_DELETE = do_GET

        def do_HEAD(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(address, Handler) as http:
        http.handle_error = lambda *_: None
        if tls:
            http.socket = tls.wrap_socket(http.socket, server_side=True)
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield f"{'https' if tls else 'http'}://{address[0]}:{http.server_port}", requests
        http.shutdown()


@contextmanager
def stalling_server(path):
    """Yields the file's URL, and an event that lets its download go on."""
    go_on = threading.Event()

    def send_late(handler):
        go_on.wait()
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(path.read_bytes())

    with server(instead=send_late) as (url, _):
        try:
            yield f"{url}/{path.name}", go_on
        finally:
            go_on.set()


def replying(*replies):
    """A server that gives these in turn, each a status, headers and a body, or None for a dropped connection."""
    remaining = list(replies)

    def reply(handler):
        handler.rfile.read(int(handler.headers["Content-Length"] or 0))
        if (answer := remaining.pop(0)) is None:
            return
        status, headers, body = answer
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)

    return server(instead=reply)
