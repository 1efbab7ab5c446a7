import pytest

from fewframes.store.database import open_database
from fewframes_studio.server.app import create_app
from fewframes_studio.server.dashboard.site import add_dashboard
from fewframes_studio.settings import ServerSettings
from tests.support.dashboard import log_in


@pytest.fixture
def database(tmp_path):
    database = open_database(None, tmp_path)
    yield database
    database.kw["bind"].dispose()


@pytest.fixture
def make_app(database, tmp_path):
    def make(**values):
        settings = ServerSettings(_env_file=None, data_dir=tmp_path, **{"dashboard_password": "sesame"} | values)
        app = create_app(database, settings.secret.get_secret_value())
        add_dashboard(app, database, settings)
        return app

    return make


@pytest.fixture
def http(make_app):
    http = make_app().test_client()
    log_in(http, "sesame")
    return http
