"""Single frames as JPEG, from the workers' copies of the videos."""

import atexit
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, LifoQueue

from flask import abort

_PATIENCE_S, _LONGEST_DECODING_S, _LONGEST_IDLE_S = 3, 30, 300


class _Decoder:
    """A process of its own: a decoder's memory would stay with the server, and its crash would end it.

    Starting it takes as long as a frame does, so it waits a while for the next one.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline: threading.Timer | None = None
        atexit.register(self.stop)

    def keep_for(self, seconds: float) -> subprocess.Popen[bytes]:
        if self._deadline:
            self._deadline.cancel()
        if self._process is None or self._process.poll() is not None:
            self.stop()
            command, pipe = [sys.executable, "-m", "fewframes.video.snapshot"], subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._deadline = threading.Timer(seconds, _end, [self._process])
        self._deadline.daemon = True
        self._deadline.start()
        return self._process

    def jpeg(self, video: Path, index: Path, frame: int) -> bytes | None:
        process = self.keep_for(_LONGEST_DECODING_S)
        assert process.stdin and process.stdout
        with suppress(OSError, ValueError):
            process.stdin.write(json.dumps([str(video), str(index), frame]).encode() + b"\n")
            process.stdin.flush()
            length = int(process.stdout.readline())
            if len(jpeg := process.stdout.read(length)) == length:
                return jpeg
        self.stop()
        return None

    def stop(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # Leaving closes its pipes.
                _end(self._process)
            self._process = None


_free: LifoQueue[_Decoder] = LifoQueue()
"""Only two, so that the server's other threads stay free for Label Studio."""
_free.put(_Decoder())
_free.put(_Decoder())


def warm_up() -> None:
    """For a page from which people go on to look at frames."""
    with suppress(Empty), _borrowed(0):
        pass


def still(data_dir: Path, fingerprint: str, frame: int) -> bytes:
    video, index = data_dir / "videos" / fingerprint, data_dir / "indexes" / f"{fingerprint}.npz"
    if not (video.exists() and index.exists()):
        abort(404, "The video has not been fetched yet.")
    try:
        with _borrowed(_PATIENCE_S) as decoder:
            jpeg = decoder.jpeg(video.resolve(), index.resolve(), frame)
    except Empty:
        abort(503, "Other frames are being decoded.")
    return jpeg or abort(502, "That frame is damaged, or takes too long to reach.")


@contextmanager
def _borrowed(patience_s: float) -> Iterator[_Decoder]:
    """It is left running."""
    decoder = _free.get(timeout=patience_s)
    try:
        yield decoder
        decoder.keep_for(_LONGEST_IDLE_S)
    finally:
        _free.put(decoder)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
