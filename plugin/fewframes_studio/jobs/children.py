"""Child processes that end with their parent."""

import multiprocessing
import os
import signal
import threading
from importlib import import_module

from fewframes.store.lease_owners import set_process_uid
from fewframes_studio.logs import start_logging

LINGER_S = 60
"""A process for chores ends when it has been idle so long. Starting again costs seconds, and staying holds memory."""

SPAWNING = multiprocessing.get_context("spawn")
"""Not forked: the parents have threads, and CUDA does not survive a fork."""


def prepare_child(process_uid: str) -> None:
    """process_uid: identifies the leases of this process, so that its parent can release them."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    start_logging()
    set_process_uid(process_uid)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def call_by_name(function: str, *arguments: int | str) -> None:
    """One of `jobs.process`, so that the server never imports the engine's heavy libraries."""
    getattr(import_module("fewframes_studio.jobs.process"), function)(*arguments)
