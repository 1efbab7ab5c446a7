"""For every kind of video: the editor in Chromium shows the frame that we extract, with our box in its place."""

import numpy as np
import pytest

from fewframes.tracks.track import Track
from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.protocol import MODEL_VERSION
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.video_results import write_tracks
from tests.support import clips, kinds
from tests.support.browser import seek, seek_to_end, shown_boxes, shown_number, shown_picture
from tests.support.studio import config

pytestmark = pytest.mark.slow

RATES = [
    ("pal.mp4", "", None),
    ("ntsc.mp4", "", None),
    ("pal.mp4", 'frameRate="$fps"', 25),
    ("ntsc.mp4", 'frameRate="$fps"', 29.97),
    ("ntsc.mp4", 'framerate="$fps"', "30"),
    ("pal.mp4", 'framerate="10"', None),
    ("variable.mp4", 'frameRate="60"', None),
]
KINDS = [(kind, 'frameRate="25"', None) for kind in kinds.SHOWN_BY_THE_EDITOR]
MIDDLE = 28
"""Not just before a keyframe, where Chromium's seek can land on the keyframe in a file with uneven or late times."""


@pytest.mark.parametrize(("kind", "attribute", "fps"), RATES + KINDS)
def test_the_editor_shows_our_frame_and_our_box_on_it(studio, admin, browser_page, tmp_path, kind, attribute, fps):
    page, xml, path = browser_page, config(video=attribute), kinds.clip_of(kind, tmp_path)
    video, video_config = Video.open(path), parse_video_config(xml)
    slots, frames = Slots(video, video_config.rate_in({"fps": fps})), np.arange(len(video))
    pictures = list(video.pictures(frames))
    track = Track(0, frames, np.array([kinds.find_patch(picture) for picture in pictures]), np.ones(len(video)))
    prediction = {"result": write_tracks([track], [], slots, video_config), "model_version": MODEL_VERSION}
    project = admin.create_project(kind, xml)
    [address] = admin.upload(project["id"], [(kind, path.read_bytes())])
    [task_id] = admin.add_tasks(project, [{"data": {"clip": address, "fps": fps}, "predictions": [prediction]}])

    def check():
        number = shown_number(page)
        picture, area = shown_picture(page)
        frame = int(slots.frame_of(number))
        assert clips.read_stamp(picture) == clips.read_stamp(pictures[frame]), number
        assert area["width"] / area["height"] == pytest.approx(video.width / video.height, rel=0.01)
        [box] = shown_boxes(page, area)
        assert np.allclose(box, kinds.find_patch(picture), atol=0.025), number
        return frame

    page.goto(f"{studio.url}/projects/{project['id']}/data?task={task_id}")
    page.wait_for_function("/of ([2-9]|[0-9]{2})/.test(document.querySelector('.lsf-frames-control')?.innerText)")
    seek(page, slots.number_of(MIDDLE))
    assert MIDDLE <= check() <= MIDDLE + 2  # A lower rate skips frames.
    seek(page, 1)
    assert check() == 0
    seek_to_end(page)
    assert check() >= np.flatnonzero(slots.reachable)[-1]
