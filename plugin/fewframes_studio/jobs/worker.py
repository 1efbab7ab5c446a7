"""`fewframes worker`, and its health check."""

import signal
import socket
import time
from contextlib import closing

from fewframes.errors import FewframesError
from fewframes.repeating import repeating
from fewframes.store.database import open_database
from fewframes_studio.jobs.heartbeat import Heartbeat, beating, live_workers
from fewframes_studio.jobs.redis_queue import connected
from fewframes_studio.jobs.supervisor import Supervisor
from fewframes_studio.settings import ServerSettings

_POLL_INTERVAL_S = 0.25
_RETRY_DELAY_S = 1


def work(settings: ServerSettings) -> None:
    settings.export_to_environment()
    url = settings.redis_url.get_secret_value()
    database_url = settings.database_url.get_secret_value()
    heartbeat = Heartbeat(has_database_url=bool(database_url), model_choices=settings.model_choices)
    with connected(url) as redis, beating(redis, heartbeat, settings.data_dir, settings.lease_s):
        supervisor = Supervisor(redis, url, open_database(database_url, settings.data_dir), heartbeat)
        # Recorded, not raised: a library could catch the exception, and the worker would keep running.
        received_signals: list[int] = []
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop_signal, lambda number, _: received_signals.append(number))
        with closing(supervisor), repeating(supervisor.update_children, _POLL_INTERVAL_S, _RETRY_DELAY_S) as task:
            while not received_signals:
                if supervisor.startup_error:
                    raise FewframesError(supervisor.startup_error)
                heartbeat.is_supervisor_healthy = task.has_succeeded_within(settings.lease_s)
                time.sleep(_POLL_INTERVAL_S)


def check_worker(settings: ServerSettings) -> None:
    """Raises unless a worker on this host, which in Docker is this container, takes jobs."""
    with connected(settings.redis_url.get_secret_value()) as redis:
        heartbeats = [beat for beat in live_workers(redis) if beat.host == socket.gethostname()]
    if not any(beat.device and beat.is_supervisor_healthy for beat in heartbeats):
        raise FewframesError("no worker on this host is taking jobs")
