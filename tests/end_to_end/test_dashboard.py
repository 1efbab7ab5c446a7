"""The dashboard in Chromium, under a sub-path, on real rounds. Screenshots go to .screenshots/."""

import json
import zipfile

import psutil
import pytest
import requests
from playwright.sync_api import expect

from fewframes.store.reports import Reports
from fewframes.video.video import fingerprint_of
from tests.end_to_end.test_frame_loop import frame_of, open_tasks, start
from tests.support.dashboard import shoot, tab
from tests.support.stub_detector import block_training
from tests.support.studio import config, frame_result, wait_for

TITLE = "<script>alert(1)</script> =1+1"
CLASSES, ESCAPED = ["<script>", "=1+1"], ["&lt;script&gt;", "=1+1"]


def correct(admin, frames, scene, seconds, origins):
    """Answer the next task, with `origins` for its two boxes as the editor would give them."""
    task = wait_for(lambda: admin.next_task(frames))
    result = frame_result(scene.boxes(frame_of(task)), CLASSES)
    admin.submit(task, [{**r, "origin": origin} for r, origin in zip(result, origins, strict=True)], lead_time=seconds)
    return task


def click_frame(page, number):
    x = page.evaluate("(n) => { const x = timeline._fullLayout.xaxis; return x._offset + x.d2p(n); }", number)
    area = page.locator("#timeline").bounding_box()
    page.mouse.click(area["x"] + x, area["y"] + area["height"] * 0.8)
    expect(page.get_by_label("Frame", exact=True)).to_have_value(str(number))


def test_every_page_of_a_box_project(admin, backend, scene, page, home):
    project = admin.create_project(TITLE, config(ESCAPED))
    backend.connect(project, batch_size=4, labels_per_round=4, target_quality=0.999)
    backend.settle(project)
    page.get_by_role("link", name=TITLE).click()
    expect(page.locator("h1")).to_have_text(TITLE)
    for name, text in {
        "Overview": "Label two frames",
        "Videos": "No videos yet",
        "Problems": "Nothing has gone",
    }.items():
        tab(page, name)
        expect(page.locator("main")).to_contain_text(text)
        shoot(page, f"{name.lower()}-empty")

    # A problem is shown with its fix, without a reload, and stays after it is over.
    admin.add_videos(project, [scene.path])
    [broken] = admin.add_tasks(project, [{"data": {"clip": "<img src=x onerror=alert(1)>"}}])
    expect(page.locator("#state .problem")).to_contain_text(f"The file of task {broken} cannot be used")
    assert "Fix: Check that the video plays" in backend.command("status").stdout
    admin.delete(f"/api/tasks/{broken}")
    expect(page.locator("#problems .problem.over")).to_contain_text("over after")
    expect(page.locator("#state .problem")).to_have_count(0)
    shoot(page, "problems")

    frames = admin.frames_project(project)
    assert f'href="{home}/projects/{project["id"]}"' in frames["expert_instruction"]
    first = correct(admin, frames, scene, 20, ["manual"] * 2)
    backend.settle(project)
    with block_training(backend.folder / "data"):
        page.get_by_role("button", name="Retrain now").click()
        expect(page.locator("#state .pill")).to_have_text("Training")
    backend.settle(project)
    assert backend.learner(project)["trainings"] == 1
    assert len(correct(admin, frames, scene, 8, ["prediction", "prediction-changed"])["predictions"][0]["result"]) == 2
    correct(admin, frames, scene, 4, ["prediction"] * 2)
    backend.settle(project)
    tab(page, "Overview")
    figures = dict(zip(*(page.locator(f".tile {part}").all_inner_texts() for part in ("h2", ".figure")), strict=True))
    assert [figures[name] for name in ("Human frames", "Prefill accepted", "Time per frame")] == ["3", "75%", "8.0 s"]
    assert (
        f"estimated F1 {figures['Estimated F1']}, about {figures['Still to label'].split()[1]} more"
        in backend.command("status").stdout
    )
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    shoot(page, "overview")

    tab(page, "Videos")
    shoot(page, "videos")
    page.get_by_role("link", name="scene.mp4").click()
    shoot(page, "video")
    click_frame(page, frame_of(first) + 1)
    expect(page.locator("#why")).to_contain_text("It is from the first batch")
    assert set(page.locator(".box").all_inner_texts()) == set(CLASSES)
    picture, box = (page.locator(part).bounding_box() for part in (".picture img", ".box:has-text('script')"))
    assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(scene.truth[frame_of(first), 0, 0], abs=0.005)
    wanted = next(f for f in range(30, 60) if f not in map(frame_of, admin.all_tasks(frames)))
    click_frame(page, wanted + 1)
    expect(page.locator("#frame .pill")).to_have_text("Not chosen")
    shoot(page, "frame")
    page.get_by_role("button", name="Queue this frame").click()
    expect(page.locator("#why")).to_contain_text("An admin put it at the front")
    backend.settle(project)
    assert frame_of(open_tasks(admin, frames)[0]) == wanted

    page.goto(home)
    card = page.locator(".project", has_text=f"#{project['id']} ")
    card.get_by_role("button", name="Pause").click()
    expect(card.locator(".pill")).to_have_text("Paused")
    backend.settle(project)
    shoot(page, "projects")
    assert admin.next_task(frames) is None
    card.get_by_role("button", name="Resume").click()
    expect(card.get_by_role("button", name="Pause")).to_be_visible()
    backend.settle(project)
    assert frame_of(admin.next_task(frames)) == wanted

    card.get_by_role("link", name=TITLE).click()
    tab(page, "Downloads")
    shoot(page, "downloads-empty")
    with download(page, "mot") as archive:
        assert archive.read(next(n for n in archive.namelist() if n.endswith("labels.txt"))).decode().split() == CLASSES
    shoot(page, "downloads")


