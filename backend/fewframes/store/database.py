"""Opening the store, and bringing its tables up to date."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.orm import Session, sessionmaker

from fewframes.files import make_private_directory

if TYPE_CHECKING:
    from alembic.config import Config

Database = sessionmaker[Session]

SCHEMA_REVISION = "3"
"""The revision of the latest migration. A database that has it is opened without Alembic and without a write lock."""

_KEPT_CONNECTIONS = 12
"""One for each of the server's threads, as opening one is slow."""
_MIGRATING = threading.Lock()
"""Alembic keeps its state in a module."""


def open_database(url: str | None, data_dir: Path) -> Database:
    """SQLite in `data_dir`, unless a URL is given."""
    make_private_directory(data_dir)
    address = make_url(url or "sqlite://").set(database=None if url else str(data_dir / "fewframes.sqlite3"))
    if address.drivername in ("postgres", "postgresql"):
        address = address.set(drivername="postgresql+psycopg")
    _migrate(address)
    engine = _engine(address, pool_pre_ping=True, pool_size=_KEPT_CONNECTIONS)
    if engine.dialect.name == "sqlite":
        _outlast_deletion(engine, Path(str(address.database)))
    return sessionmaker(engine, expire_on_commit=False)


def _engine(address: URL, **options: Any) -> Engine:
    engine = create_engine(address, hide_parameters=True, **options)
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: Any, _: object) -> None:
    # With a write-ahead log, the server's reads never wait for a worker.
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
    connection.execute("PRAGMA secure_delete=ON")  # Deleted rows are overwritten in the file.


def _outlast_deletion(engine: Engine, path: Path) -> None:
    """An open connection would go on with a deleted file, and each process with a store of its own."""

    def inode() -> int | None:
        try:
            return path.stat().st_ino
        except FileNotFoundError:
            return None

    @event.listens_for(engine, "do_connect")
    def make_anew(_: object, record: Any, *__: object) -> None:
        make_private_directory(path.parent)
        _migrate(engine.url)
        record.info["inode"] = inode()

    @event.listens_for(engine, "checkout")
    def check(_: object, record: Any, *__: object) -> None:
        if record.info["inode"] != inode():
            raise DisconnectionError


def _migrate(address: URL) -> None:
    with _MIGRATING, _engine(address, poolclass=NullPool).connect() as connection:
        if _read_revision(connection) == SCHEMA_REVISION:
            return
        from alembic import command

        # The server and its workers may start at the same moment.
        lock = "BEGIN IMMEDIATE" if connection.dialect.name == "sqlite" else "SELECT pg_advisory_xact_lock(9090)"
        connection.execute(text(lock))
        command.upgrade(migration_config(connection), "head")
        connection.commit()


def _read_revision(connection: Connection) -> str | None:
    has_table = inspect(connection).has_table("alembic_version")
    revision = connection.scalar(text("SELECT version_num FROM alembic_version")) if has_table else None
    connection.rollback()  # A migration must not see a snapshot from before it has the lock.
    return revision


def migration_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "fewframes.store:migrations")
    return config
