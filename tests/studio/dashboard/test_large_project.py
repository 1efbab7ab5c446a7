"""In Chromium, on stored data. Screenshots go to .screenshots/."""

import pytest
from playwright.sync_api import expect

from fewframes.store.database import open_database
from fewframes.store.lease import leased
from fewframes.store.step import Step
from tests.support.browser import new_page
from tests.support.dashboard import HOUR, served, shoot, store_large_project, stored_project, tab


@pytest.mark.slow
def test_a_thousand_videos_and_an_hour_on_the_timeline(tmp_path):
    with served(tmp_path) as (url, server, _), new_page() as page:
        page.goto(url)
        page.get_by_label("Dashboard password").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("No project is connected yet")
        shoot(page, "projects-empty")

        store_large_project(tmp_path)
        database = open_database(None, tmp_path)
        stored_project(database, 2, "News archive", "concepts", progress=Step(paces={"Indexing": 0.4}).model_dump())
        stored_project(database, 3, "Harbour", last_good_settings={"paused": True})
        with leased(database, 3, 60) as lease:
            lease.succeed(1000, {f"task {task}": "the download was answered with 404 Not Found" for task in (7, 8)})
        with leased(database, 2, 60) as lease:
            lease.note_progress("Indexing", 900, 1500)
            expect(page.locator(".state", has_text="Indexing")).to_contain_text("900 of 1,500, about")
            shoot(page, "projects-large")
            lease.succeed(1000, {})
        database.kw["bind"].dispose()

        page.get_by_role("link", name="Motorway cameras").click()
        expect(page.locator(".js-plotly-plot")).to_have_count(3)
        shoot(page, "overview-large")
        tab(page, "Settings")
        expect(page.locator(".empty")).to_contain_text("no longer connected in Label Studio")
        shoot(page, "error")
        tab(page, "Videos")
        expect(page.locator("tbody tr")).to_have_count(50)
        shoot(page, "videos-large")

        page.goto(f"{url}/projects/1/videos/v0?frame=47")
        shoot(page, "video-large")
        area = page.locator(".nsewdrag").last.bounding_box()
        page.mouse.move(area["x"] + area["width"] * 0.5, area["y"] + 30)
        page.mouse.down()
        page.mouse.move(area["x"] + area["width"] * 0.53, area["y"] + 30, steps=4)
        page.mouse.up()
        page.wait_for_function(f"() => timeline.data[3].x[0] > {HOUR * 0.49} && timeline.data[3].x.length > 500")
        shoot(page, "video-zoomed")
        page.get_by_role("button", name="Whole video").click()
        page.wait_for_function("() => timeline.data[3].x[0] < 200")
        page.get_by_role("link", name="Next frame").click()
        expect(page.get_by_alt_text("Frame 48")).to_have_js_property("naturalWidth", 1280)
        assert server.memory_info().rss < 200e6
