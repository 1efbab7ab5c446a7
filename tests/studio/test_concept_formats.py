import io
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.concepts.catalogue import Catalogue
from fewframes.concepts.tally import Tag
from fewframes.errors import InputError
from fewframes.export.concept_tables import write_rows
from fewframes_studio.labelstudio.concepts.ballots import read_ballot, task_place
from fewframes_studio.labelstudio.concepts.config import parse_concept_config
from fewframes_studio.labelstudio.concepts.layout import Shown, read_tags, task_display
from fewframes_studio.labelstudio.concepts.ordering import scores_in_order
from fewframes_studio.labelstudio.extra_params import check_setup, merged_extra_params
from fewframes_studio.labelstudio.tasks import Task
from tests.support.films import CHOICES, concept_config, concept_result
from tests.support.studio import config

IMAGES = '<View><Image name="film" value="$picture"/>' + CHOICES + "</View>"


@pytest.mark.parametrize(
    ("label_config", "params", "mode"),
    [
        (concept_config(), None, "concepts"),
        (IMAGES, '{"View": "Grid"}', "concepts"),
        (concept_config(""), {"concepts": "car; dog"}, "concepts"),
        (config(), {"concepts": ["car"]}, "concepts"),
        (config(extra=CHOICES), {"concepts": []}, "boxes"),
    ],
)
def test_the_config_or_the_setting_gives_the_mode(label_config, params, mode):
    assert check_setup(label_config, params).mode == mode


@pytest.mark.parametrize(
    ("label_config", "params", "cause"),
    [
        (concept_config(), {"strategy": "s1"}, "relevance"),
        (concept_config(), {"gridsize": 9}, "did you mean grid_size"),
        (concept_config(), {"team_share": 3}, "team_share"),
        (concept_config(""), {}, "Choices or TimelineLabels"),
        ('<View><Text name="t" value="$t"/></View>', {"concepts": "a"}, "a Video or an Image"),
        (concept_config('<Choices name="c" toName="film" value="$options"/>'), {}, "each task's data"),
        (concept_config(CHOICES.replace('choice="multiple"', 'value="$options"')), {}, "each task's data"),
        (concept_config(CHOICES.replace("fence", "$target")), {}, "each task's data"),
        (concept_config('<Choices name="c" toName="film"/>'), {}, "from 1 to 2,000 concepts"),
    ],
)
def test_a_wrong_setup_is_refused_with_its_cause(label_config, params, cause):
    with pytest.raises(InputError, match=cause):
        check_setup(label_config, params)


def test_concepts_come_from_the_config_and_the_setting():
    parsed = parse_concept_config(concept_config(), {"FENCE": "White posts", "犬": ""})
    assert parsed.concepts == {"ball": "A yellow ball", "fence": "White posts", "犬": ""}
    assert [control.stored["ball"] for control in parsed.controls] == ["B", "ball"]


def test_the_setting_names_the_concepts_where_choices_come_from_task_data():
    parsed = parse_concept_config(concept_config(CHOICES.replace("fence", "$target")), {"dog": ""})
    assert (list(parsed.concepts), parsed.controls[0].stored) == (["ball", "dog"], {"ball": "ball"})


def test_a_blank_cell_is_negative_only_with_the_rest():
    result = concept_result({"data": {"view": "grid"}}, [None, "Positive", "Skip", None, "Positive"])
    assert read_tags(result, 4) == {1: Tag.POSITIVE, 2: Tag.SKIP}
    for ticked, blank in (([], []), (["All the rest are Negative"], [Tag.NEGATIVE] * 2)):
        tags = read_tags([{"from_name": "rest_0", "value": {"choices": ticked}}, *result], 4)
        assert ([tags[cell] for cell in (0, 3) if cell in tags], tags[1]) == (blank, Tag.POSITIVE)


def test_after_shots_are_lengthened_a_negative_is_not_stretched():
    def catalogue(edges):
        edges, rows = np.array(edges, float), np.zeros(len(edges) - 1, int)
        times = edges[:-1], edges[1:], rows, (edges[:-1] + edges[1:]) / 2
        return Catalogue(np.array(["a"]), np.array([""]), np.array([1]), rows, rows, rows, *times)

    data = {"concept": "Ball", "view": "grid"} | task_place(catalogue([0, 2, 4, 6, 9]), (0, 2, 3))
    result = concept_result({"data": data}, ["Negative", "Positive", "Negative"])
    annotation = {"id": 1, "result": result, "was_cancelled": False, "completed_by": 1, "created_at": "2026-01-01"}
    ballot = read_ballot(Task(1, "", data, [annotation], [], 1, True), catalogue([0, 3, 6, 9]))
    assert [(answer.unit, answer.tag) for answer in ballot.answers] == [(1, Tag.POSITIVE), (2, Tag.NEGATIVE)]


def test_connect_changes_only_the_settings_that_it_names():
    merged = merged_extra_params(
        '{"View": "grid", "paused": true, "gridsize": 3}', '{"view": "Single", "gridsize": null}'
    )
    assert (merged, merged_extra_params("not json", "{}")) == ('{"view": "single", "paused": true}', "{}")


def test_users_text_stays_text():
    nasty = "\"'><script>&"
    data = task_display(nasty, nasty, 3, [Shown(nasty, nasty, nasty)], is_grid=False)
    assert "".join(fromstring(data["banner"]).itertext()).count(nasty) == 2
    assert "<script" not in data["single"][0]
    write_rows(text := io.StringIO(), [["=1+1", " @x", "a,b", -1.5]])
    assert text.getvalue() == "'=1+1,' @x,\"a,b\",-1.5\r\n"


@given(st.lists(st.none() | st.sampled_from([0, 1]) | st.integers(1, 10**6).map(lambda n: n / 10**6), max_size=40))
def test_any_queue_gets_ascending_scores_that_then_stay(present):
    scores = scores_in_order(present)
    assert (scores, len(scores)) == (sorted({round(score, 6) for score in scores}), len(present))
    assert all(0.001 < score < 1 for score in scores)
    assert scores_in_order(scores) == scores


def test_a_task_that_moves_costs_one_change():
    scores = scores_in_order([None] * 10)
    moved = [scores[7], *scores[:7], *scores[8:], None]
    assert sum(before != after for before, after in zip(moved, scores_in_order(moved), strict=True)) == 2
