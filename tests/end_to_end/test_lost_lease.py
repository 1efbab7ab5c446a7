"""A round that has lost its lease writes nothing more to Label Studio."""

from contextlib import closing

import pytest

from fewframes.memo import Memo
from fewframes.store.database import open_database
from fewframes.store.lease import LeaseLostError, leased
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.settings import ServerSettings
from tests.support.studio import config


def test_a_write_after_a_takeover_is_refused(studio, admin, tmp_path, monkeypatch):
    monkeypatch.setattr(Link, "_ensure_webhook", lambda *_: None)  # No server is running.
    project = admin.create_project("Before the takeover", config())
    database = open_database(None, tmp_path)
    Schedule(database).hint(project["id"])
    settings = ServerSettings(data_dir=tmp_path, _env_file=None)
    backend = {"extra_params": "", "title": "fewframes", "url": settings.backend_url}
    with leased(database, project["id"], 60) as lease, closing(Client(studio.url, studio.token)) as client:
        Link(client, database, settings, lease, project, backend, print, Memo())
        Schedule(database).update(project["id"], lease_owner="another worker")
        with pytest.raises(LeaseLostError):
            client.patch(f"/api/projects/{project['id']}", {"title": "After the takeover"})
    database.kw["bind"].dispose()
    assert admin.reread(project)["title"] == "Before the takeover"
