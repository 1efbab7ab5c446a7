"""From the editor's keyframes to a box on each decoded frame."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.video.video import Video
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.human_frames import shape_at
from fewframes_studio.labelstudio.rectangles import to_xyxy
from fewframes_studio.labelstudio.shown_tracks import read_tracks
from fewframes_studio.labelstudio.slots import Slots
from tests.support import clips
from tests.support.studio import config

LABELS = parse_video_config(config()).labels


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return Video.open(clips.encode(tmp_path_factory.mktemp("clip") / "clip.mp4", clips.numbered(10), rate=50))


@pytest.mark.parametrize(
    ("rate", "keyframes", "lefts"),
    [
        (50, [(2, 10, True), (4, 30, False), (9, 50, True)], {1: 10, 2: 20, 3: 30, 8: 50, 9: 50}),
        # No slot shows the odd frames.
        (25, [(1, 0, True), (3, 40, False), (5, 70, True)], {0: 0, 1: 10, 2: 20, 3: 30, 4: 40, 8: 70, 9: 70}),
        # Two slots show each frame.
        (100, [(2, 10, True), (6, 50, False), (10, 70, False)], {0: 10, 1: 20, 2: 50, 4: 70}),
        (50, [(1, -40, True), (4, 20, False)], {2: 0, 3: 20}),
    ],
)
def test_each_frame_gets_the_box_that_the_editor_shows(video, rate, keyframes, lefts):
    sequence = [{"frame": n, "x": x, "y": 0, "width": 20, "height": 10, "enabled": on} for n, x, on in keyframes]
    result = [{"type": "videorectangle", "value": {"labels": ["gadget"], "sequence": sequence[::-1]}}]
    [track] = read_tracks(result, Slots(video, rate), LABELS)
    assert (track.class_id, track.frames.tolist()) == (1, list(lefts))
    assert track.xyxy[:, 0] == pytest.approx(np.array(list(lefts.values())) / 100)


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*range(-2, 11), 14]), st.integers(30, 60), st.sampled_from([0, 0, 30, 350]), st.booleans()
        ),
        min_size=1,
    )
)
def test_a_whole_track_is_read_as_its_single_frames_are(video, keyframes):
    sequence = [
        {"frame": number, "x": x, "y": 40, "width": 20, "height": 10, "rotation": rotation, "enabled": enabled}
        for number, x, rotation, enabled in sorted(keyframes)
    ]
    tracks = read_tracks([{"type": "videorectangle", "value": {"sequence": sequence}}], Slots(video, 50), LABELS)
    shapes = {frame: shape for frame in range(10) if (shape := shape_at(sequence, frame + 1)) is not None}
    assert [frame for track in tracks for frame in track.frames] == list(shapes)
    for track in tracks:
        assert track.xyxy == pytest.approx(np.array([to_xyxy(shape, video) for shape in shapes.values()]))
