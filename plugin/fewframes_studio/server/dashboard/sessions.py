"""The server's record of dashboard logins. A signed cookie alone could not be revoked."""

import hashlib
import secrets
import time
from datetime import timedelta
from pathlib import Path

SESSION_LIFETIME = timedelta(days=7)


class SessionStore:
    """Keeps an empty file for each session, so that logins and logouts survive a restart."""

    def __init__(self, data_directory: Path) -> None:
        self._directory = data_directory / "dashboard-sessions"

    def create_session(self) -> str:
        """Return the id of a new session, and delete the expired ones."""
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in self._directory.iterdir():
            if not _is_unexpired(path):
                path.unlink(missing_ok=True)
        session_id = secrets.token_urlsafe()
        self._get_path(session_id).touch(mode=0o600)
        return session_id

    def is_active(self, session_id: str) -> bool:
        return _is_unexpired(self._get_path(session_id))

    def revoke_session(self, session_id: str) -> None:
        self._get_path(session_id).unlink(missing_ok=True)

    def _get_path(self, session_id: str) -> Path:
        return self._directory / hashlib.sha256(session_id.encode()).hexdigest()


def _is_unexpired(path: Path) -> bool:
    try:
        return time.time() < path.stat().st_mtime + SESSION_LIFETIME.total_seconds()
    except FileNotFoundError:
        return False
