"""The child processes of `fewframes worker`: one for rounds and inference, and one for each indexing queue in use."""

import logging
import uuid
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from redis import Redis, RedisError
from sqlalchemy.exc import OperationalError

from fewframes.store.chores import Lane
from fewframes.store.database import Database
from fewframes.store.lease_owners import expire_leases, release_leases
from fewframes_studio.jobs.children import LINGER_S, SPAWNING, call_by_name, prepare_child
from fewframes_studio.jobs.heartbeat import Device, Heartbeat
from fewframes_studio.jobs.redis_queue import ROUNDS, queue_named, take_jobs

logger = logging.getLogger(__name__)

_INDEX_QUEUES: tuple[Lane, ...] = ("index", "spare")
_TERMINATE_TIMEOUT_S = 3


class _Child(NamedTuple):
    process: BaseProcess
    process_uid: str


class Supervisor:
    """Starts the children, replaces those that exit, and keeps `heartbeat.device` current.

    Attributes:
        startup_error: Set if the process for rounds failed before any such process had loaded its models.
    """

    def __init__(self, redis: Redis, url: str, database: Database, heartbeat: Heartbeat) -> None:
        self._redis = redis
        self._url = url
        self._database = database
        self._heartbeat = heartbeat
        self._children: dict[str, _Child] = {}
        self._device_reader, self._device_writer = SPAWNING.Pipe(duplex=False)
        self._has_started = False
        self.startup_error = ""

    def update_children(self) -> None:
        while self._device_reader.poll():
            self._heartbeat.device = self._device_reader.recv()
            self._has_started = True
        for queue_name, child in list(self._children.items()):
            if not child.process.is_alive():
                self._remove_child(queue_name)
        if ROUNDS not in self._children and not self.startup_error:
            self._start_child(ROUNDS, _run_round_jobs, self._device_writer.send)
        for queue_name in _INDEX_QUEUES if self._has_started else ():
            with suppress(RedisError):  # The process for rounds reports a lost connection.
                if queue_name not in self._children and queue_named(queue_name, self._redis).count:
                    self._start_child(queue_name, _run_index_jobs, queue_name)

    def close(self) -> None:
        """End the children and release their leases. Jobs are safe to kill at any point."""
        for child in self._children.values():
            child.process.terminate()
        for child in self._children.values():
            child.process.join(_TERMINATE_TIMEOUT_S)
            child.process.kill()
        with suppress(OperationalError, OSError):  # The leases then expire.
            for child in self._children.values():
                release_leases(self._database, child.process_uid)

    def _start_child(self, queue_name: str, target: Callable[..., None], argument: object) -> None:
        process_uid = uuid.uuid4().hex
        # Not a daemon process, which could not start the subprocesses of a detector's data loader.
        process = SPAWNING.Process(target=target, args=(process_uid, self._url, argument))
        process.start()
        self._children[queue_name] = _Child(process, process_uid)

    def _remove_child(self, queue_name: str) -> None:
        process, process_uid = self._children.pop(queue_name)
        message = f"the process for the queue {queue_name} exited with status {process.exitcode}"
        if queue_name == ROUNDS:
            self._heartbeat.device = None
            if not self._has_started:
                self.startup_error = f"{message} while loading its models"
                return
        if process.exitcode:
            logger.warning("%s", message)
            expire_leases(self._database, process_uid)


def _run_round_jobs(process_uid: str, url: str, send_device: Callable[[Device], None]) -> None:
    prepare_child(process_uid)
    call_by_name("warm_up")
    from fewframes_studio.jobs.device import describe_device  # It imports torch, which the supervisor does not need.

    send_device(describe_device())
    take_jobs(url, [ROUNDS, "score"])


def _run_index_jobs(process_uid: str, url: str, queue_name: Lane) -> None:
    prepare_child(process_uid)
    call_by_name("warm_up_for_chores")
    take_jobs(url, [queue_name], until_idle_s=LINGER_S)
