from dataclasses import replace
from types import SimpleNamespace

import pytest

from fewframes_studio.labelstudio.config import Label, frame_labels, frames_config
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings, merged_extra_params, parse_extra_params
from fewframes_studio.labelstudio.rectangles import class_of
from fewframes_studio.labelstudio.relabelling import (
    apply_renames,
    keep_labels_in_step,
    list_removed_labels,
    with_former_names,
)

ORIGINAL = [Label("a", "a"), Label("b", "b")]
RENAMED_BY_FIRST_RELEASE = [Label("a", "a"), Label("c", "c", formerly=("b",)), Label("b", "b", is_dropped=True)]


def parse_labels(text):
    """`name` or `name=alias`, separated by spaces."""
    pairs = [word.partition("=")[::2] for word in text.split()]
    return [Label(name, alias or name, {"alias": alias} if alias else {}) for name, alias in pairs]


def apply_edits(initial_labels, edits, renames):
    """Save each edit in turn while an answer stores "b". Return that answer's class, and the labels reported."""
    companion = {"id": 1, "label_config": frames_config(initial_labels)}
    client = SimpleNamespace(patch=lambda _, body: body)
    for labels in map(parse_labels, edits):
        keep_labels_in_step(client, companion, with_former_names(labels, companion), {"b"})
    class_id = class_of(["b"], apply_renames(labels, renames, companion))
    return class_id, list_removed_labels(labels, renames, companion, {"b"})


@pytest.mark.parametrize("edits", [["a c"], ["c a"], ["a"], ["a", "a c"], ["a c", "a d"]])
def test_a_rename_is_never_guessed(edits):
    assert apply_edits(ORIGINAL, edits, {}) == (-1, ["b"])


@pytest.mark.parametrize(
    ("edits", "renames", "expected"),
    [
        (["c a"], {"b": "c"}, (0, [])),
        (["a"], {"b": "a"}, (0, [])),
        (["a c=x"], {"b": "c"}, (1, [])),
        (["a c", "a d"], {"b": "c", "c": "d"}, (1, [])),
        (["a c", "a c b"], {"b": "c"}, (2, [])),
        (["a c", "a b"], {}, (1, [])),
        (["a c"], {"b": ""}, (-1, [])),
        (["a c"], {"b": "misspelt"}, (-1, ["b"])),
        (["a"], {"b": "c", "c": "b"}, (-1, ["b"])),
    ],
)
def test_answers_follow_the_confirmed_renames(edits, renames, expected):
    assert apply_edits(ORIGINAL, edits, renames) == expected


@pytest.mark.parametrize(
    ("edits", "renames", "expected"),
    [
        (["a c"], {}, (1, [])),
        (["c new a"], {}, (0, [])),
        (["a", "a c"], {}, (1, [])),
        (["a d"], {}, (-1, ["b"])),
        (["a d"], {"c": "d"}, (1, [])),
        (["a c"], {"b": ""}, (-1, [])),
    ],
)
def test_a_rename_recorded_by_the_first_release_holds_until_it_is_overridden(edits, renames, expected):
    assert apply_edits(RENAMED_BY_FIRST_RELEASE, edits, renames) == expected


@pytest.mark.parametrize(
    ("edit", "renames", "expected"),
    [("Truck=b", {}, (0, [])), ("Bus=x", {}, (0, [])), ("Van", {}, (-1, ["Bus"])), ("Van", {"Bus": "Van"}, (0, []))],
)
def test_a_label_is_identified_by_its_name_or_its_alias(edit, renames, expected):
    assert apply_edits(parse_labels("Bus=b"), [edit, edit], renames) == expected


def test_the_frames_config_keeps_both_aliases_of_a_label():
    labels = [*parse_labels("Bus=x"), replace(*parse_labels("Bus=b"), is_dropped=True)]
    assert frame_labels(frames_config(labels)) == labels


def test_connect_adds_to_the_saved_renames():
    saved = '{"renamed_labels": {"a": "b", "c": "d"}}'
    merged = merged_extra_params(saved, '{"renamed_labels": {"c": null, "e": ""}}')
    assert parse_extra_params(merged, BoxProjectSettings).renamed_labels == {"a": "b", "e": ""}
