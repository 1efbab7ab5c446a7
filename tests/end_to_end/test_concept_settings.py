"""The settings form of a concept project, in Chromium and on real Label Studio. No round has to run for it."""

import json

import pytest
from playwright.sync_api import expect

from fewframes.store.database import open_database
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio.companion import identity_of
from tests.support.browser import new_page
from tests.support.dashboard import served, shoot

CONFIG = '<View><Video name="v" value="$v"/><Choices name="c" toName="v"><Choice value="boat"/></Choices></View>'


@pytest.mark.slow
def test_concepts_and_teams_are_saved_from_lines(studio, admin, tmp_path):
    project = admin.create_project("Concepts <b>", CONFIG)
    link = {"LABEL_STUDIO_URL": studio.url, "LABEL_STUDIO_API_KEY": studio.token}
    with served(tmp_path, **link) as (url, _, _), new_page() as page:
        model = admin.post("/api/ml/", {"project": project["id"], "url": url.removesuffix("/dashboard"), "title": "m"})
        database = open_database(None, tmp_path)
        Schedule(database).update(project["id"], identity=identity_of(project), title=project["title"], mode="concepts")
        database.kw["bind"].dispose()
        page.goto(f"{url}/projects/{project['id']}/settings")
        page.get_by_label("Dashboard password").fill("sesame")
        page.keyboard.press("Enter")
        concepts = "</textarea><script>: a tag\n=1+1"
        page.get_by_label("Concepts", exact=True).fill(concepts)
        page.get_by_label("Teams").fill("North: a@example.com, b@example.com")
        page.get_by_role("radio", name="most probable").check()
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".notice")).to_contain_text("Saved")
        expect(page.get_by_label("Concepts", exact=True)).to_have_value(concepts)
        shoot(page, "concept-settings")
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_role("switch", name="Paused")).to_be_checked()
        saved = admin.get(f"/api/ml/{model['id']}")["extra_params"]
        admin.delete(f"/api/projects/{project['id']}")
    assert json.loads(saved) == {
        "strategy": "relevance",
        "paused": True,
        "concepts": {"</textarea><script>": "a tag", "=1+1": ""},
        "teams": {"North": ["a@example.com", "b@example.com"]},
    }
