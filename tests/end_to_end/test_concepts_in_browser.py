"""Three people tag shots in Chromium, and the admin looks on. Screenshots go to .screenshots/."""

import zipfile

from playwright.sync_api import expect

from tests.end_to_end.test_concepts import answer, exported
from tests.support.browser import label_all_tasks, log_in_to_studio
from tests.support.dashboard import shoot, tab
from tests.support.environments import ROOT
from tests.support.films import concept_config, concepts_project

KEYS = {"Positive": "1", "Negative": "2", "Skip": "3"}
NASTY = {"<script>alert(1)</script>": "<img src=x onerror=alert(1)>", "=1+1": ""}


class Annotator:
    def __init__(self, studio, browser, companion):
        self.api, self._studio, self._companion = studio.sign_up(), studio, companion
        self.email = self.api.get("/api/current-user/whoami")["email"]
        self.page = log_in_to_studio(browser.new_page(viewport={"width": 1366, "height": 768}), studio.url, self.email)

    def open(self):
        """The task that they are now looking at."""
        label_all_tasks(self.page, self._studio.url, self._companion)
        self.page.wait_for_function("document.querySelector('.ff-shot img')?.naturalWidth > 0")
        return self.api.next_task(self._companion)

    def submit(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        with self.page.expect_response(lambda reply: "/annotations" in reply.url and reply.request.method == "POST"):
            self.page.keyboard.press("Control+Enter")


def test_both_views_a_retrain_a_disagreement_and_the_dashboard(studio, admin, backend, film, page, home, tmp_path):
    project = admin.create_project("Harbour <b>", concept_config(""))
    params = {"concepts": {"ball": "A yellow ball", **NASTY}, "neighbours": False, "grid_size": 12}
    backend.connect(project, **params)
    backend.settle(project)
    page.goto(f"{home}/projects/{project['id']}")
    for name in ("Gallery", "Teams", "Reports"):
        tab(page, name)
        expect(page.locator(".empty")).to_be_visible()
        shoot(page, f"concepts-{name.lower()}-empty")
    admin.add_videos(project, [film.path])
    backend.settle(project)
    companion = concepts_project(admin, project)
    first, second, third = (Annotator(studio, page.context.browser, companion) for _ in range(3))

    # Nothing is known at first, so the balls are spread through the queue until one is found.
    def balls_ahead():
        tasks = [task for task in admin.all_tasks(companion) if not task["annotations"]]
        ahead = sorted(tasks, key=lambda task: task["predictions"][0]["score"])[:4]
        return sum(film.truth(task) == ["Positive"] for task in ahead)

    assert balls_ahead() < 3
    while film.truth(admin.next_task(companion)) == ["Negative"]:
        answer(admin, companion, film)
    answer(admin, companion, film)
    backend.settle(project)
    assert balls_ahead() == 4

    doubted = first.open()
    expect(first.page.locator(".ff-banner")).to_contain_text("A yellow ball")
    assert first.page.locator(".ant-radio-checked").count() == 0
    first.page.wait_for_function("document.querySelector('.ff-shot video').currentTime > 0")
    first.page.screenshot(path=ROOT / ".screenshots" / "concept-single.png")
    first.submit(KEYS["Skip"])
    backend.settle(project)
    assert second.open()["id"] == doubted["id"]
    assert second.page.locator(".ant-radio-checked").count() == 0
    second.submit(KEYS["Negative"])
    backend.settle(project)
    # The first thinks again, which makes it a disagreement.
    [skip] = [a for a in admin.get(f"/api/tasks/{doubted['id']}/annotations/") if "Skip" in str(a["result"])]
    skip["result"][0]["value"]["choices"] = ["Positive"]
    first.api.patch(f"/api/annotations/{skip['id']}/", {"result": skip["result"]})
    backend.settle(project)
    assert third.open()["id"] == doubted["id"]
    third.submit(KEYS["Positive"])

    backend.connect(
        project,
        **params,
        view="grid",
        teams={"<script>": [first.email], "=1+1": [third.email, "x@example.com"]},
        team_share=0.05,
    )
    backend.settle(project)
    # A person is served the task that they hold until they submit it.
    while first.api.next_task(companion)["data"]["view"] == "single":
        answer(first.api, companion, film)
    backend.settle(project)
    grid, cells = first.open(), first.page.locator(".ff-cell")
    expect(cells).to_have_count(12)
    for cell, word in enumerate(film.truth(grid)):
        if word == "Positive":
            cells.nth(cell).click(position={"x": 100, "y": 60})
    picture = cells.last.locator("img")
    width = picture.bounding_box()["width"]
    cells.last.get_by_text("Enlarge").hover()
    assert picture.bounding_box()["width"] > 3 * width
    cells.last.get_by_text("Play").click()
    cells.last.locator("video").evaluate("video => { video.muted = true; return video.play() }")
    playing_at = cells.last.locator("video").evaluate("video => video.currentTime")
    assert film.shot_at(playing_at) == film.shot_at(grid["data"]["shots"][-1]["timestamp"])
    for key in "1n":  # A stray digit answers nothing.
        first.page.keyboard.press(key)
    first.page.screenshot(path=ROOT / ".screenshots" / "concept-grid.png")
    first.submit()
    tables = exported(backend, project, tmp_path / "out")
    assert len(tables["labels"]) > 12
    for row in tables["labels"]:
        assert (row["label"] == "Positive") == (film.shows[film.shot_at(float(row["start_s"]))] == "ball")
    time = str(round(doubted["data"]["shots"][0]["timestamp"], 3))
    settled = [(row["author"], row["answer"], row["pass"]) for row in tables["answers"] if row["key_frame_s"] == time]
    assert settled == [(first.email, "Positive", "1"), (second.email, "Negative", "2"), (third.email, "Positive", "3")]
    assert {row["concept"] for row in tables["top-shots"]} == {"ball", "<script>alert(1)</script>", "'=1+1"}
    look_at_the_dashboard(page, backend, project)


def look_at_the_dashboard(page, backend, project):
    page.reload()
    expect(page.locator("[data-chart]")).to_have_count(5)
    expect(page.locator("tbody td:first-child")).to_have_text(["ball", *NASTY])
    shoot(page, "concepts-reports")
    tab(page, "Teams")
    expect(page.locator("#teams .pill")).to_have_text(["Can download", "Share not done"])
    expect(page.locator("#teams .problem")).to_contain_text("x@example.com")
    shoot(page, "concepts-teams")
    tab(page, "Gallery")
    positives = page.locator(".shot").count()
    page.wait_for_function("() => [...document.querySelectorAll('.shot img')].every((image) => image.naturalWidth > 0)")
    shoot(page, "concepts-gallery")
    page.locator(".shot").first.get_by_role("button", name="Skip").click()
    expect(page.locator(".shot")).to_have_count(positives - 1)
    page.get_by_role("link", name="Skip · 1").click()
    expect(page.locator(".shot")).to_contain_text("Overruled: Skip")
    page.get_by_label("Concept").select_option("=1+1")
    expect(page.locator("#gallery h2").first).to_have_text("=1+1")
    tab(page, "Downloads")
    page.get_by_role("button", name="Prepare").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download", exact=True).click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert b",overrule," in archive.read("answers.csv")
    assert backend.settle(project).problems == {}
