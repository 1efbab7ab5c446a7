import json

import cv2
import numpy as np
import pytest

from fewframes.video.shots import Shots
from fewframes.video.video import Video
from tests.support import clips

WIDTH, HEIGHT = 128, 96


@pytest.fixture
def cuts_in(tmp_path):
    def scan(*parts, rate=25):
        pictures = np.concatenate(parts).clip(0, 255).astype(np.uint8)
        path = clips.encode(tmp_path / "clip.mp4", pictures, rate, options={"crf": "20", "preset": "superfast"})
        return Shots.scan(Video.open(path)).cuts.tolist()

    return scan


def shot(seed, count, pan=0.3, zoom=1.0):
    """Patches of the same range of colours in every scene. pan: pixels a frame. zoom: a factor a frame."""
    random = np.random.default_rng(seed)
    ground = sum(
        cv2.resize(random.uniform(20, 110, (rows, rows * 4 // 3, 3)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
        for rows in (6, 15)
    ).astype(np.float32)
    pictures = []
    for frame in range(count):
        view = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 0, zoom**frame)
        view[0, 2] += pan * frame
        pictures.append(cv2.warpAffine(ground, view, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT))
    return np.array(pictures)


def ramp(pause, length):
    """From 0 to 1, between two pauses."""
    return np.pad(np.linspace(0, 1, length + 1, dtype=np.float32), pause, "edge").reshape(-1, 1, 1, 1)


LOOKS = {
    "similar colours": lambda pictures: pictures,
    "dark": lambda pictures: pictures / 4,
    "gray": lambda pictures: pictures[..., [1, 1, 1]],
    "black bars": lambda pictures: np.pad(pictures, [(0, 0), (22, 22), (0, 0), (0, 0)]),
}


@pytest.mark.parametrize("look", LOOKS)
def test_cuts_are_found_to_the_frame_even_around_short_shots(cuts_in, look):
    pictures = np.concatenate([shot(seed, count) for seed, count in enumerate([10, 3, 2, 10, 1])])
    assert cuts_in(LOOKS[look](pictures)) == [10, 13, 15, 25]


def test_a_short_shot_within_another_is_no_flash(cuts_in):
    assert cuts_in(shot(0, 10), shot(1, 3) + 25, shot(0, 10)) == [10, 13]


FLASHES = {
    "white": lambda pictures, strength: pictures + (255 - pictures) * strength,
    "overexposed": lambda pictures, strength: pictures * (1 + 1.5 * strength),
    "uneven": lambda pictures, strength: pictures / 4 + shot(9, 1) * strength,
}


@pytest.mark.parametrize("flash", FLASHES)
@pytest.mark.parametrize("course", [[1], [1, 1, 1, 1], [1, 0.6, 0.3, 0.1], [1, 0, 1, 0, 0, 1, 1]], ids=str)
def test_a_flash_on_a_moving_scene_is_no_cut_and_hides_none(cuts_in, flash, course):
    strength = np.pad(course, (8, 22 - len(course))).reshape(-1, 1, 1, 1)
    assert cuts_in(FLASHES[flash](np.concatenate([shot(0, 22, pan=2), shot(1, 8)]), strength)) == [22]


@pytest.mark.parametrize("through", [0, 255, None], ids=["black", "white", "dissolve"])
@pytest.mark.parametrize(("rate", "seconds"), [(10, 0.3), (10, 2), (25, 1), (60, 0.3), (60, 2)])
def test_a_fade_is_one_cut(cuts_in, through, rate, seconds):
    pause, length = rate // 3, round(rate * seconds)
    share = ramp(pause, length)
    first, second = (shot(seed, len(share), pan=3 / rate) for seed in (0, 1))
    if through is None:
        pictures = first + (second - first) * share
    else:
        pictures = through + (np.where(share < 0.5, first, second) - through) * abs(2 * share - 1)
    [cut] = cuts_in(pictures, rate=rate)
    assert pause < cut <= pause + length


@pytest.mark.parametrize("level", [0, 255])
def test_fading_in_and_out_is_no_cut(cuts_in, level):
    share = np.concatenate([ramp(4, 12), ramp(4, 12)[::-1]])
    assert cuts_in(level + (shot(0, len(share)) - level) * share) == []


def test_sudden_black_at_either_end_is_a_shot(cuts_in):
    assert cuts_in(0 * shot(0, 1), shot(0, 12), 0 * shot(0, 3)) == [1, 13]


def test_light_and_camera_moves_are_no_cuts(cuts_in):
    assert cuts_in(shot(0, 36) * (1 - 0.8 * ramp(5, 25))) == []
    assert cuts_in(shot(0, 8, pan=0), shot(0, 25, pan=8)) == []
    assert cuts_in(shot(0, 40, pan=0, zoom=1.03)) == []


def test_a_large_passing_object_is_no_cut(cuts_in):
    pictures = shot(0, 30)
    for frame, picture in enumerate(pictures):
        cv2.rectangle(picture, (10 * frame - 130, 10), (10 * frame - 40, HEIGHT), (200, 40, 30), -1)
    assert cuts_in(pictures) == []


@pytest.mark.parametrize("sky", [5, 150])
def test_things_that_come_and_go_in_a_plain_sky_are_no_cuts(cuts_in, sky):
    pictures = np.full((30, HEIGHT, WIDTH, 3), sky, np.uint8)
    for frame in [*range(10), *range(20, 30)]:
        cv2.circle(pictures[frame], (10 + 37 * frame % 110, 10 + 2 * frame), 5, (255, 255, 255), -1)
    assert cuts_in(pictures) == []


def test_videos_of_one_or_two_frames_or_of_nothing(cuts_in):
    assert cuts_in(shot(0, 1)) == cuts_in(shot(0, 2)) == cuts_in(0 * shot(0, 5)) == []
    assert cuts_in(shot(0, 1), shot(1, 1)) == [1]


@pytest.mark.slow
def test_cuts_in_real_videos(research_data):
    for name, cuts in json.loads((research_data / "cuts" / "cuts.json").read_text()).items():
        assert Shots.scan(Video.open(research_data / "cuts" / name)).cuts.tolist() == cuts
    for path in research_data.glob("boxes/*/video.mp4"):
        assert Shots.scan(Video.open(path)).cuts.tolist() == []
