"""Logging in and out."""

import hmac
import re
import time

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from limits import RateLimitItemPerMinute

from fewframes_studio.reports.wording import roughly
from fewframes_studio.server.dashboard.context import context

pages = Blueprint("login", __name__)

_ATTEMPTS = RateLimitItemPerMinute(10, 5)
"""For each address. Behind a proxy, everyone shares one."""
_OPEN_FILES = ("dashboard.css", "icon.svg")
_OWN_PAGE = re.compile(r"/dashboard/[\w/.%?&=+-]*", re.ASCII)


def validate_session() -> None:
    """Remove `is_admin` from a cookie whose session has been revoked or has expired."""
    if session.get("is_admin") and not context().sessions.is_active(session.get("id", "")):
        del session["is_admin"]


def require_login() -> ResponseReturnValue | None:
    is_open_file = request.endpoint == "dashboard.static" and (request.view_args or {})["filename"] in _OPEN_FILES
    if session.get("is_admin") or is_open_file or request.endpoint == "dashboard.login.log_in":
        return None
    wanted = request.full_path.rstrip("?") if request.method == "GET" else None
    return redirect(url_for("dashboard.login.log_in", next=wanted), 303)


@pages.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("login.html")
    logins, address = context().logins, request.remote_addr or ""
    # Counted before it is checked, so that guesses sent all at once count too.
    if not logins.hit(_ATTEMPTS, address):
        wait = max(1, logins.get_window_stats(_ATTEMPTS, address).reset_time - time.time())
        page = render_template("login.html", error=f"Too many attempts. Try again in {roughly(wait)}.")
        return page, 429, {"Retry-After": f"{wait:.0f}"}
    if not hmac.compare_digest(request.form.get("password", "").encode(), context().password.encode()):
        return render_template("login.html", error="That is not the password."), 403
    logins.clear(_ATTEMPTS, address)
    _end_session()
    session["id"] = context().sessions.create_session()
    session["is_admin"], session.permanent = True, True
    wanted = request.args.get("next", "")
    is_ours = _OWN_PAGE.fullmatch(wanted) and ".." not in wanted
    return redirect(request.script_root + wanted if is_ours else url_for("dashboard.projects.index"), 303)


@pages.post("/logout")
def log_out() -> ResponseReturnValue:
    _end_session()
    return redirect(url_for(".log_in"), 303)


def _end_session() -> None:
    context().sessions.revoke_session(session.get("id", ""))
    session.clear()
