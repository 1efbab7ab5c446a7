import cv2
import numpy as np
import psutil
import pytest
from werkzeug.exceptions import BadGateway

from fewframes.video.library import Library
from fewframes_studio.server.dashboard.boxes import stills
from tests.support import clips
from tests.support.studio import wait_for


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "videos").mkdir()
    clip = clips.encode(tmp_path / "clip.mp4", clips.numbered(30))
    Library(tmp_path).index(clip.rename(tmp_path / "videos" / "v0"), "v0")
    return tmp_path


def shown(folder, frame):
    return clips.read_stamp(cv2.imdecode(np.frombuffer(stills.still(folder, "v0", frame), np.uint8), cv2.IMREAD_COLOR))


def decoders():
    running = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child.pid for child in running if "fewframes.video.snapshot" in child.cmdline()]


def test_one_process_serves_frame_after_frame_and_another_follows_its_failure(folder):
    stills.warm_up()
    first = wait_for(decoders)
    assert [shown(folder, frame) for frame in (20, 3)] == [20, 3]
    assert decoders() == first
    with pytest.raises(BadGateway):
        shown(folder, 30)
    assert shown(folder, 7) == 7


def test_a_slow_frame_is_given_up_and_an_idle_process_ends(folder, monkeypatch):
    monkeypatch.setattr(stills, "_LONGEST_IDLE_S", 0.1)
    assert shown(folder, 1) == 1
    wait_for(lambda: not decoders())
    with monkeypatch.context() as patch, pytest.raises(BadGateway):
        patch.setattr(stills, "_LONGEST_DECODING_S", 0)
        shown(folder, 2)
    assert shown(folder, 2) == 2
