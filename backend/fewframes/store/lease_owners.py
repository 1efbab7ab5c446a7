"""Lease owner ids, and operations on all the project and job leases of one process.

An owner id starts with the unique id of its process. A PID would not do: containers that share a database reuse them.
"""

import threading
import time
import uuid

from sqlalchemy import select, update

from fewframes.store.database import Database
from fewframes.store.incidents import Incidents
from fewframes.store.tables import ChoreRow, ProjectRow

_MAX_BACKOFF_DOUBLINGS = 4

_process_uid = uuid.uuid4().hex


def set_process_uid(process_uid: str) -> None:
    """Adopt the id by which the parent process releases the leases of this one."""
    global _process_uid
    _process_uid = process_uid


def create_owner_id() -> str:
    return _get_owner_prefix(threading.get_ident()) + uuid.uuid4().hex


def expire_leases(database: Database, process_uid: str) -> None:
    """Make the work of a crashed process due. The owner ids stay, so that the next worker counts a failure."""
    projects = update(ProjectRow).where(ProjectRow.lease_owner.startswith(process_uid))
    jobs = update(ChoreRow).where(ChoreRow.holder.startswith(process_uid))
    with database.begin() as session:
        # The other projects that are due go first.
        session.execute(projects.values(lease_until=0, due_at=time.time()))
        session.execute(jobs.values(not_before=0))


def release_leases(database: Database, process_uid: str) -> None:
    """Make the work of a process that was stopped on purpose due, without counting a failure."""
    projects = update(ProjectRow).where(ProjectRow.lease_owner.startswith(process_uid))
    jobs = update(ChoreRow).where(ChoreRow.holder.startswith(process_uid))
    with database.begin() as session:
        session.execute(projects.values(lease_owner="", lease_until=0))
        session.execute(jobs.values(holder="", not_before=0))


def fail_thread_leases(database: Database, thread_id: int, cause: str, backoff_s: float) -> None:
    """Release the leases that the thread `thread_id` of this process holds, with the error `cause`.

    The work is retried after `backoff_s`, doubled for each earlier failure.
    """

    def get_retry_time(failure_count: int) -> float:
        return time.time() + backoff_s * (1 << min(failure_count, _MAX_BACKOFF_DOUBLINGS))

    prefix = _get_owner_prefix(thread_id)
    own_projects = select(ProjectRow).where(ProjectRow.lease_owner.startswith(prefix)).with_for_update()
    own_jobs = select(ChoreRow).where(ChoreRow.holder.startswith(prefix)).with_for_update()
    with database.begin() as session:
        projects = session.scalars(own_projects).all()
        jobs = session.scalars(own_jobs).all()
        # A project's other inference jobs run the same detector, and each would block a worker in turn.
        project_ids = [project.id for project in projects] + [job.project_id for job in jobs if job.kind == "score"]
        inference_jobs = update(ChoreRow).filter_by(kind="score", holder="").where(ChoreRow.project_id.in_(project_ids))
        session.execute(inference_jobs.values(not_before=get_retry_time(0)))
        for project in projects:
            project.lease_owner = ""
            project.lease_until = 0
            project.not_before = get_retry_time(project.failures)
            project.failures += 1
            project.problems = {**project.problems, "round": cause}
        for job in jobs:
            job.holder = ""
            job.not_before = get_retry_time(job.failures)
            job.failures += 1
            job.error = cause
    for project in projects:
        Incidents(database, project.id).record({"round": cause}, are_all=False)


def _get_owner_prefix(thread_id: int) -> str:
    return f"{_process_uid}-{thread_id}-"
