"""Choosing loopback ports for programs that listen on them only later."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock
from platformdirs import user_cache_path

from fewframes.errors import InputError
from fewframes_studio.demo.processes import HOST

_MAX_PORT_ATTEMPTS = 100


@contextmanager
def reserve_port(requested_port: int | None, default_port: int) -> Iterator[int]:
    """Yield a free port that no other demo of this user takes until the context exits.

    Args:
        requested_port: The only acceptable port, or None for the first free port from `default_port`.
        default_port: The start of the search.

    Raises:
        InputError: If `requested_port`, or every port of the search, is in use.
    """
    candidates = [requested_port] if requested_port else range(default_port, default_port + _MAX_PORT_ATTEMPTS)
    for port in candidates:
        with ExitStack() as stack:
            try:
                # Label Studio binds its port after its migrations, so a bind test alone lets two demos choose it.
                stack.enter_context(FileLock(user_cache_path("fewframes") / f"port-{port}.lock", blocking=False))
                socket.create_server((HOST, port)).close()
            except OSError:
                continue
            yield port
            return
    raise InputError(f"Port {candidates[0]} is not available. Choose another with --port or --label-studio-port.")
