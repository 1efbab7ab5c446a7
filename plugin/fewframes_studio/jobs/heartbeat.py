"""Which workers are alive. RQ's own registry lists a killed worker for minutes, or for hours if it had a job."""

import os
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, Field
from redis import Redis, RedisError

from fewframes.repeating import repeating

_PREFIX = "fewframes:worker:"


class Device(BaseModel):
    """fix: for a GPU that is there but cannot be used."""

    description: str
    fix: str = ""


class Heartbeat(BaseModel):
    """device: None until the worker has loaded its models and takes jobs.

    is_supervisor_healthy: False while the worker keeps failing to start or replace its child processes.
    """

    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    host: str = Field(default_factory=socket.gethostname)
    pid: int = Field(default_factory=os.getpid)
    has_database_url: bool
    model_choices: dict[str, str]
    device: Device | None = None
    is_supervisor_healthy: bool = True

    def mark_in(self, data_dir: Path) -> Path:
        """An empty file, by which another process can tell that it has the worker's data folder."""
        return data_dir / "workers" / self.id


@contextmanager
def beating(redis: Redis, heartbeat: Heartbeat, data_dir: Path, lasts_s: float) -> Iterator[None]:
    """From a thread, so that it goes on during a job. Changes to `heartbeat` go out with the next beat."""
    key, mark = _PREFIX + heartbeat.id, heartbeat.mark_in(data_dir)
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()

    def beat() -> None:
        with suppress(RedisError):  # The worker itself reports a lost connection.
            redis.set(key, heartbeat.model_dump_json(), px=round(lasts_s * 1000))

    try:
        beat()
        with repeating(beat, lasts_s / 10):
            yield
    finally:
        with suppress(RedisError):
            redis.delete(key)
        mark.unlink(missing_ok=True)


def live_workers(redis: Redis) -> list[Heartbeat]:
    beats = [redis.get(key) for key in sorted(set(redis.scan_iter(f"{_PREFIX}*", 1000)))]
    return [Heartbeat.model_validate_json(beat) for beat in beats if isinstance(beat, bytes)]
