"""The options of the downloads page."""

from queue import Queue

import pytest

from fewframes_studio.server.dashboard.exports import Exports
from tests.support.dashboard import stored_project, token_in


@pytest.mark.parametrize("is_checked", [False, True])
def test_the_checkbox_includes_unverified_videos(http, database, monkeypatch, is_checked):
    commands = Queue()
    monkeypatch.setattr(Exports, "_run", lambda _, arguments, target: commands.put(arguments))
    stored_project(database, 1, "Yard", mode="boxes")
    page = http.get("/dashboard/projects/1/downloads")
    assert '<input type="checkbox" name="include_unverified" form="act">' in page.text
    form = {"csrf_token": token_in(page)} | ({"include_unverified": "on"} if is_checked else {})
    http.post("/dashboard/projects/1/downloads/mot", data=form)
    assert commands.get(timeout=10) == ["export", "1", "--format", "mot", *["--include-unverified"] * is_checked]
