"""Noticing a file that has been replaced under its address, of which Label Studio knows nothing."""

import threading
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

from sqlalchemy.exc import OperationalError

from fewframes.errors import FewframesError
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.media import has_changed
from fewframes_studio.labelstudio.video_files import VideoFiles

_FILES_A_POLL = 5


class _Watch:
    def __init__(self) -> None:
        self.after_task, self.thread = 0, threading.Thread()


def look_for_replacements(link: Link, task_ids: Iterable[int], address_of: Callable[[int], str]) -> None:
    """A few files in turn, in rounds that no webhook has asked for. In a thread, as a host may be slow to answer."""
    watch = link.memo.get("replacements", None, _Watch)
    if not link.lease.is_poll or watch.thread.is_alive():
        return
    turn = sorted(task_ids, key=lambda task_id: (task_id <= watch.after_task, task_id))[:_FILES_A_POLL]
    if turn:
        watch.after_task = turn[-1]
        watch.thread = threading.Thread(target=_look, args=(link, {key: address_of(key) for key in turn}), daemon=True)
        watch.thread.start()


def _look(link: Link, addresses: dict[int, str]) -> None:
    project_id = link.source["id"]
    with closing(Client.of(link.server)) as client:
        for task_id, address in addresses.items():
            # The copy stays in use while its source cannot be reached.
            with suppress(FewframesError, OSError, OperationalError):
                files = VideoFiles(client, link.database, link.server, project_id, [address])
                if (copy := files.copy_for(address)) and has_changed(client, link.server, task_id, address, copy):
                    files.forget(address)
                    link.memo.forget("stock")
                    link.schedule.hint(project_id)
