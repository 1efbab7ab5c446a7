"""A form made from a settings model: what each field shows, and what a person's text means."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from fewframes.errors import InputError
from fewframes_studio.labelstudio.protocol import Json

Kind = Literal["switch", "choice", "number", "lines", "text"]
_LINE = re.compile(r'\s*(?:(?P<quoted>"(?:[^"\\]|\\.)*")\s*|(?P<plain>[^:]*))(?::(?P<rest>.*))?')


@dataclass(frozen=True)
class Field:
    """text: the saved value. choices: a line of help for each. limits: the attributes of a number's input."""

    name: str
    kind: Kind
    help: str
    text: str
    choices: Mapping[str, str] = field(default_factory=dict)
    limits: Mapping[str, object] = field(default_factory=dict)


def fields_of(settings: BaseModel, choices: Mapping[str, Mapping[str, str]]) -> list[Field]:
    """`choices` gives help for the values of a field, and can turn free text into a choice."""
    fields, schemas = [], settings.model_json_schema()["properties"]
    for name, info in type(settings).model_fields.items():
        value, known = getattr(settings, name), choices.get(name, {})
        schema = schemas[name].get("anyOf", [schemas[name]])[0]
        options = (
            {option: known.get(option, "") for option in get_args(info.annotation)}
            if get_origin(info.annotation) is Literal
            else known
        )
        kinds: dict[str, Kind] = {
            "boolean": "switch",
            "integer": "number",
            "number": "number",
            "object": "lines",
            "array": "lines",
        }
        limits = {
            "min": schema.get("minimum", schema.get("exclusiveMinimum")),
            "max": schema.get("maximum", schema.get("exclusiveMaximum")),
            "step": 1 if schema["type"] == "integer" else "any",
            "placeholder": "none" if info.default is None else info.default,
        }
        kind = "choice" if options else kinds.get(schema["type"], "text")
        fields.append(Field(name, kind, info.description or "", _text_of(value), options, limits))
    return fields


def changes_in(form: Mapping[str, str], settings: BaseModel) -> Json:
    """Only the fields that were edited, so that a change made meanwhile in Label Studio is not undone."""
    changes: Json = {}
    for name, info in type(settings).model_fields.items():
        text, shown = (form.get(key, "").replace("\r\n", "\n").strip() for key in (name, f"shown.{name}"))
        if f"shown.{name}" not in form or text == shown:
            continue
        if info.annotation is bool:
            changes[name] = bool(text)
        elif isinstance(info.default, dict):
            changes[name] = _read_lines(name, text)
        elif isinstance(info.default, list):
            changes[name] = [line for line in text.split("\n") if line.strip()]
        else:
            changes[name] = text or info.default
    return changes


def _text_of(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(_line(name, item) for name, item in value.items())
    if isinstance(value, list):
        return "\n".join(value)
    return "on" if value is True else "" if value is None or value is False else str(value).removesuffix(".0")


def _line(name: str, item: str | list[str]) -> str:
    name = json.dumps(name, ensure_ascii=False) if re.search(r'^"|[:\r\n]', name) else name
    rest = " ".join(item.split()) if isinstance(item, str) else ", ".join(item)
    return f"{name}: {rest}" if rest else name


def _read_lines(field_name: str, text: str) -> dict[str, str]:
    """`name` or `name: rest`. The model itself splits a list at its commas."""
    items = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        parts = _LINE.fullmatch(line)
        assert parts is not None  # Any line is a plain name, up to its first colon.
        try:
            name = json.loads(parts["quoted"]) if parts["quoted"] else parts["plain"].strip()
        except ValueError:
            name = ""
        if not name or name in items:
            raise InputError(f"{field_name}: line {number} {'repeats a name' if name else 'must start with a name'}")
        items[name] = (parts["rest"] or "").strip()
    return items
