from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np
import pytest

from fewframes.selection.opening import opening_frames
from fewframes.selection.pool import Candidates
from fewframes.selection.scores import Scores
from fewframes.selection.strategies import balance, choose, frame_scores, need_of
from fewframes.settings import Spacing, Strategy
from fewframes.tracks.doubt import Doubt


def video(entropy, localization=0.0, labelled=(), taken=(), look=0, pieces=None):
    entropy = np.array(entropy, float).reshape(len(entropy), -1)
    localization = np.zeros_like(entropy) + np.reshape(localization, (-1, entropy.shape[1]))
    frames = np.arange(len(entropy))
    return Candidates(
        pieces=pieces or [range(len(frames))],
        looks=np.full((len(frames), 4), look, np.uint8),
        labelled=np.isin(frames, labelled),
        taken=np.isin(frames, taken),
        eligible=np.ones(len(frames), bool),
        columns=np.arange(entropy.shape[1] + 1),
        scores=Scores(*with_rest(entropy, localization, np.zeros_like(entropy))),
        doubt=Doubt(*with_rest(np.nan_to_num(entropy), np.ones_like(entropy))),
    )


def with_rest(*signals):
    return [np.pad(signal, ((0, 0), (0, 1))) for signal in signals]


def frames(picks):
    return [pick.frame for pick in picks]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("s1", [0.3, 0.3]), ("s1-fixed", [0.7, 0.1]), ("s2", [0.9, 0.9]), ("entropy", [0.8, 0.4])],
)
def test_formulas(strategy, expected):
    pool = [video([0.8, 0.4, 0], [0.1, 0.5, 1], labelled=[2])]
    assert balance(pool) == pytest.approx([0.5])
    assert frame_scores(pool, strategy, 0)[0][:2] == pytest.approx(expected)


def test_mu_is_one_without_entropy_and_a_frame_takes_its_highest_class():
    pool = [video([[0.5, 0], [0.1, 0]], [[0, 0.25], [0.3, 0.75]])]
    assert balance(pool) == pytest.approx([0.5, 1])
    assert frame_scores(pool, "s2", 0)[0] == pytest.approx([0.5, 0.75])


def test_spacings():
    entropy = np.full(21, 0.5)
    entropy[[1, 2, 3]] = 0.9, 0.8, 0.7
    pool = [video(entropy, labelled=[0, 20])]
    assert frames(choose(pool, 3, "entropy", "none", 0)) == [1, 2, 3]
    assert sorted(frames(choose(pool, 3, "entropy", "curve", 0))) == [9, 10, 11]
    assert frames(choose(pool, 3, "entropy", "greedy", 0)) == [10, 5, 15]


def test_greedy_keeps_away_from_queued_frames_and_uniform_halves_the_widest_gap():
    assert frames(choose([video(np.zeros(21), labelled=[0, 20], taken=[8])], 1, "s2", "greedy", 0)) == [14]
    assert frames(choose([video(np.arange(17) / 20, labelled=[0, 4, 16])], 2, "uniform", "greedy", 0)) == [10, 7]


def test_one_batch_is_drawn_across_videos_and_a_new_scene_beats_a_repeat():
    known, repeat, new = (
        video(np.full(41, 0.5), labelled=[0, 20, 40]),
        video(np.full(41, 0.5)),
        video(np.full(41, 0.5), look=200),
    )
    assert [pick.video for pick in choose([known, repeat, new], 5, "s2", "greedy", 0)] == [2, 2, 2, 0, 0]


def test_auto_goes_where_the_tracks_are_doubtful_and_to_rare_classes():
    def pool(*errors):
        return [
            replace(
                video(np.zeros((41, 2)), [0, 0], labelled=[0, 20, 40]),
                doubt=Doubt(*with_rest(np.tile(e, (41, 1)), np.tile([5, 0], (41, 1)))),
            )
            for e in errors
        ]

    assert [pick.video for pick in choose(pool([0.05, 0], [2, 0]), 6, "auto", "greedy", 0)] == [1] * 6
    assert choose(pool([0.5, 0], [0, 0.5]), 1, "auto", "greedy", 0)[0].video == 1


def test_auto_looks_at_a_new_scene_even_if_the_detector_finds_nothing_there():
    doubtful, blank = video(np.full(101, 0.5), labelled=[0, 100]), video(np.zeros(101), look=200)
    assert choose([doubtful, blank], 1, "auto", "greedy", 0) == [(1, 50)]


def test_no_distance_crosses_a_cut():
    pool = [video(np.full(12, 0.5), labelled=[0, 4, 8, 10], pieces=[range(9), range(9, 12)])]
    assert sorted(frames(choose(pool, 2, "s2", "greedy", 0))) == [2, 6]


@pytest.mark.parametrize(("strategy", "spacing"), list(product(get_args(Strategy), get_args(Spacing))))
def test_contract(strategy, spacing):
    random = np.random.default_rng(1)
    unseen = replace(video(np.full(6, np.nan), np.nan), eligible=np.arange(6) % 2 == 0)
    pool = [video(random.random(10), random.random(10), [0, 5], [7], pieces=[range(4), range(4, 10)]), unseen]
    picks = choose(pool, 100, strategy, spacing, seed=3)
    assert sorted(picks) == [(0, frame) for frame in (1, 2, 3, 4, 6, 8, 9)] + [(1, frame) for frame in (0, 2, 4)]
    assert choose(pool, 4, strategy, spacing, seed=3) == picks[:4]
    assert choose([], 4, strategy, spacing, seed=3) == []


def test_the_opening_is_evenly_spaced_and_covers_unlike_shots():
    assert frames(opening_frames([video(np.zeros(91))], 10)) == list(range(0, 91, 10))
    assert frames(opening_frames([video(np.zeros(3))], 10)) == [0, 1, 2]
    pool = [video(np.zeros(101), look=look) for look in (0, 0, 100, 200)]
    assert sorted(opening_frames(pool, 3)) == [(0, 50), (2, 50), (3, 50)]


def test_need_falls_with_labels_and_certainty():
    assert need_of(video([np.nan] * 5, np.nan)) == 1
    assert need_of(video([0.5] * 5)) == 0.25
    assert need_of(video([0.5] * 5, labelled=[0, 4])) == pytest.approx(0.25 * 2 / 5)
