"""Who may call the server. Every route needs FEWFRAMES_SECRET unless it is marked `guards_itself`."""

import hmac

from flask import current_app, request
from werkzeug.exceptions import Forbidden, MisdirectedRequest, Unauthorized

from fewframes.errors import InputError
from fewframes_studio.hosts import is_loopback, is_loopback_url
from fewframes_studio.settings import ServerSettings

_MARK = "guards_itself"


def guards_itself[Guarded](view_or_blueprint: Guarded) -> Guarded:
    """For what has a secret of its own, such as a login or a token in its path, or has nothing to hide."""
    setattr(view_or_blueprint, _MARK, True)
    return view_or_blueprint


def check_request(secret: str) -> None:
    handlers = [
        current_app.view_functions.get(request.endpoint or ""),
        *map(current_app.blueprints.get, request.blueprints),
    ]
    if any(hasattr(handler, _MARK) for handler in handlers):
        return
    # Any web page can post to loopback, and by DNS rebinding read the reply. Browsers say whose page it is.
    if "Origin" in request.headers:
        raise Forbidden("this route is for Label Studio's server, and not for web pages")
    password = (request.authorization and request.authorization.password) or ""
    if secret and not hmac.compare_digest(password.encode(), secret.encode()):
        raise Unauthorized("use basic authentication, with FEWFRAMES_SECRET as the password")


def check_host_name(settings: ServerSettings) -> None:
    """For pages. Without a secret only this machine is served, so another name is DNS rebinding or a stray proxy."""
    if not settings.secret.get_secret_value() and not is_loopback_url(request.host_url):
        raise MisdirectedRequest(
            "To reach the dashboard under this name, set FEWFRAMES_PUBLIC_URL and FEWFRAMES_SECRET."
        )


def check_exposure(settings: ServerSettings, host: str) -> None:
    """Refuses to start where other machines could reach the backend's routes without a secret."""
    secret = settings.secret.get_secret_value()
    advice = "set FEWFRAMES_SECRET to a password for Label Studio to send"
    if not secret and not is_loopback(host):
        raise InputError(f"to listen on {host}, {advice}")
    if not secret and settings.public_url and not is_loopback_url(settings.public_url):
        raise InputError(f"to be reached at FEWFRAMES_PUBLIC_URL, {advice}")
