import numpy as np
import pytest

from fewframes.video.shots import Shots
from fewframes.video.video import Video
from tests.support import clips

RED, BLUE, GRAY, BLACK, WHITE = np.array([(200, 30, 30), (30, 30, 220), (128,) * 3, (0,) * 3, (255,) * 3])


def fade(start, end, frames):
    return list(np.linspace(start, end, frames))


@pytest.mark.parametrize(
    ("colours", "cuts"),
    [
        ([RED] * 20 + [BLUE] * 20 + [GRAY] * 20, [20, 40]),
        ([RED] * 20 + fade(RED, BLUE, 20) + [BLUE] * 20, [30]),
        ([RED] * 20 + fade(RED, BLACK, 8) + [BLACK] * 14 + fade(BLACK, BLUE, 8) + [BLUE] * 20, [35]),
        ([RED] * 20 + [WHITE] * 3 + [RED] * 20, []),
        (fade(BLACK, GRAY, 20) + fade(GRAY, WHITE * 0.7, 100), []),
    ],
)
def test_plain_backdrops_behind_the_same_figure(tmp_path, colours, cuts):
    pictures = [np.full((120, 160, 3), colour, np.uint8) for colour in colours]
    for frame, picture in enumerate(pictures):
        picture[50:70, frame : frame + 20] = picture.max()
    assert Shots.scan(Video.open(clips.encode(tmp_path / "cards.mp4", pictures))).cuts.tolist() == cuts
