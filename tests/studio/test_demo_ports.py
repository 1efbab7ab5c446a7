"""The demo's choice of ports, and its check that a program owns its port."""

import socket
import sys

import pytest

from fewframes.errors import FewframesError, InputError
from fewframes_studio.demo.ports import reserve_port
from fewframes_studio.demo.processes import HOST, free_port, running


@pytest.fixture(autouse=True)
def private_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_reserved_port_is_skipped_although_nothing_listens_on_it():
    default_port = free_port()
    with reserve_port(None, default_port) as first, reserve_port(None, default_port) as second:
        assert first == default_port < second
    with reserve_port(None, default_port) as released:
        assert released == default_port


def test_a_port_in_use_is_skipped_by_default_and_refused_when_requested():
    with socket.create_server((HOST, 0)) as listener:
        busy_port = listener.getsockname()[1]
        with reserve_port(None, busy_port) as port:
            assert port > busy_port
        with pytest.raises(InputError, match=f"Port {busy_port} is not available"), reserve_port(busy_port, 8080):
            pass


def test_another_listener_is_neither_taken_for_the_started_program_nor_contacted(tmp_path):
    command = [sys.executable, "-c", "import time; time.sleep(0.5)"]
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(FewframesError, match="did not start"), running(command, tmp_path / "a.log", {}, port):
            pass
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
