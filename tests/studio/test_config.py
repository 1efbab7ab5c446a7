import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewframes.errors import InputError
from fewframes_studio.labelstudio.config import Label, frame_labels, frames_config, parse_video_config
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings, ConceptProjectSettings, parse_extra_params
from tests.support.studio import config


@pytest.mark.parametrize(
    ("attribute", "data", "rate"),
    [
        ("", {}, 24),
        ('frameRate="25.0"', {}, 25),
        ('framerate="$fps"', {"fps": 29.97}, 29.97),
        ('frameRate="$meta.fps"', {"meta": {"fps": "30"}}, 30),
        ('frameRate="$fps"', {"fps": "30000/1001"}, 24),
        ('frameRate="$fps"', {}, 24),
        ('frameRate="0.04"', {}, 25),
    ],
)
def test_the_rate_is_the_editors(attribute, data, rate):
    assert parse_video_config(config(video=attribute)).rate_in(data) == rate


def test_names_and_aliases_come_from_the_config():
    parsed = parse_video_config(config(["a"]).replace('value="a"', 'value="Big car" alias="car"'))
    assert (parsed.video_tag, parsed.boxes_tag, parsed.labels) == ("film", "outline", [Label("Big car", "car")])
    assert parsed.address_in({"clip": " a.mp4"}) == parsed.address_in({"$undefined$": "a.mp4"}) == "a.mp4"


@pytest.mark.parametrize("xml", ["", "<View/>", config([]), '<!DOCTYPE a [<!ENTITY b "c">]><View>&b;</View>'])
def test_unusable_configs_are_refused(xml):
    with pytest.raises(InputError, match="labeling config"):
        parse_video_config(xml)


@pytest.mark.parametrize(
    "xml",
    [
        config().replace('name="kinds"', 'name="kinds" value="$options"'),
        config([]).replace('name="kinds"', 'name="kinds" value="$options"'),
        config(["widget", "$target"]),
        config(["Big $item.name"]),
    ],
)
def test_labels_from_task_data_are_refused(xml):
    with pytest.raises(InputError, match=r"labels from each task's data \(value=.*\$[a-z]"):
        parse_video_config(xml)


def test_a_dollar_sign_alone_is_no_variable():
    assert parse_video_config(config(["$5 note", "US$"])).classes == ["$5 note", "US$"]


@given(st.lists(st.text(st.characters(categories=["L", "P", "S", "Zs"]), min_size=1), min_size=1, unique=True))
def test_any_label_stays_text_in_the_frames_config(names):
    assert [label.name for label in frame_labels(frames_config([Label(name, name) for name in names]))] == names


@pytest.mark.parametrize("params", [None, "", " \r\n", "{}", {}, "null"])
def test_empty_params_give_the_defaults(params):
    assert parse_extra_params(params, BoxProjectSettings).batch_size == 10


@pytest.mark.parametrize(
    "params",
    [
        {"strategy": "s1", "batch_size": 5},
        '\ufeff{"Strategy": "S1", "batch_size": "5"}\r\n',
        "{“strategy”: “s1”,\xa0“batch_size”: 5}",
    ],
)
def test_params_as_people_type_them(params):
    assert (
        parse_extra_params(params, BoxProjectSettings).strategy,
        parse_extra_params(params, BoxProjectSettings).batch_size,
    ) == ("s1", 5)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ('{"stratgy": "s1"}', "stratgy is not a setting: did you mean strategy"),
        ('{"spacing": "wide"}', "spacing: .*greedy"),
        ('{"batch_size": 0}', "batch_size: "),
        ('{"labels_per_round": 2.5}', "labels_per_round: "),
        ('{"detector": "/etc/passwd"}', "detector must be"),
        ("not json {", "not valid JSON"),
        ("[1]", "JSON object"),
        ({"detector": "\ud800"}, "not valid JSON"),
        ('{"batch_size": 5,\n}', "not valid JSON: trailing comma at line 2"),
        ('{"batch_size": 5, "batch_size": 6}', "batch_size twice"),
        ('{"batch_size": 5, "Batch_Size": 6}', "batch_size twice"),
        ('{"batch_size": true}', "batch_size: .*not be true or false"),
        ('{"\\ud800": 1}', "not valid JSON"),
        ('{"detector": "\udcff"}', "not valid JSON"),
    ],
)
def test_wrong_params_are_refused_by_name(params, message):
    with pytest.raises(InputError, match=message):
        parse_extra_params(params, BoxProjectSettings)


def test_curly_quotes_inside_a_description_stay():
    settings = parse_extra_params('{"concepts": {"sign": "a “stop” sign"}}', ConceptProjectSettings)
    assert settings.concepts == {"sign": "a “stop” sign"}


@pytest.mark.parametrize("params", ['{"concepts": ["a", null]}', '{"longest_shot_s": 1e999}', '{"start_from": 1e18}'])
def test_concept_params_are_not_bent_into_shape(params):
    with pytest.raises(InputError, match=params.split('"')[1]):
        parse_extra_params(params, ConceptProjectSettings)
