"""`fewframes export` in each format, beside Label Studio's own export of every frame's boxes."""

import shutil
import time
from pathlib import Path

from benchmarks.campaign import store_results
from benchmarks.long_tracks import CONFIG, RATE, repeated_tracks, tiny_video
from fewframes.concepts.results import Results
from fewframes.export.concept_tables import write_tables
from fewframes.video.library import Library
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.video_results import SEAL, write_tracks
from tests.support.backend import run_command
from tests.support.studio import Studio

SIZES = {"small": (26 * RATE, 1), "large": (600 * RATE, 10)}
"""Frames, and how many crowds share them: about 4,500 boxes, and a million."""
HUMAN_EVERY = 200


def annotated_project(data, work, studio, name):
    """One video with a submitted annotation, and indexed, as the server would have left it."""
    frames, crowds = SIZES[name]
    video = tiny_video(work / f"{name}.mp4", frames)
    Library(work / "data").open(video.path)
    tracks = repeated_tracks(data, frames)
    result = write_tracks(tracks, range(0, frames, HUMAN_EVERY), Slots(video, RATE), parse_video_config(CONFIG))
    for region in result:
        # The editor adds these on Submit, and Label Studio's interpolation needs them.
        region["value"] |= {"framesCount": frames, "duration": video.duration}
        for keyframe in region["value"]["sequence"]:
            if (keyframe["frame"] - 1) % HUMAN_EVERY == 0:
                keyframe[SEAL] = "broken"
    result = [{**region, "id": f"{region['id']}-{crowd}"} for crowd in range(crowds) for region in result]
    project = studio.admin.create_project(f"Export, {name}", CONFIG)
    [task_id] = studio.admin.add_videos(project, [video.path])
    studio.admin.post(f"/api/tasks/{task_id}/annotations", {"result": result})
    return project, crowds * sum(len(track.frames) for track in tracks)


def run(data: Path, work: Path, studio: Studio) -> dict[str, float]:
    environment = {
        "LABEL_STUDIO_URL": studio.url,
        "LABEL_STUDIO_API_KEY": studio.token,
        "FEWFRAMES_DATA_DIR": str(work / "data"),
    }
    figures = {}
    for name in SIZES:
        project, figures[f"{name}, boxes"] = annotated_project(data, work, studio, name)
        for format_name in ("mot", "cvat", "coco", "yolo"):
            started = time.perf_counter()
            command = ["export", project["id"], "--format", format_name, "--out", work / "out"]
            done = run_command(*command, folder=work, environment=environment)
            figures[f"{name}, {format_name} s"] = time.perf_counter() - started
            assert done.returncode == 0, done.stderr
            shutil.rmtree(work / "out")
        started, options = time.perf_counter(), {"exportType": "JSON", "interpolate_key_frames": "true"}
        reply = studio.admin.send("GET", f"/api/projects/{project['id']}/export", params=options)
        figures[f"{name}, Label Studio's JSON s"] = time.perf_counter() - started
        assert reply.content.count(b'"frame"') > 0.99 * figures[f"{name}, boxes"], reply.text[:500]
    for videos in (10, 100):
        store_results(folder := work / f"concepts-{videos}", videos)
        started = time.perf_counter()
        write_tables(Results(folder), folder)
        figures[f"{videos} videos of concepts, writing csv s"] = time.perf_counter() - started
    return figures
