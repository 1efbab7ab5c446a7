import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, event

from fewframes.store.chores import Chores, key_of
from fewframes.store.database import SCHEMA_REVISION, migration_config, open_database
from fewframes.store.incidents import Incidents
from fewframes.store.journal import Answer, Journal
from fewframes.store.lease import LeaseLostError, leased
from fewframes.store.lease_owners import expire_leases, fail_thread_leases, release_leases, set_process_uid
from fewframes.store.schedule import Schedule
from fewframes.store.step import Step
from fewframes.store.tables import Base, ChoreRow, TaskRow

PAYLOADS = [{"n": 0}, {"n": 1}]
JOB_KEYS = [key_of(payload) for payload in PAYLOADS]


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database(request, tmp_path):
    database = open_database(request.getfixturevalue("postgres_url") if request.param != "SQLite" else None, tmp_path)
    yield database
    with database.begin() as session:
        for table in Base.metadata.sorted_tables:
            session.execute(table.delete())
    database.kw["bind"].dispose()


def test_migrations_give_the_tables(database):
    with database() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []


def test_hints_during_a_round_cause_exactly_one_more(database):
    schedule = Schedule(database)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: schedule.hint(7, answers=1), range(8)))
    assert (schedule.due(), schedule.get(7).answers) == ([7], 8)
    with leased(database, 7, 5) as lease, leased(database, 7, 5) as second:
        schedule.update(7, companion_id=8)
        schedule.hint(8)
        schedule.hint(7, retrain=True)
        assert (second, schedule.due()) == (None, [])
        lease.succeed(60, {})
    assert schedule.due() == [7]
    with leased(database, 7, 5) as lease:
        assert lease.project.retrains == 1
        lease.succeed(60, {})
    assert (schedule.due(), schedule.get(7).retrains) == ([], 0)


def test_an_unfinished_round_stays_due_and_a_failing_one_backs_off(database):
    schedule = Schedule(database)
    schedule.hint(1)
    with leased(database, 1, 5):
        pass
    assert schedule.due() == [1]
    with leased(database, 1, 5) as lease:
        lease.fail({"round": "no"})
    assert (schedule.due(), schedule.get(1).problems) == ([], {"round": "no"})


def test_a_lease_is_renewed_and_a_worker_that_lost_it_finds_out(database):
    schedule = Schedule(database)
    schedule.hint(1)
    with leased(database, 1, 0.5) as lease:
        time.sleep(0.7)
        assert schedule.due() == []
        schedule.update(1, lease_owner="another worker")
        with pytest.raises(LeaseLostError):
            lease.renew()
    assert schedule.get(1).lease_owner == "another worker"


def test_the_journal_gives_the_latest_of_each_answer(database):
    journal, first, edited = Journal(database, "1-a"), Answer({}, {"v": 1}), Answer({}, {"v": 2})
    journal.record({("c", 1): first, ("c", 2): first})
    journal.record({("c", 1): edited, ("c", 2): None})
    assert Journal(database, "1-a").standing("c") == {1: edited}
    assert (journal.lost("c"), journal.lost("d")) == ({}, {("c", 1): edited})
    assert Journal(database, "1-b").standing("c") == {}


def test_problems_are_kept_with_their_times_after_they_are_over(database):
    def history():
        return [(row.subject, row.ended_at is not None) for row in Incidents(database, 1).latest(10)]

    Schedule(database).hint(1)
    Schedule(database).update(1, lease_owner="a dead worker", progress=Step(name="Training").model_dump())
    with leased(database, 1, 5) as lease:
        lease.succeed(0, {"task 1": "unreadable"})
        lease.fail({"round": "down"})
        lease.fail({"round": "down"})
        assert history() == [("round", False), ("task 1", False), ("worker", True)]
        lease.succeed(0, {"task 1": "unreadable"})
    with leased(database, 1, 5):
        assert history() == [("task 1", False), ("round", True), ("worker", True)]


