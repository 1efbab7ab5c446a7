"""Unusual videos, through a round with the real detector."""

import cv2
import numpy as np
import pytest

from fewframes.boxes import Boxes
from fewframes.loop.round import Round
from fewframes.matching import f1_score
from fewframes.settings import EngineSettings
from fewframes.video.library import Library
from tests.engine.loop.test_round import Recorder
from tests.support import clips

pytestmark = pytest.mark.slow


def squares(path, size, side, places, step):
    """Twelve frames of red squares, which all move by `step` pixels a frame."""
    truth = [np.hstack([places, np.add(places, side)]) + frame * step for frame in range(12)]
    pictures = [clips.backdrop(0, size) for _ in truth]
    for picture, boxes in zip(pictures, truth, strict=True):
        for left, top, right, bottom in boxes.tolist():
            cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), (230, 20, 20), -1)
    clips.encode(path, pictures, options={"preset": "ultrafast"})
    return [Boxes.certain(boxes / np.tile(size, 2), [0] * len(boxes), 2) for boxes in truth]


@pytest.mark.parametrize(
    ("size", "side", "places", "step"),
    [
        ((960, 540), 22, 15 + np.indices((20, 10)).reshape(2, -1).T * (45, 50), 1),
        ((3840, 2160), 20, [[500, 400], [2000, 1500], [3300, 700]], 3),
    ],
    ids=["200 objects a frame", "4K with tiny objects"],
)
def test_the_tracks_are_right(tmp_path, size, side, places, step):
    truth = squares(tmp_path / "video.mp4", size, side, places, step)
    platform = Recorder(Library(tmp_path).index(tmp_path / "video.mp4"), {f: truth[f] for f in (0, 4, 8)})
    round_ = Round(platform, tmp_path, EngineSettings(data_dir=tmp_path, _env_file=None))
    assert (round_.run(), platform.errors) == (False, [])
    analysis = platform.outcomes[-1].analysis
    assert f1_score([analysis.boxes_on(frame).confident() for frame in range(12)], truth) > 0.9
    assert len(analysis.tracks) == len(places)


def test_nothing_crosses_a_cut(engine, tmp_path):
    scenes = [clips.scene(tmp_path / f"{seed}.mp4", 20, seed) for seed in (1, 2)]
    videos = [Library(tmp_path).index(scene.path).video for scene in scenes]
    edited = clips.encode(
        tmp_path / "edited.mp4", [picture for video in videos for picture in video.pictures(range(20))]
    )
    labels = {
        start + frame: scene.boxes(frame) for start, scene in zip((0, 20), scenes, strict=True) for frame in (2, 17)
    }
    platform = Recorder(Library(tmp_path).index(edited), labels)
    Round(platform, tmp_path, engine).run()
    spans = sorted(track.frames[[0, -1]].tolist() for track in platform.outcomes[-1].analysis.tracks)
    assert spans == [[0, 19], [0, 19], [20, 39], [20, 39]]
