"""In Chromium. Screenshots go to .screenshots/."""

from fractions import Fraction

import pytest

from fewframes.boxes import iou
from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.human_frames import read_human_frames, shape_at
from fewframes_studio.labelstudio.rectangles import to_xyxy
from fewframes_studio.labelstudio.slots import Slots
from tests.end_to_end.test_frame_loop import answer, start
from tests.end_to_end.test_video_tasks import drawn_tracks
from tests.support import clips
from tests.support.browser import label_all_tasks, logged_in_page, seek, shown_picture
from tests.support.environments import ROOT
from tests.support.studio import config, wait_for


@pytest.fixture(scope="module")
def page(studio):
    with logged_in_page(studio.url) as page:
        yield page


def drag(page, area, shape, pixels):
    x = area["x"] + area["width"] * (shape["x"] + shape["width"] / 2) / 100
    y = area["y"] + area["height"] * (shape["y"] + shape["height"] / 2) / 100
    page.mouse.click(x, y)
    page.wait_for_timeout(300)
    page.mouse.down()
    page.mouse.move(x, y + pixels, steps=5)
    page.mouse.up()


def submit(page, admin, project):
    def annotations():
        return [annotation for task in admin.all_tasks(project) for annotation in task["annotations"]]

    before = {annotation["id"] for annotation in annotations()}
    page.keyboard.press("Control+Enter")
    [annotation] = wait_for(lambda: [annotation for annotation in annotations() if annotation["id"] not in before])
    return annotation


def test_a_prefilled_frame_is_corrected_and_submitted(studio, admin, backend, scene, page):
    project, frames = start(admin, backend, scene, "In the browser", batch_size=4)
    answer(admin, frames, scene, 2)
    backend.settle(project)
    prefill = admin.next_task(frames)["predictions"][0]
    label_all_tasks(page, studio.url, frames)
    page.wait_for_function("document.querySelector('video')?.currentTime > 0")
    page.wait_for_timeout(1000)
    page.screenshot(path=ROOT / ".screenshots" / "frame-task.png")

    drag(page, page.locator(".konvajs-content").bounding_box(), prefill["result"][0]["value"], 12)
    annotation = submit(page, admin, frames)
    assert annotation["parent_prediction"] == prefill["id"]
    assert [region["origin"] for region in annotation["result"]] == ["prediction-changed", "prediction"]
    assert annotation["result"][0]["value"]["y"] > prefill["result"][0]["value"]["y"] + 1
    assert backend.settle(project).problems == {}


def test_tracks_sit_on_the_right_picture_where_the_config_names_no_rate(studio, admin, backend, page, tmp_path):
    scene = clips.scene(tmp_path / "ntsc.mp4", 150, rate=Fraction(30000, 1001))
    slots = Slots(Video.open(scene.path), 24)
    project = admin.create_project("29.97 frames a second", config(video=""))
    tracks = drawn_tracks(scene, slots.frames[::20])
    for track in tracks:
        for keyframe, number in zip(track["value"]["sequence"], range(1, 121, 20), strict=True):
            keyframe["frame"] = number
    admin.add_videos(project, [scene.path], annotations=[{"result": tracks}])
    [task_id] = admin.add_videos(project, [scene.path])
    backend.connect(project, frame_tasks=False)
    backend.settle(project)
    predicted = admin.predictions(project)[task_id]["result"]

    label_all_tasks(page, studio.url, project)
    for number in (2, 37, 119, 70):
        seek(page, number)
        picture, area = shown_picture(page)
        shown = clips.read_stamp(picture)
        assert shown == slots.frames[number - 1]
        for track in predicted:
            xyxy = to_xyxy(shape_at(track["value"]["sequence"], number), slots.video)
            assert iou(xyxy, scene.truth[shown, clips.CLASSES.index(track["value"]["labels"][0])]) > 0.75
    page.screenshot(path=ROOT / ".screenshots" / "video-task.png")

    x, y, width, height, _ = shape_at(predicted[0]["value"]["sequence"], 70)
    drag(page, area, {"x": x, "y": y, "width": width, "height": height}, 20)
    result = submit(page, admin, project)["result"]
    assert [track["meta"] for track in result] == [track["meta"] for track in predicted]
    assert list(read_human_frames(result, [], slots, parse_video_config(config(video="")))) == [shown]