def download(page, format_name):
    row = page.locator(f"#export-{format_name}")
    row.get_by_role("button", name="Prepare").click()
    with page.expect_download(timeout=120_000) as started:
        row.get_by_role("link", name="Download").click(timeout=120_000)
    assert started.value.suggested_filename == f"script-alert-1-script-1-1-{format_name}.zip"
    return zipfile.ZipFile(started.value.path())


@pytest.mark.slow
def test_a_strategy_from_either_place_changes_the_next_round(studio, admin, backend, scene, page, home):
    project, frames = start(admin, backend, scene, "Strategies", batch_size=4)
    reports = Reports(backend.database, project["id"])

    def strategies_of_the_next_frames():
        """Skips empty the queue, and train nothing."""
        before = {frame_of(task) for task in backend.settle(project) and admin.all_tasks(frames)}
        for task in open_tasks(admin, frames):
            admin.submit(task, [], was_cancelled=True)
        backend.settle(project)
        reasons = reports.video(fingerprint_of(scene.path)).marks["reasons"]
        new = {frame_of(task) for task in admin.all_tasks(frames)} - before
        return {reasons[str(frame)]["by"] for frame in new}, new

    page.goto(f"{studio.url}/projects/{project['id']}/settings/ml")
    page.get_by_role("button", name="Machine learning model options").click()
    page.get_by_text("Edit", exact=True).click()
    # The form fills itself in after it has opened, over whatever has been typed by then.
    expect(page.locator("[name=extra_params]")).to_have_value('{"batch_size": 4}')
    page.wait_for_timeout(500)
    page.locator("[name=extra_params]").fill('{"strategy": "uniform", "batch_size": 4}')
    page.get_by_role("button", name="Save machine learning form").click()
    page.locator("[name=extra_params]").wait_for(state="detached")
    used, new = strategies_of_the_next_frames()
    assert used == {"uniform"}
    assert {10, 29, 49} <= new  # Midway between the first batch's 0, 20, 39 and 59.

    page.goto(f"{home}/projects/{project['id']}/settings")
    expect(page.get_by_role("radio", name="uniform")).to_be_checked()
    shoot(page, "settings")
    page.get_by_role("radio", name="random").check()
    page.get_by_label("Target quality").fill("1")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".notice")).to_contain_text("Nothing was saved. target_quality: Input should be less than 1")
    page.get_by_label("Target quality").fill("")
    page.get_by_label("Second looks").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".notice")).to_contain_text("Saved in Label Studio")
    [model] = admin.get("/api/ml", project=project["id"])
    assert json.loads(model["extra_params"]) == {"strategy": "random", "batch_size": 4, "second_looks": False}
    assert strategies_of_the_next_frames()[0] == {"random"}


@pytest.mark.slow
def test_the_link_in_the_instructions_is_kept_in_step_beside_the_admins_text(admin, backend, home):
    project = admin.create_project("Linked", config())
    backend.connect(project)
    row = backend.settle(project)
    path, link = f"/api/projects/{row.companion_id}", '<p><a href="{}">fewframes dashboard</a></p>'
    ours = link.format(f"{home}/projects/{project['id']}")
    for written, kept in (
        ("<p>Mine.</p>", f"<p>Mine.</p>{ours}"),
        (f"<p>A</p>{link.format('http://old.example/dashboard')}<p>B</p>", f"<p>A</p>{ours}<p>B</p>"),
    ):
        admin.patch(path, {"expert_instruction": written})
        backend.settle(project)
        assert admin.get(path)["expert_instruction"] == kept
    # As a proxy that strips the sub-path would ask.
    stripped = requests.get(f"{backend.url}/dashboard/projects/{project['id']}", allow_redirects=False)
    assert stripped.headers["Location"].startswith("/sub/path/dashboard/login?next=/dashboard/projects/")


@pytest.mark.slow
def test_every_format_downloads_and_a_failure_is_explained(admin, backend, scene, page, home):
    project, frames = start(admin, backend, scene, TITLE, ESCAPED, batch_size=2)
    page.goto(f"{home}/projects/{project['id']}/downloads")
    page.locator("#export-model").get_by_role("button", name="Prepare").click()
    expect(page.locator("#export-model .problem")).to_contain_text("no trained model yet", timeout=120_000)
    shoot(page, "downloads-failed")
    for _ in range(2):
        correct(admin, frames, scene, 5, ["manual"] * 2)
    backend.settle(project)
    for format_name, ending in {
        "coco": "default.json",
        "yolo": "data.yaml",
        "cvat": ".xml",
        "model": "templates.npz",
    }.items():
        with download(page, format_name) as archive:
            assert any(name.endswith(ending) for name in archive.namelist())
    assert not any("torch" in part.path for part in psutil.Process(backend.processes["server"].pid).memory_maps())


@pytest.mark.slow
def test_pause_closes_second_looks_and_resume_reopens_them(studio, admin, backend, scene):
    project, frames = start(admin, backend, scene, "Split", ESCAPED, batch_size=2, labels_per_round=50)
    other, judge = studio.sign_up(), studio.sign_up()
    task = correct(admin, frames, scene, 5, ["manual"] * 2)
    other.submit(task, [])
    for paused in (False, True, False):
        backend.connect(project, batch_size=2, labels_per_round=50, paused=paused)
        backend.settle(project)
        assert (judge.next_task(frames) or {}).get("id") == (None if paused else task["id"])
