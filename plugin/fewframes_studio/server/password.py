"""The dashboard's password, and the key that signs its sessions."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from fewframes.errors import InputError
from fewframes_studio.settings import ServerSettings


def password_path(data_dir: Path) -> Path:
    return data_dir / "dashboard-password"


def dashboard_password(settings: ServerSettings) -> str:
    password = settings.dashboard_password.get_secret_value() or kept_secret(password_path(settings.data_dir), 12)
    if password == settings.secret.get_secret_value():
        raise InputError(
            "FEWFRAMES_DASHBOARD_PASSWORD must not be FEWFRAMES_SECRET, which Label Studio's users can read"
        )
    return password


def where_password_is(settings: ServerSettings) -> str:
    if settings.dashboard_password.get_secret_value():
        return "the password is set by FEWFRAMES_DASHBOARD_PASSWORD"
    return f"the password is in {password_path(settings.data_dir)}"


def session_key(settings: ServerSettings) -> bytes:
    """A new password ends every session, and a cookie is of no use for guessing the password."""
    key = kept_secret(settings.data_dir / "dashboard-key", 32)
    return hmac.digest(key.encode(), dashboard_password(settings).encode(), "sha256")


def kept_secret(path: Path, size: int) -> str:
    """Made of `size` random bytes on first use, for its owner alone to read."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(secrets.token_urlsafe(size), file=draft, flush=True)
            with suppress(FileExistsError):  # Of two processes that start together, the first wins.
                os.link(draft.name, path)
    if not (secret := path.read_text(encoding="utf-8").strip()):
        raise InputError(f"{path} is empty: remove it, and a new one is made")
    return secret