def test_a_store_of_the_first_version_keeps_its_rows(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path}/fewframes.sqlite3")
    with engine.begin() as connection:
        command.upgrade(migration_config(connection), "1")
        connection.exec_driver_sql(
            "INSERT INTO projects VALUES (1,2,'1-a','T','{}','{}','',0,0,0,0,0,0,0,'',0,'','{}')"
        )
        connection.exec_driver_sql("INSERT INTO tasks VALUES (1,1,7,'','{}','{}')")
    engine.dispose()
    database = open_database(None, tmp_path)
    with database() as session:
        assert (session.get(TaskRow, (1, 1, 7)).id, Schedule(database).get(1).progress) == (7, {})
    database.kw["bind"].dispose()


def test_a_chore_goes_to_one_worker_and_comes_back_after_a_failure_or_a_death(database):
    chores, orders = Chores(database), [{"n": 0}, {"n": 1}, {"n": 2}]
    first, second, third = map(key_of, orders)
    Schedule(database).hint(1)
    assert chores.post(1, "index", orders) and not chores.post(1, "index", orders)
    with chores.taken(1, first, 0.3) as ours:
        time.sleep(0.5)
        with chores.taken(1, first, 0.3) as theirs:
            assert (ours.order, theirs, chores.next_due("index").key) == (orders[0], None, second)
    with chores.taken(1, second, 5) as attempt:
        attempt.is_done = False
    with chores.taken(1, second, 5) as attempt:
        attempt.error = "no model"
    with database.begin() as session:
        session.get(ChoreRow, (1, third)).holder = "a dead worker"
    with chores.taken(1, third, 5) as attempt:
        assert (attempt, chores.next_due("index")) == (None, None)
    assert sorted(chore.error[:8] for chore in chores.of(1)) == ["no model", "the proc"]
    time.sleep(1.1)
    assert chores.next_due("index").key == second


def test_a_flood_of_hints_waits_for_its_end_but_a_burst_does_not(database, monkeypatch):
    schedule, now = Schedule(database), time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    schedule.hint(1)
    schedule.update(1, due_at=now + 30)
    for count, due in ((10, [1]), (5, [])):
        for _ in range(count):
            schedule.hint(1, answers=1)
        assert (schedule.due(), schedule.is_flooded(1)) == (due, not due)
    now += 1
    assert (schedule.due(), schedule.is_flooded(1)) == ([1], False)


def test_news_that_can_wait_is_gathered_and_holds_up_no_answer(database, monkeypatch):
    schedule, now = Schedule(database), time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    for project in (1, 2):
        schedule.hint(project)
        schedule.update(project, changed=False, due_at=now + 30)
        schedule.hint_within(project, 5)
    schedule.hint(2, answers=1)
    for due in ([], [2], [2], [1, 2]):
        assert sorted(schedule.due()) == due
        now += 2
        for project in (1, 2):
            schedule.hint_within(project, 5)


def test_a_round_that_kills_every_worker_backs_off(database):
    schedule, taken = Schedule(database), []
    schedule.hint(1)
    for _ in range(4):
        schedule.update(1, lease_owner="a dead worker", lease_until=0)
        with leased(database, 1, 5) as lease:
            taken.append(lease is not None)
    assert (taken, schedule.due()) == ([True, True, True, False], [])


def test_the_spare_lane_takes_only_what_is_held_up_by_other_work(database):
    chores = Chores(database)
    for project_id in (1, 2):
        Schedule(database).hint(project_id)
    chores.post(1, "index", [{"n": 0}, {"n": 1}])
    chores.post(1, "score", [{"n": 2}])
    assert chores.next_due("spare") is None
    with chores.taken(1, key_of({"n": 0}), 5):
        assert chores.next_due("spare") is None
        chores.post(2, "index", [{"n": 3}])
        assert [chores.next_due(lane).content["n"] for lane in ("spare", "score")] == [3, 2]


def test_the_schema_revision_is_that_of_the_latest_migration():
    assert ScriptDirectory.from_config(migration_config(None)).get_current_head() == SCHEMA_REVISION


