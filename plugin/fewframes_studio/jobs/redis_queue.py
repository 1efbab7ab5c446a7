"""Rounds and chores as RQ jobs."""

import math
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.serializers import JSONSerializer

from fewframes.errors import FewframesError, InputError
from fewframes.store.chores import Lane

ROUNDS = "gpu"

_MARK = "fewframes:seen"
_JOBS = "fewframes_studio.jobs.process"
_REDIS_TIMEOUT_S = 5
_CHORES_WAITING = 16
"""For each lane. The dispatcher tops them up several times a second."""


class RedisRunner:
    """Ids are never reused: RQ blocks one long after its job has ended. Leases keep work from being done twice."""

    def __init__(self, url: str, job_timeout_s: float) -> None:
        self._redis, self._has_marked = _client(url), False
        # Later than the watchdog's, as RQ's timeout is an exception that neither interrupts native code nor ends a job.
        self._rq_timeout_s = 2 * math.ceil(job_timeout_s)

    def check(self) -> None:
        with _explained():
            is_new = self._redis.set(_MARK, 1, nx=True)
        was_marked, self._has_marked = self._has_marked, True
        if was_marked and is_new:
            raise FewframesError("Redis has lost its contents, so the jobs are queued again")

    def submit_round(self, project_id: int) -> None:
        prefix, queue = f"round-{project_id}-", queue_named(ROUNDS, self._redis)
        with _explained():
            if not any(job_id.startswith(prefix) for job_id in queue.get_job_ids()):
                _enqueue(queue, prefix, "round_job", project_id, self._rq_timeout_s)

    def submit_chores(self, lane: Lane, due: int) -> None:
        queue = queue_named(lane, self._redis)
        with _explained():
            for _ in range(due and min(due, _CHORES_WAITING) - queue.count):
                _enqueue(queue, "chore-", "chore_job", lane, self._rq_timeout_s)

    def close(self) -> None:
        self._redis.close()


def queue_named(name: str, redis: Redis) -> Queue:
    return Queue(name, redis, serializer=JSONSerializer)


def take_jobs(url: str, names: Sequence[str], until_idle_s: int | None = None) -> None:
    """From the first queue that has any, in this very process: a fork would load the models anew, and break CUDA."""
    redis = Redis.from_url(url)  # Without our time-outs, as RQ waits on it for minutes.
    while True:
        worker = _Worker([queue_named(name, redis) for name in names], connection=redis, serializer=JSONSerializer)
        # RQ quits if Redis is away at any moment but the wait for a job.
        with suppress(RedisError):
            worker.work(logging_level="WARNING", max_idle_time=until_idle_s)
        if until_idle_s:
            return
        time.sleep(1)


class _Worker(SimpleWorker):
    max_connection_wait_time = 5.0

    def subscribe(self) -> None:
        """Ignore RQ's remote commands. Stopping their pub/sub thread blocks the exit from `work` for up to 60 s."""

    def _install_signal_handlers(self) -> None:
        """Leave signals to the supervisor. RQ's handlers raise exceptions, which its own error handling can catch."""


def _enqueue(queue: Queue, prefix: str, function: str, argument: int | str, timeout_s: int) -> None:
    limits = {"job_timeout": timeout_s, "result_ttl": 0, "failure_ttl": 3600}
    queue.enqueue(f"{_JOBS}.{function}", argument, job_id=prefix + uuid.uuid4().hex, **limits)


@contextmanager
def connected(url: str) -> Iterator[Redis]:
    with _explained(), _client(url) as redis:
        redis.ping()
        yield redis


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise FewframesError(f"cannot use Redis at REDIS_URL: {error}") from error


def _client(url: str) -> Redis:
    try:
        return Redis.from_url(url, socket_timeout=_REDIS_TIMEOUT_S, socket_connect_timeout=_REDIS_TIMEOUT_S)
    except ValueError:
        raise InputError("REDIS_URL must look like redis://host:6379/0") from None  # The error may quote a password.
