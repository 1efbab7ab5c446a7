"""Starting and stopping the programs that the demo and the tests run."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from fewframes.errors import FewframesError

HOST = "127.0.0.1"
_START_S, _STOP_S = 300, 3


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def running(
    command: Sequence[str | Path], log: Path, environment: Mapping[str, str], port: int | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs in the log's folder. With `port`, waits until this very program, and no other, listens on it."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=log.parent,
            env={**os.environ, **environment},
        )
    try:
        deadline = time.monotonic() + _START_S
        while port is not None and not _is_listening(process.pid, port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise FewframesError(f"{log.stem} did not start: see {log}")
            time.sleep(0.2)
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_S)
        process.kill()
        process.wait()


def _is_listening(pid: int, port: int) -> bool:
    """Whether the process or one of its descendants owns a listening socket on `port`."""
    try:
        process = psutil.Process(pid)
        return any(
            connection.status == psutil.CONN_LISTEN and connection.laddr.port == port
            for member in (process, *process.children(recursive=True))
            for connection in member.net_connections("tcp")
        )
    except psutil.Error:
        return False
