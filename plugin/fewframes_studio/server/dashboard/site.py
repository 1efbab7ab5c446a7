"""Putting the dashboard together: its pages, and what applies to them all."""

from urllib.parse import urlsplit

from flask import Blueprint, Flask, Response, abort, g, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, CSRFProtect
from werkzeug.exceptions import HTTPException

from fewframes.errors import FewframesError
from fewframes.limits import MOST_FORM_BYTES, MOST_LOGIN_BYTES
from fewframes.store.database import Database
from fewframes_studio.reports import wording
from fewframes_studio.server.access import check_host_name, guards_itself
from fewframes_studio.server.dashboard import charts, downloads, login, projects, settings_page
from fewframes_studio.server.dashboard.context import Context
from fewframes_studio.server.dashboard.modes import MODES
from fewframes_studio.server.dashboard.sessions import SESSION_LIFETIME
from fewframes_studio.server.password import session_key
from fewframes_studio.server.teams import team_downloads
from fewframes_studio.settings import ServerSettings

_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")
_HEADERS = {
    # Plotly writes inline styles. Scripts come only from our own files.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def add_dashboard(app: Flask, database: Database, settings: ServerSettings) -> Context:
    """Close the result when the server stops."""
    public = urlsplit(settings.public_url)
    app.config.update(
        SECRET_KEY=session_key(settings),
        SESSION_COOKIE_NAME="fewframes",
        # Cookies ignore ports, so without a path Label Studio on the same host would be sent this one.
        SESSION_COOKIE_PATH=f"{public.path}/dashboard",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=public.scheme == "https",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=SESSION_LIFETIME,
        WTF_CSRF_CHECK_DEFAULT=False,
        WTF_CSRF_TIME_LIMIT=None,
    )
    context = app.extensions[Context.NAME] = Context(database, settings)
    csrf = CSRFProtect(app)
    site = guards_itself(Blueprint("dashboard", __name__, "static", template_folder="templates"))

    @site.before_request
    def guard() -> ResponseReturnValue | None:
        login.validate_session()
        most_bytes = MOST_FORM_BYTES if session.get("is_admin") else MOST_LOGIN_BYTES
        request.max_content_length = request.max_form_memory_size = most_bytes
        check_host_name(settings)
        if request.content_length and request.mimetype not in _FORMS:
            abort(415, "The dashboard takes only its own forms.")
        if "\0" in request.path:  # PostgreSQL would fail on it.
            abort(404, "There is no such page.")
        refusal = login.require_login()
        if refusal is None:
            csrf.protect()
            projects.load_project()
        return refusal

    @site.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @site.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[str, int]:
        cause = "The form has expired. Go back, reload it and try again." if isinstance(error, CSRFError) else None
        return _error_page(error.name, cause or error.description), error.code or 500

    @site.errorhandler(FewframesError)
    def explain(error: FewframesError) -> tuple[str, int]:
        return _error_page("That did not work", str(error)), 502

    site.add_url_rule("/<path:_>", "missing", lambda _: abort(404, "There is no such page."))
    modes = [mode.pages for mode in MODES.values() if mode.pages]
    for pages in (login.pages, projects.pages, settings_page.pages, downloads.pages, charts.pages, *modes):
        site.register_blueprint(pages)
    app.register_blueprint(site, url_prefix="/dashboard")
    app.register_blueprint(team_downloads(context.schedule, settings))
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals |= {"studio_url": settings.label_studio_link, "modes": MODES}
    app.jinja_env.filters |= {
        word.__name__: word for word in (wording.ago, wording.clock, wording.roughly, wording.utc)
    }
    app.jinja_env.filters |= {"counted": wording.counted, "percent": "{:.0%}".format, "number": "{:,}".format}
    return context


def _error_page(heading: str, cause: str | None) -> str:
    return render_template(
        "error.html", heading=heading, cause=cause, frame="project.html" if "project" in g else "layout.html"
    )