def test_a_current_database_is_opened_and_read_without_alembic_or_a_write_lock(tmp_path):
    open_database(None, tmp_path).kw["bind"].dispose()
    code = (
        "import pathlib, sys; from fewframes.store import database, schedule;"
        "print(schedule.Schedule(database.open_database(None, pathlib.Path())).all(), 'alembic' in sys.modules)"
    )
    with closing(sqlite3.connect(tmp_path / "fewframes.sqlite3")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "[] False\n"


def test_a_deleted_database_is_recreated(tmp_path):
    database = open_database(None, tmp_path / "data")
    Schedule(database).hint(1)
    (tmp_path / "data").rename(tmp_path / "deleted")
    Schedule(database).hint(2)
    assert [row.id for row in Schedule(database).all()] == [2]
    assert (tmp_path / "data" / "fewframes.sqlite3").exists()
    database.kw["bind"].dispose()


@pytest.fixture
def jobs(database):
    """Two index jobs of project 1, whose next round is not due."""
    Schedule(database).hint(1)
    Schedule(database).update(1, changed=False, due_at=time.time() + 600)
    jobs = Chores(database)
    jobs.post(1, "index", PAYLOADS)
    return jobs


@pytest.fixture
def process_uid():
    process_uid = uuid.uuid4().hex
    set_process_uid(process_uid)
    return process_uid


def test_a_finished_job_requests_a_round_which_is_due_after_the_last_job(database, jobs, monkeypatch):
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    for key, expected_due in zip(JOB_KEYS, ([], [1]), strict=True):
        with jobs.taken(1, key, 60, request_round=True):
            pass
        assert Schedule(database).get(1).changed
        assert Schedule(database).due() == expected_due


@pytest.mark.parametrize("failing_statement", ["UPDATE projects", "DELETE FROM chores"])
def test_deleting_a_job_and_requesting_its_round_are_atomic(database, jobs, failing_statement):
    @event.listens_for(database.kw["bind"], "after_cursor_execute")
    def exit_after_statement(connection, cursor, statement, *_):
        if statement.startswith(failing_statement):
            raise RuntimeError("exit")

    with pytest.raises(RuntimeError), jobs.taken(1, JOB_KEYS[0], 60, request_round=True):
        pass
    event.remove(database.kw["bind"], "after_cursor_execute", exit_after_statement)
    assert len(jobs.of(1)) == 2
    assert not Schedule(database).get(1).changed


@pytest.mark.parametrize(("error_type", "expected_failures"), [(SystemExit, 0), (GeneratorExit, 0), (OSError, 1)])
def test_a_job_that_exits_early_is_not_done(jobs, error_type, expected_failures):
    with pytest.raises(error_type), jobs.taken(1, JOB_KEYS[0], 60):
        raise error_type
    [row] = [row for row in jobs.of(1) if row.key == JOB_KEYS[0]]
    assert (row.holder, row.failures) == ("", expected_failures)


@pytest.mark.parametrize(("end_leases", "expected_failures"), [(expire_leases, 1), (release_leases, 0)])
def test_only_the_leases_of_an_ended_process_become_due(database, jobs, process_uid, end_leases, expected_failures):
    Schedule(database).hint(2)
    with leased(database, 1, 600), jobs.taken(1, JOB_KEYS[0], 600):
        set_process_uid(uuid.uuid4().hex)
        with leased(database, 2, 600), jobs.taken(1, JOB_KEYS[1], 600):
            end_leases(database, process_uid)
            assert Schedule(database).due() == [1]
            assert jobs.due()["index"].total() == 1
            with leased(database, 1, 600) as lease, jobs.taken(1, JOB_KEYS[0], 600):
                assert lease.project.failures == expected_failures
                assert sum(row.failures for row in jobs.of(1)) == expected_failures


def test_a_timeout_delays_the_round_and_the_inference_jobs_of_its_project_only(database, jobs, process_uid):
    Schedule(database).hint(2)
    for project_id in (1, 2):
        jobs.post(project_id, "score", [{"n": 2}])
    with leased(database, 1, 600) as lease:
        fail_thread_leases(database, threading.get_ident(), "no progress", 600)
        with pytest.raises(LeaseLostError):
            lease.renew()
    assert Schedule(database).due() == [2]
    assert list(+jobs.due()["score"]) == [(2, "score")]
    assert [row.cause for row in Incidents(database, 1).latest(5)] == ["no progress"]


def test_a_timeout_of_an_index_job_delays_that_job_only(database, jobs, process_uid):
    with jobs.taken(1, JOB_KEYS[0], 600):
        fail_thread_leases(database, threading.get_ident(), "no progress", 600)
    assert sorted(row.error for row in jobs.of(1)) == ["", "no progress"]
    assert jobs.next_due("index").key == JOB_KEYS[1]
