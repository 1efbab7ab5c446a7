"""What the pages work with."""

from pathlib import Path

from flask import current_app, g, request
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from fewframes.store.database import Database
from fewframes.store.reports import Reports
from fewframes.store.schedule import Schedule
from fewframes.store.tables import ProjectRow
from fewframes_studio.server.dashboard.exports import Exports
from fewframes_studio.server.dashboard.sessions import SessionStore
from fewframes_studio.server.password import dashboard_password
from fewframes_studio.settings import ServerSettings

PAGE_SIZE = 50


class Context:
    """Lives as long as the server."""

    NAME = "fewframes"

    def __init__(self, database: Database, settings: ServerSettings) -> None:
        self.database, self.settings, self.schedule = database, settings, Schedule(database)
        self.password, self.logins = dashboard_password(settings), FixedWindowRateLimiter(MemoryStorage())
        self.exports = Exports()
        self.sessions = SessionStore(settings.data_dir)

    def close(self) -> None:
        self.exports.close()


def context() -> Context:
    found: Context = current_app.extensions[Context.NAME]
    return found


def project() -> ProjectRow:
    """Of any route with a `project_id`."""
    row: ProjectRow = g.project
    return row


def project_folder() -> Path:
    return context().settings.project_folder(project().identity)


def reports() -> Reports:
    return Reports(context().database, project().id)


def page_number() -> int:
    """Of a long list, from 1."""
    return min(max(1, request.args.get("page", 1, int)), 10**6)
