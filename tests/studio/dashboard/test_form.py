import pytest

from fewframes.errors import InputError
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings, ConceptProjectSettings, parse_extra_params
from fewframes_studio.server.dashboard.form import changes_in, fields_of
from fewframes_studio.server.dashboard.settings_page import CHOICE_HELP


def submitted(shown, saved=None, **typed):
    """The settings after the form of `shown` is sent back with `typed` in it."""
    saved, texts = saved or shown, {field.name: field.text for field in fields_of(shown, {})}
    form = {f"shown.{name}": text for name, text in texts.items()} | texts | typed
    return parse_extra_params(saved.model_dump() | changes_in(form, saved), type(saved))


@pytest.mark.parametrize("settings", [BoxProjectSettings(), ConceptProjectSettings()])
def test_every_setting_has_a_field_and_every_choice_a_line_of_help(settings):
    fields = {field.name: field for field in fields_of(settings, CHOICE_HELP[settings.mode])}
    assert list(fields) == list(type(settings).model_fields)
    assert all(field.help and all(field.choices.values()) for field in fields.values())
    assert len(fields["strategy"].choices) >= 4
    assert submitted(settings) == settings


def test_only_edited_fields_change_and_a_blank_is_the_default():
    shown = BoxProjectSettings(target_quality=0.9, batch_size=3)
    meanwhile = shown.model_copy(update={"strategy": "s2"})
    after = submitted(shown, meanwhile, target_quality="", batch_size=" ", second_looks="", paused="on")
    assert after == BoxProjectSettings(strategy="s2", second_looks=False, paused=True)


def test_concepts_and_teams_are_typed_as_lines():
    concepts = 'car:a car: or a van\r\n\r\n <script> \r\n"16:9" : wide\r\n=1+1:'
    after = submitted(ConceptProjectSettings(), concepts=concepts, teams="North: a@example.com, b@example.com\nSouth")
    assert after.concepts == {"car": "a car: or a van", "<script>": "", "16:9": "wide", "=1+1": ""}
    assert after.teams == {"North": ["a@example.com", "b@example.com"], "South": []}
    texts = {field.name: field.text for field in fields_of(after, {})}
    assert submitted(ConceptProjectSettings(), concepts=texts["concepts"], teams=texts["teams"]) == after


@pytest.mark.parametrize(
    ("text", "error"), [("a\na", "line 2 repeats"), (": b", "line 1 must start"), ('"\\x"', "line 1 must")]
)
def test_a_bad_line_is_named(text, error):
    with pytest.raises(InputError, match=f"concepts: {error}"):
        submitted(ConceptProjectSettings(), concepts=text)
