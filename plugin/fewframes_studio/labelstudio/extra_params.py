"""A project's settings, as typed into the backend's "extra params" box."""

import difflib
import json
import math
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field, StringConstraints, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails, PydanticSerializationError, from_json, to_json

from fewframes.detection.catalogue import check_detector_allowed
from fewframes.digest import digest
from fewframes.errors import InputError
from fewframes.limits import MOST_CONFIG_CHARACTERS, MOST_CONFIG_ITEMS, MOST_LABELS
from fewframes.settings import ConceptSettings, LoopSettings
from fewframes_studio.labelstudio.concepts.config import asks_for_concepts, parse_concept_config
from fewframes_studio.labelstudio.config import parse_video_config
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.settings import ServerSettings

_AS_TYPED = str.maketrans("“”„\xa0", '""" ')
_MOST_EXPLAINED = 5
_CHOICES = ("strategy", "spacing", "video_order", "view")
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_LabelOrBlank = Annotated[str, StringConstraints(strip_whitespace=True)]


class _Common(BaseModel):
    paused: bool = Field(default=False, description="Empty the queue and stop training, until this is turned off.")
    renamed_labels: dict[_Label, _LabelOrBlank] = Field(
        default={},
        max_length=MOST_LABELS,
        description="The label that takes over the answers of each removed one. With none, they stay unused.",
    )

    @field_validator("*", mode="before")
    @classmethod
    def _no_switch_as_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation is not bool:
            raise ValueError("must not be true or false")
        return value

    @field_validator("*")
    @classmethod
    def _finite(cls, value: object) -> object:
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError("must be a finite number")
        return value


class BoxProjectSettings(_Common, LoopSettings):
    mode: ClassVar[str] = "boxes"
    frame_tasks: bool = Field(default=True, description="Ask for single frames in a companion project.")
    video_order: Literal["auto", "ready", "informative"] = Field(
        default="auto", description="Which videos come first. `auto` is `ready` with frame tasks, else `informative`."
    )

    @property
    def ready_first(self) -> bool:
        return self.frame_tasks if self.video_order == "auto" else self.video_order == "ready"


class ConceptProjectSettings(_Common, ConceptSettings):
    mode: ClassVar[str] = "concepts"
    concepts: dict[_Name, Annotated[str, Field(max_length=1000)]] = Field(
        default={}, max_length=MOST_LABELS, description="Concepts beside the labeling config's, and descriptions."
    )
    finished: list[_Name] = Field(
        default=[], description="Concepts that keep their results but are no longer asked about."
    )
    start_from: int | None = Field(
        default=None, ge=1, lt=2**31, description="Another project, whose labels give a start."
    )
    teams: dict[_Name, list[_Name]] = Field(default={}, description="Each team's members, by email address.")
    team_share: float = Field(
        default=0, ge=0, le=1, description="Of shots × concepts, what a team answers to get the labels, such as 0.03."
    )

    @field_validator("concepts", mode="before")
    @classmethod
    def _names_alone(cls, concepts: object) -> object:
        names = _items(concepts)
        if not isinstance(names, list):
            return names
        if any(type(name) not in (str, int) for name in names):
            raise ValueError('must be names, as in ["car", "dog"] or {"car": "a car or a van"}')
        return dict.fromkeys(map(str, names), "")

    @field_validator("finished", mode="before")
    @classmethod
    def _names_in_a_line(cls, names: object) -> object:
        return _items(names)

    @field_validator("teams", mode="before")
    @classmethod
    def _members_in_a_line(cls, teams: object) -> object:
        return {name: _items(members) for name, members in teams.items()} if isinstance(teams, dict) else teams


ProjectSettings = BoxProjectSettings | ConceptProjectSettings


def project_settings(label_config: str, params: object) -> ProjectSettings:
    """Of the mode that the config and the params ask for."""
    values = read_extra_params(params)
    if values.get("concepts") or asks_for_concepts(label_config):
        return parse_extra_params(values, ConceptProjectSettings)
    values.pop("concepts", None)
    return parse_extra_params(values, BoxProjectSettings)


