"""Makes `/health` fail while the dispatcher does."""

from flask import Flask, request
from flask.typing import ResponseReturnValue

from fewframes.repeating import PeriodicTask

_MAX_DISPATCH_AGE_S = 60
"""Label Studio disconnects a backend whose health check fails, so a restart of Redis or a lock wait is tolerated."""


def add_dispatcher_check(app: Flask, dispatcher: PeriodicTask) -> None:
    @app.before_request
    def check_dispatcher() -> ResponseReturnValue | None:
        if request.path == "/health" and not dispatcher.has_succeeded_within(_MAX_DISPATCH_AGE_S):
            return {"status": "DOWN", "error": "jobs cannot be started: see the server's log"}, 503
        return None
