"""A relay on loopback that stands before a real server, as a reverse proxy or a slow network does."""

import re
import socket
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from fewframes_studio.demo.processes import HOST


@contextmanager
def relay(to_port, prefix="", stall=None):
    """Takes `prefix` off each path, and drops a request that lacks it.

    stall: (bytes, seconds), one pause, in the first connection that has brought back that much.
    """
    stalls = [stall] if stall else []

    def answer(server, client):
        sent = 0
        with suppress(OSError):
            while chunk := server.recv(1 << 16):
                client.sendall(chunk)
                sent += len(chunk)
                if stalls and sent > stalls[0][0]:
                    time.sleep(stalls.pop()[1])
            client.shutdown(socket.SHUT_RDWR)

    class Handler(BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HOST, to_port)) as server, suppress(OSError):
                threading.Thread(target=answer, args=[server, self.request], daemon=True).start()
                while chunk := self.request.recv(1 << 16):
                    if line := re.match(rb"[A-Z]+ (/\S*) HTTP/1", chunk):
                        if not line[1].startswith(prefix.encode()):
                            return
                        chunk = chunk.replace(prefix.encode(), b"", 1)
                    server.sendall(chunk)

    with ThreadingTCPServer((HOST, 0), Handler) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://{HOST}:{listener.server_address[1]}{prefix}"
        listener.shutdown()
