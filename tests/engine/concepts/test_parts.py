"""The array code and the parser, without a model."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.concepts.borrowing import Borrowed
from fewframes.concepts.logistic import fit_logistic
from fewframes.concepts.sampling import choose_units, neighbours_of
from fewframes.concepts.subshots import shot_numbers, subshot_edges
from fewframes.concepts.tally import Answer, Tag, Tally
from fewframes.concepts.transcripts import Cue, parse_transcript, said_during
from fewframes.errors import InputError
from fewframes.loop.concepts.runs import Run, plan_runs

SRT = "1\n00:00:01,000 --> 00:00:02,500\n<i>A red</i>\nboat\n\n2\n00:01:00,000 --> 00:01:02,000\n42 &amp; more\n"
CUES = [Cue(1, 2.5, "A red boat"), Cue(60, 62, "42 & more")]
P, N, S = Tag.POSITIVE, Tag.NEGATIVE, Tag.SKIP


@pytest.mark.parametrize(
    "text",
    [
        SRT,
        "\ufeff" + SRT.replace("\n", "\r\n"),
        SRT.replace("\n\n", "\n"),
        SRT.replace("\n", "\r\r\n"),
        SRT.replace("\n", "\n\n"),
        "[00:01.000 --> 00:02.500]  A red boat\n[01:00.000 --> 01:02.000]  42 & more\n",
        SRT.replace("\n", "\n\n", 2).replace(",", ".").replace(" --> ", "-->"),
        "WEBVTT title\n\nNOTE hello\n\nintro\n00:01.000 --> 00:02.5 align:start\n<v Ann>A red boat\n\nNOTE x\n\n"
        "next\n01:00.000 --> 01:02.000\n{\\an8}42 &amp; more",
    ],
)
def test_subtitles_as_people_save_them(text):
    assert parse_transcript(text) == CUES


def test_plain_text_is_said_all_through_and_bad_times_name_their_line():
    assert parse_transcript(" one\ntwo ") == [Cue(0, math.inf, "one two")]
    assert parse_transcript(" \n") == []
    assert parse_transcript("WEBVTT\n\nNOTE nothing is said") == []
    assert parse_transcript("10:30 - 11:00 lunch") == [Cue(0, math.inf, "10:30 - 11:00 lunch")]
    for wrong in ("--> later", "--> 00:00:02,000", "- 00:01:02,000"):
        with pytest.raises(InputError, match="line 7"):
            parse_transcript(SRT.replace("--> 00:01:02,000", wrong))
    for other in ("[Script Info]\nTitle: a", '<?xml version="1.0"?><tt/>', '{"segments": []}'):
        with pytest.raises(InputError, match="as SRT or WebVTT"):
            parse_transcript(other)
    assert said_during(CUES, np.array([0, 4, 55]), np.array([4, 55, 70])) == ["A red boat", "", "42 & more"]


@given(
    st.lists(st.tuples(st.integers(0, 10**7), st.integers(0, 9999), st.from_regex(r"[a-z]+( \d+)?", fullmatch=True)))
)
def test_any_subtitles_come_back(cues):
    def stamp(ms):
        return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02},{ms % 1000:03}"

    text = "".join(f"{n}\n{stamp(at)} --> {stamp(at + long)}\n{words}\n\n" for n, (at, long, words) in enumerate(cues))
    read = [(round(cue.start * 1000), round((cue.end - cue.start) * 1000), cue.text) for cue in parse_transcript(text)]
    assert read == cues


@given(st.lists(st.floats(0.01, 0.5), min_size=1, max_size=300), st.sets(st.integers(1, 299)), st.floats(1, 20))
def test_subshots_cover_the_video_and_shots_last_two_seconds(durations, cuts, longest):
    times, cuts = np.cumsum([0.066, *durations]), sorted(cut for cut in cuts if cut < len(durations))
    edges = subshot_edges(np.array(cuts, int), times, longest)
    assert {0, *cuts, len(durations)} <= {*edges.tolist()} <= {*range(len(times))}
    lengths = np.diff(times[edges])
    assert 0 < lengths.min() <= lengths.max() <= longest + 0.51
    shots = shot_numbers(lengths)
    assert {*np.diff(shots, prepend=0).tolist()} <= {0, 1}
    assert np.bincount(shots, lengths).min() >= min(2, lengths.sum()) - 1e-5


@pytest.mark.parametrize(
    ("votes", "label", "passes", "is_unsettled"),
    [
        ([(1, P)], P, [1], False),
        ([(1, S)], S, [1], True),
        ([(1, S), (2, S)], S, [1, 2], False),
        ([(1, S), (2, N)], N, [1, 2], False),
        ([(1, S), (1, P)], P, [1, 1], False),
        ([(1, P), (1, N), (1, N)], P, [1, 1, 1], False),
        ([(1, P), (2, N)], Tag.DISPUTED, [1, 2], True),
        ([(1, P), (2, N), (2, N)], Tag.DISPUTED, [1, 2, 2], True),
        ([(1, P), (2, N), (3, N)], N, [1, 2, 3], False),
        ([(1, P), (2, P), (0, S), (0, N), (3, P)], N, [1, 2, 0, 0, 3], False),
    ],
)
def test_the_majority_of_different_people_decides_unless_overruled(votes, label, passes, is_unsettled):
    answers = [Answer(at, 1, tag, author, is_overrule=author == 0) for at, (author, tag) in enumerate(votes)]
    tally = Tally(answers[::-1], 3)
    assert tally.tags.tolist() == [Tag.UNASKED, label, Tag.UNASKED]
    assert (tally.passes, tally.unsettled) == (passes, [1] * is_unsettled)


def test_a_run_is_finished_before_the_concept_with_the_fewest_answers():
    def plan(earlier, **answered):
        return [(run.concept, run.stop) for run in plan_runs(earlier, answered, 25, 10, 1, 15)]

    both = [Run(concept="a", start=0, stop=10), Run(concept="b", start=0, stop=10)]
    assert plan([], a=3, b=0, c=1) == [("b", 10), ("c", 11)]
    assert plan(both, a=4, b=0, new=0) == [("a", 10), ("b", 10)]
    # Someone is sitting on the last task of the first run.
    assert plan(both, a=9, b=1, new=0) == [("b", 10), ("new", 10)]
    assert plan(both, a=25, b=22) == [("b", 25)]


@pytest.mark.parametrize("strategy", ["auto", "relevance", "uncertainty", "random"])
def test_every_strategy_picks_different_eligible_units_repeatably(strategy):
    random = np.random.default_rng(0)
    logits, pictures, eligible = random.normal(0, 3, 200), np.eye(200), random.random(200) > 0.05
    picks = choose_units(strategy, logits, pictures, eligible, 10, 1)
    assert len({*picks.tolist()}) == eligible[picks].sum() == 10
    assert picks.tolist() == choose_units(strategy, logits, pictures, eligible, 10, 1).tolist()
    assert len(choose_units(strategy, logits, pictures, np.arange(200) < 3, 10, 1)) == 3
    assert (logits[picks].min() > 3) == (strategy in ("auto", "relevance"))
    assert (np.abs(logits[picks]).max() < 0.5) == (strategy == "uncertainty")
    late = choose_units(strategy, logits, pictures, np.arange(200) > 40, 10, 1)
    assert (np.abs(logits[late]).max() < 0.6) == (strategy in ("auto", "uncertainty"))


def test_neighbours_stay_in_their_film():
    assert neighbours_of(np.array([3, 0, 5, 1]), np.array([0, 0, 0, 1, 1, 2])).tolist() == [4, 1, 0, 2]


def test_borrowed_labels_are_replaced_one_for_one_and_dropped_at_a_quarter():
    borrowed = Borrowed(np.zeros((10, 1)), np.zeros((10, 1)), np.arange(10) < 3)
    own = np.array([True] * 2 + [False] * 9)
    assert borrowed.phased_out(own[:3], 0.01).is_positive.tolist() == [True] + [False] * 6
    assert borrowed.phased_out(own, 0.24).is_positive.tolist() == [True]
    assert len(borrowed.phased_out(own[:1], 0.25).is_positive) == 0


def test_left_out_logits_are_those_of_really_leaving_out():
    random = np.random.default_rng(0)
    rows, offsets = random.normal(0, 0.5, (60, 12)), np.full(60, -4.0)
    is_positive = rows[:, 0] + random.normal(0, 0.3, 60) > 0
    others = [np.arange(60) != row for row in range(60)]
    exact = [-4 + rows[~kept] @ fit_logistic(rows[kept], offsets[kept], is_positive[kept]).weights for kept in others]
    assert fit_logistic(rows, offsets, is_positive).left_out == pytest.approx(np.ravel(exact), abs=0.15)
