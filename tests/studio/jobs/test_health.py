import signal
import threading
from contextlib import closing
from unittest import mock

import pytest
from redis import Redis

from fewframes.errors import FewframesError
from fewframes.store.database import open_database
from fewframes_studio.jobs import dispatcher, redis_queue, worker
from fewframes_studio.jobs.heartbeat import Device, live_workers
from fewframes_studio.jobs.supervisor import Supervisor
from fewframes_studio.server import health
from fewframes_studio.server.app import create_app
from fewframes_studio.settings import ServerSettings
from tests.support.studio import run_redis, wait_for


@pytest.fixture
def own_redis_url(tmp_path):
    with run_redis(tmp_path) as url:
        yield url


def test_health_fails_while_the_dispatcher_does_and_recovers(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "_MAX_DISPATCH_AGE_S", 0.5)
    monkeypatch.setattr(dispatcher, "_PAUSE_AFTER_ERROR_S", 0)
    database = open_database(None, tmp_path)
    app = create_app(database)
    runner = mock.Mock(dispatcher.Runner)
    runner.check.side_effect = OSError("too many open files")
    with dispatcher.dispatching(database, runner) as task:
        health.add_dispatcher_check(app, task)
        wait_for(lambda: app.test_client().get("/health").status_code == 503, every=0.05)
        runner.check.side_effect = None
        wait_for(lambda: app.test_client().get("/health").json == {"status": "UP"}, every=0.05)
    database.kw["bind"].dispose()


def test_the_worker_check_fails_while_the_supervisor_does_and_recovers(tmp_path, own_redis_url, monkeypatch):
    settings = ServerSettings(_env_file=None, data_dir=tmp_path, REDIS_URL=own_redis_url, lease_s=0.5)
    database = open_database(None, tmp_path)
    can_start_processes = threading.Event()
    signal_handlers = {}

    def update_children(supervisor):
        supervisor._heartbeat.device = Device(description="CPU")
        if not can_start_processes.is_set():
            raise OSError("cannot allocate memory")

    monkeypatch.setattr(Supervisor, "update_children", update_children)
    monkeypatch.setattr(ServerSettings, "export_to_environment", lambda _: None)
    monkeypatch.setattr(worker, "open_database", lambda *_: database)
    monkeypatch.setattr(signal, "signal", signal_handlers.__setitem__)
    thread = threading.Thread(target=worker.work, args=[settings], daemon=True)
    thread.start()
    with closing(Redis.from_url(own_redis_url)) as redis:
        wait_for(
            lambda: any(beat.device and not beat.is_supervisor_healthy for beat in live_workers(redis)), every=0.05
        )
        with pytest.raises(FewframesError, match="no worker"):
            worker.check_worker(settings)
        can_start_processes.set()
        wait_for(lambda: any(beat.is_supervisor_healthy for beat in live_workers(redis)), every=0.05)
        signal_handlers[signal.SIGTERM](signal.SIGTERM, None)
        thread.join(60)
        assert live_workers(redis) == []
    database.kw["bind"].dispose()


def test_an_idle_rq_worker_has_no_pubsub_thread_to_wait_for_on_exit(own_redis_url):
    with closing(Redis.from_url(own_redis_url)) as redis:
        redis_queue.take_jobs(own_redis_url, ["index"], until_idle_s=1)
        commands = redis.info("commandstats")
    assert "cmdstat_hset" in commands
    assert "cmdstat_subscribe" not in commands
