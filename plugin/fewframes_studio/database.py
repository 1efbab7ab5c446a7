"""The database of the settings, for the duration of a command."""

from collections.abc import Iterator
from contextlib import contextmanager

from fewframes.store.database import Database, open_database
from fewframes_studio.settings import ServerSettings


@contextmanager
def connect_database(settings: ServerSettings) -> Iterator[Database]:
    """Open the database, and close its connections on exit."""
    database = open_database(settings.database_url.get_secret_value(), settings.data_dir)
    try:
        yield database
    finally:
        database.kw["bind"].dispose()
