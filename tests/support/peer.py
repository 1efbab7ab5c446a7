"""A real label-studio-ml backend, in an environment of its own."""

from contextlib import contextmanager
from pathlib import Path

from fewframes_studio.demo.processes import HOST, free_port, running
from tests.support.environments import install_peer


@contextmanager
def run_peer(folder):
    port = free_port()
    command = [install_peer(), Path(__file__).with_name("peer_model.py"), HOST, str(port)]
    with running(command, folder / "peer.log", {"XDG_CACHE_HOME": str(folder), "XDG_DATA_HOME": str(folder)}, port):
        yield f"http://{HOST}:{port}"
