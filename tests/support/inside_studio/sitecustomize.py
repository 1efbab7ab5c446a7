"""Loaded by Label Studio's Python at its start: refuses every look-up or connection beyond loopback, and logs it."""

import socket
import sys

# `doctor` has Label Studio validate the second address, without a connection.
_OWN = ("127.0.0.1", "127.255.255.254", "localhost", socket.gethostname())


def _refuse(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in _OWN:
        print(f"OUTBOUND CALL to {host}", file=sys.stderr, flush=True)
        raise OSError("outbound calls are off")


sys.addaudithook(_refuse)
