"""The tracks of six minutes and of an hour, in Label Studio's video editor in Chromium."""

import json
import statistics
import time
from pathlib import Path

from benchmarks.long_tracks import CONFIG, HOUR, RATE, repeated_tracks, tiny_video
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.protocol import MODEL_VERSION
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.video_results import write_tracks
from tests.support.browser import logged_in_page
from tests.support.studio import Studio

DRAWN = """() => (window.Konva?.stages ?? []).flatMap((stage) => stage.find("Rect")).filter((box) => box.stroke())"""
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def wait_for_boxes(page, count):
    page.wait_for_function(f"({DRAWN})().length === {count}", polling=20)
    page.evaluate(PAINTED)


def measure(data, work, studio, page, frames):
    admin, video, tracks = studio.admin, tiny_video(work / "video.mp4", frames), repeated_tracks(data, frames)
    started = time.perf_counter()
    result = write_tracks(tracks, (), Slots(video, RATE), parse_video_config(CONFIG))
    figures = {
        "thinning s": time.perf_counter() - started,
        "boxes": sum(len(track.frames) for track in tracks),
        "regions": len(result),
        "keyframes": sum(len(region["value"]["sequence"]) for region in result),
        "MB": len(json.dumps(result)) / 1e6,
    }
    project = admin.create_project(f"{frames} frames", CONFIG, model_version=MODEL_VERSION)
    [task_id] = admin.add_videos(project, [video.path])
    prediction = admin.post("/api/predictions", {"task": task_id, "result": [], "model_version": MODEL_VERSION})
    started = time.perf_counter()
    admin.patch(f"/api/predictions/{prediction['id']}", {"result": result})
    figures["PATCH s"] = time.perf_counter() - started

    def boxes_on(frame):
        return sum(frame in track.frames for track in tracks)

    page.goto(f"{studio.url}/projects/{project['id']}/data")
    button = page.get_by_role("button", name="Label All Tasks")
    button.wait_for()
    started = time.perf_counter()
    button.click()
    wait_for_boxes(page, shown := boxes_on(0))
    figures["open s"], seeks = time.perf_counter() - started, []
    for start in range(frames // 6, frames * 11 // 12, frames // 6):
        # With another number of boxes, which tells when they have arrived.
        frame = next(frame for frame in range(start, frames) if boxes_on(frame) != shown)
        shown = boxes_on(frame)
        page.locator(".lsf-frames-control").click()
        page.locator(".lsf-frames-control input").fill(str(frame + 1))
        started = time.perf_counter()
        page.keyboard.press("Enter")
        wait_for_boxes(page, shown)
        seeks.append(time.perf_counter() - started)
    return figures | {"seek s": statistics.median(seeks)}


def run(data: Path, work: Path, studio: Studio) -> dict[str, float]:
    with logged_in_page(studio.url) as page:
        page.set_default_timeout(120_000)
        return {
            f"{size}, {name}": value
            for size, frames in (("6 minutes", HOUR // 10), ("an hour", HOUR))
            for name, value in measure(data, work, studio, page, frames).items()
        }
