"""Logging in to the dashboard, and stored projects of a size that real rounds would take days to make."""

import re
import time
from contextlib import contextmanager

import numpy as np
import psutil
from playwright.sync_api import expect

from fewframes.loop.timeline import Timeline, Timelines
from fewframes.selection.reason import Reason
from fewframes.store.database import open_database
from fewframes.store.reports import Reports
from fewframes.store.schedule import Schedule
from fewframes.store.tables import VideoRow
from fewframes.tracks.track import Track
from fewframes.video.library import Library
from fewframes_studio.demo.processes import HOST, free_port, running
from fewframes_studio.reports.boxes import BoxReport, Effort, Marks
from tests.support import clips
from tests.support.environments import ROOT
from tests.support.studio import FEWFRAMES, run_redis

HOUR = 30 * 3600
expect.set_options(timeout=30_000)


def token_in(page):
    return re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]


def log_in(http, password, url="/dashboard/login"):
    """With Flask's test client or a session of requests."""
    return http.post(url, data={"password": password, "csrf_token": token_in(http.get(url))})


def shoot(page, name):
    page.wait_for_function(
        "() => [...document.querySelectorAll('[data-chart], #timeline')].every((c) => c.querySelector('svg'))"
    )
    page.screenshot(path=ROOT / ".screenshots" / f"dashboard-{name}.png", full_page=True)


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name, exact=True).click()
    expect(page.locator(".tabs [aria-current]")).to_have_text(name)


def stored_project(database, project_id, title, mode="boxes", **values):
    schedule = Schedule(database)
    schedule.hint(project_id)
    idle = {"changed": False, "due_at": 2**40}
    schedule.update(project_id, identity=f"{project_id}-a", title=title, mode=mode, **idle | values)


def large_project(database, data_dir, project_id, videos=1000, frames=HOUR):
    """Only the video `v0` has a timeline: `frames` long, with a cut every 4 s and ten boxes a frame."""
    random, reports = np.random.default_rng(0), Reports(database, project_id)
    labelled, queued = np.split(random.choice(frames, frames // 200, replace=False), [frames // 250])
    reasons = dict.fromkeys([*labelled.tolist(), *queued.tolist()], Reason(by="auto", beats=0.9))
    marks = Marks(labelled=sorted(labelled.tolist()), queued=sorted(queued.tolist()), reasons=reasons)
    signals = (random.random((3, frames)) ** 30 * random.random(frames) ** 30).astype(np.float16)
    numbers, timelines = np.arange(frames) + 1, Timelines(data_dir / "projects" / f"{project_id}-a")
    corners = random.random((10, 2)) * 0.8
    boxes = np.hstack([corners, corners + 0.15])
    tracks = [Track(n % 2, numbers - 1, np.tile(box, (frames, 1)), np.ones(frames)) for n, box in enumerate(boxes)]
    timeline = Timeline(*signals, np.ones(frames, bool), numbers / 30, numbers, np.arange(120, frames, 120))
    report = BoxReport(
        classes=["person", "car"],
        videos=videos,
        human_frames=4000,
        queued_frames=60,
        f1=0.95,
        target=0.98,
        frames_needed=2500,
        quality={count: 1 - 0.5 * (count / 10) ** -0.385 for count in range(10, 4001, 10)},
        efforts=[
            Effort(answers=166 * n, kept=40 * n, adjusted=90, deleted=30, drawn=50, seconds=9 + 30 / n)
            for n in range(1, 25)
        ],
        recent=Effort(answers=4000, kept=90, adjusted=8, deleted=2, drawn=4, seconds=10.2),
    )
    rows = [
        VideoRow(
            project_id=project_id,
            fingerprint=f"v{index}",
            task_id=index + 1,
            title=f"camera-{index:04}.mp4",
            frames=frames,
            seconds=frames / 30,
            human_frames=len(labelled),
            queued_frames=len(queued) if index == 0 else 0,
            f1=0.9 + index / videos / 10,
            frames_needed=index % 7,
            marks=(marks if index == 0 else Marks()).model_dump(mode="json"),
        )
        for index in range(videos)
    ]
    stored_project(database, project_id, "Motorway cameras", headline=report.headline)
    reports.write(report)
    reports.write_videos(rows, ())
    timelines.write("v0", timeline, tracks)
    timelines.write_scores("v0", signals.sum(axis=0))


def store_large_project(folder, videos=1000):
    """As project 1. The pictures are from a short full-HD clip, whose frame 48 is the last of its group."""
    database = open_database(None, folder)
    large_project(database, folder, 1, videos)
    database.kw["bind"].dispose()
    pictures = [np.roll(clips.backdrop(0, (1920, 1080)), 9 * frame, 1) for frame in range(48)]
    clip = clips.encode(folder / "hd.mp4", pictures, options={"preset": "veryfast", "g": "48"})
    (folder / "videos").mkdir()
    Library(folder).index(clip.rename(folder / "videos" / "v0"), "v0")


@contextmanager
def served(folder, **overrides):
    """Yields the dashboard's address, the server's process and its seconds to start. No worker runs."""
    with run_redis(folder) as redis_url:
        port, started = free_port(), time.monotonic()
        environment = {
            "FEWFRAMES_DATA_DIR": str(folder),
            "FEWFRAMES_DASHBOARD_PASSWORD": "sesame",
            "REDIS_URL": redis_url,
            "LABEL_STUDIO_URL": f"http://{HOST}:{port}/no-label-studio",
            "LABEL_STUDIO_API_KEY": "unused",
            **overrides,
        }
        with running([*FEWFRAMES, "serve", "--port", str(port)], folder / "server.log", environment, port) as server:
            yield f"http://{HOST}:{port}/dashboard", psutil.Process(server.pid), time.monotonic() - started