def check_setup(label_config: str, params: object) -> ProjectSettings:
    """Raises InputError unless a round can work with both."""
    settings = project_settings(label_config, params)
    if isinstance(settings, ConceptProjectSettings):
        parse_concept_config(label_config, settings.concepts)
    else:
        parse_video_config(label_config)
    return settings


def read_extra_params(params: object) -> Json:
    """Takes what Label Studio passes on: text, an object or nothing."""
    try:
        text = params if isinstance(params, str) else to_json(params).decode()
    except PydanticSerializationError as error:
        raise InputError(f"extra params are not valid JSON: {error}") from error
    if len(text) > MOST_CONFIG_CHARACTERS or text.count(",") + text.count(";") >= MOST_CONFIG_ITEMS:
        limits = f"{MOST_CONFIG_CHARACTERS:,} characters and {MOST_CONFIG_ITEMS:,} values"
        raise InputError(f"extra params are too long: the limits are {limits}")
    given = _parse(text.strip("\ufeff \t\r\n\xa0") or "{}")
    if not isinstance(given, dict | None):
        raise InputError('extra params must be a JSON object, such as {"strategy": "auto"}')
    values = _each_once((key.strip().lower(), value) for key, value in (given or {}).items())
    return values | {key: values[key].strip().lower() for key in _CHOICES if isinstance(values.get(key), str)}


def merged_extra_params(saved: object, changes: object) -> str:
    """A null takes a key out, also within `renamed_labels`. Saved params that cannot be read are replaced."""
    try:
        kept = read_extra_params(saved)
    except InputError:
        kept = {}
    merged = _merge_values(kept, read_extra_params(changes))
    # Confirming one rename must not withdraw the earlier ones.
    if isinstance(renames := merged.get("renamed_labels"), dict):
        saved_renames = kept.get("renamed_labels")
        merged["renamed_labels"] = _merge_values(saved_renames if isinstance(saved_renames, dict) else {}, renames)
    return json.dumps(merged, ensure_ascii=False)


def parse_extra_params[Settings: BaseModel](params: object, model: type[Settings]) -> Settings:
    try:
        settings = model.model_validate(read_extra_params(params))
    except ValidationError as error:
        causes = (_explain(details, model) for details in error.errors()[:_MOST_EXPLAINED])
        raise InputError("; ".join(causes)) from error
    if isinstance(settings, LoopSettings):
        check_detector_allowed(settings.detector, ServerSettings.load())
    return settings


def setup_digest(label_config: object, params: object) -> str:
    """Tells whether a call to /setup brings anything new."""
    return digest(label_config, params or None)


def _merge_values(saved: Json, changes: Json) -> Json:
    return {key: value for key, value in (saved | changes).items() if value is not None}


def _parse(text: str) -> object:
    """As it stands, or else with a word processor's quotes and spaces put right."""
    for attempt in (text, text.translate(_AS_TYPED)):
        try:
            # Only the first refuses lone surrogates and deep nesting, and only the second shows a repeated key.
            from_json(attempt.encode(), allow_inf_nan=False)
            return json.loads(attempt, object_pairs_hook=_each_once)
        except ValueError as error:
            cause = error
    raise InputError(f"extra params are not valid JSON: {cause}")


def _each_once(pairs: Iterable[tuple[str, object]]) -> Json:
    values: Json = {}
    for key, value in pairs:
        if key in values:
            raise InputError(f"extra params have {key[:200]} twice")
        values[key] = value
    return values


def _items(value: object) -> object:
    return [item for item in value.replace(";", ",").split(",") if item.strip()] if isinstance(value, str) else value


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    key = str(error["loc"][0])[:200]
    if error["type"] != "extra_forbidden":
        return f"{key}: {error['msg']}"
    close = difflib.get_close_matches(key, model.model_fields, 1)
    advice = f"did you mean {close[0]}?" if close else f"this project's settings are {', '.join(model.model_fields)}"
    return f"{key} is not a setting: {advice}"
