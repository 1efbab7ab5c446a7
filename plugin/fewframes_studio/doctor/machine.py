"""Checks of what fewframes itself runs on: the disk, the store, Redis, the workers and the GPU."""

import shutil
import tempfile
from collections.abc import Generator, Iterator

from redis import AuthenticationError
from sqlalchemy.exc import ArgumentError, DBAPIError

from fewframes.errors import FewframesError
from fewframes.store.database import open_database
from fewframes.store.schedule import Schedule
from fewframes.store.tables import ProjectRow
from fewframes_studio.doctor.finding import Finding
from fewframes_studio.jobs.heartbeat import Device, Heartbeat, live_workers
from fewframes_studio.jobs.redis_queue import connected
from fewframes_studio.settings import ServerSettings

_LEAST_FREE_GB = 1
_URL_FORM = "Write DATABASE_URL as postgresql://user:password@host/database, with the password percent-encoded"


def check_disk(settings: ServerSettings) -> Generator[Finding, None, bool]:
    """Returns whether the data folder can be written."""
    folder = settings.data_dir
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        fix = "Give this user the folder, or set FEWFRAMES_DATA_DIR to another"
        yield Finding("failed", "Disk", f"cannot write to {folder}: {error.strerror}", fix)
        return False
    free_gb = shutil.disk_usage(folder).free / 1e9
    cached_gb = sum(path.stat().st_size for path in folder.glob("features/**/*") if path.is_file()) / 1e9
    detail = f"{free_gb:.1f} GB free in {folder}"
    if free_gb < _LEAST_FREE_GB:
        yield Finding("failed", "Disk", f"only {detail}", "Free some space, or move FEWFRAMES_DATA_DIR")
    elif free_gb + cached_gb < settings.cache_gb + _LEAST_FREE_GB:
        yield Finding("warning", "Disk", f"{detail}, which the feature cache may fill", "Lower FEWFRAMES_CACHE_GB")
    else:
        yield Finding("ok", "Disk", detail)
    return True


def check_store(settings: ServerSettings) -> Generator[Finding, None, bool]:
    """Returns whether it can be read."""
    url = settings.database_url.get_secret_value()
    try:
        if url.count("@") > 1:  # The driver would quote the end of the password, as a host name.
            raise ValueError
        stored_projects(settings)
    except ImportError:
        yield Finding("failed", "Store", "the database's driver is missing", 'In a clone: pip install ".[postgres]"')
    except ArgumentError, ValueError:
        yield Finding("failed", "Store", "DATABASE_URL cannot be read", _URL_FORM)
    except DBAPIError as error:
        fix = (
            "Start the database, or correct DATABASE_URL"
            if url
            else "Check that this user may write fewframes.sqlite3. If it is damaged, move it away: it is rebuilt"
        )
        yield Finding("failed", "Store", str(error.orig).splitlines()[0], fix)
    else:
        yield Finding("ok", "Store", "at DATABASE_URL" if url else "SQLite, in the data folder")
        return True
    return False


def stored_projects(settings: ServerSettings) -> dict[int, ProjectRow]:
    database = open_database(settings.database_url.get_secret_value(), settings.data_dir)
    try:
        return {row.id: row for row in Schedule(database).all()}
    finally:
        database.kw["bind"].dispose()


def check_workers(settings: ServerSettings) -> Iterator[Finding]:
    """Redis, the workers, and the GPU of each."""
    if not (url := settings.redis_url.get_secret_value()):
        from fewframes_studio.jobs.device import describe_device  # Imports torch.

        yield Finding("ok", "Workers", "REDIS_URL is not set, so `fewframes serve` runs its own")
        yield _check_gpu(describe_device(), "")
        return
    try:
        with connected(url) as redis:
            workers = live_workers(redis)
    except FewframesError as error:
        fix = "Start Redis, or correct REDIS_URL. Without it, `fewframes serve` runs its own worker"
        if isinstance(error.__cause__, AuthenticationError):
            fix = "Put its password in REDIS_URL: redis://:password@host:6379/0"
        yield Finding("failed", "Redis", str(error), fix)
        yield Finding("skipped", "Workers", "they are found through Redis, and so are their GPUs")
        return
    yield Finding("ok", "Redis", "answers")
    if not workers:
        yield Finding("failed", "Workers", "no worker is running", "Start `fewframes worker`, with the same REDIS_URL")
    for worker in workers:
        yield _check_worker(worker, settings)
        if worker.device:
            yield _check_gpu(worker.device, f"on {worker.host}: ")


def _check_worker(worker: Heartbeat, settings: ServerSettings) -> Finding:
    name = f"worker {worker.pid} on {worker.host}"
    if not worker.mark_in(settings.data_dir).exists():
        fix = "Give the server, the workers and this command one shared FEWFRAMES_DATA_DIR"
        return Finding("failed", "Workers", f"{name} has another data folder than {settings.data_dir}", fix)
    if worker.has_database_url != bool(settings.database_url.get_secret_value()):
        fix = "Give the server, the workers and this command the same DATABASE_URL"
        return Finding("failed", "Workers", f"{name} has another store", fix)
    if other := [key for key, choice in settings.model_choices.items() if worker.model_choices.get(key) != choice]:
        fix = "Give the server, the workers and this command the same settings, or they redo each other's work"
        return Finding("warning", "Workers", f"{name} has another {' and '.join(other)}", fix)
    if not worker.is_supervisor_healthy:
        return Finding("failed", "Workers", f"{name} cannot start its child processes", "See its log for the cause")
    if worker.device is None:
        return Finding("warning", "Workers", f"{name} is still loading its models", "Wait, or see its log")
    return Finding("ok", "Workers", f"{name} takes jobs")


def _check_gpu(device: Device, where: str) -> Finding:
    return Finding("failed" if device.fix else "ok", "GPU", where + device.description, device.fix)
