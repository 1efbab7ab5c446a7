"""Running the server, with the dispatcher beside it."""

import logging
import signal
from contextlib import closing
from urllib.parse import urlsplit

from waitress.server import create_server

from fewframes.errors import FewframesError
from fewframes.limits import MOST_REQUEST_BYTES
from fewframes.store.database import open_database
from fewframes_studio.jobs.dispatcher import dispatching
from fewframes_studio.jobs.local import LocalRunner
from fewframes_studio.jobs.redis_queue import RedisRunner
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.server.access import check_exposure
from fewframes_studio.server.app import create_app
from fewframes_studio.server.catching_up import catching_up
from fewframes_studio.server.dashboard.site import add_dashboard
from fewframes_studio.server.health import add_dispatcher_check
from fewframes_studio.server.password import where_password_is
from fewframes_studio.settings import ServerSettings

logger = logging.getLogger(__name__)

_THREADS = 8
"""Several, because our own requests to Label Studio come back to us."""


def serve(settings: ServerSettings, host: str, port: int) -> None:
    secret, redis_url = settings.secret.get_secret_value(), settings.redis_url.get_secret_value()
    settings.export_to_environment()
    check_exposure(settings, host)
    Client.of(settings).close()  # Refuses a missing token now, and not in the first round.
    database = open_database(settings.database_url.get_secret_value(), settings.data_dir)
    app = create_app(database, secret)
    dashboard = add_dashboard(app, database, settings)
    try:
        server = create_server(
            app,
            host=host,
            port=port,
            threads=_THREADS,
            max_request_body_size=MOST_REQUEST_BYTES + 1,  # The least that it refuses.
            # Requests are taken with it or without, so a proxy may strip it or not.
            url_prefix=urlsplit(settings.public_url).path,
        )
    except (OSError, ValueError) as error:
        raise FewframesError(f"cannot listen on {host}:{port}: {error}") from error
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runner = RedisRunner(redis_url, settings.job_timeout_s) if redis_url else LocalRunner(database)
    with closing(server), closing(dashboard), dispatching(database, runner) as task, catching_up(settings, database):
        add_dispatcher_check(app, task)
        where = "by `fewframes worker`" if redis_url else "in a local worker"
        logger.info("listening on http://%s:%d; rounds are run %s", host, port, where)
        logger.info("the dashboard is at /dashboard; %s", where_password_is(settings))
        server.run()
