"""Reading the labeling config of a project whose videos or images are tagged with concepts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from fewframes.errors import InputError
from fewframes.limits import MOST_LABELS
from fewframes_studio.labelstudio.config import TASK_VARIABLE, check_labels_are_static, find_all
from fewframes_studio.labelstudio.plain_xml import parse_xml


@dataclass(frozen=True)
class Control:
    """A Choices or TimelineLabels tag. stored: how results spell each of its concepts, by name."""

    kind: str
    tag: str
    stored: Mapping[str, str]
    takes_many: bool


@dataclass(frozen=True)
class ConceptConfig:
    """concepts: their descriptions, by name."""

    media_tag: str
    is_video: bool
    source: str
    frame_rate: str
    controls: Sequence[Control]
    concepts: Mapping[str, str]


def asks_for_concepts(xml: str) -> bool:
    root = parse_xml(xml)
    controlled = _controls(root)
    return not find_all(root, "videorectangle") and any(media.get("name") in controlled for media in _media(root))


def parse_concept_config(xml: str, more_concepts: Mapping[str, str]) -> ConceptConfig:
    """A concept's description is the one in `more_concepts`, or else its `hint`."""
    root = parse_xml(xml)
    controlled = _controls(root)
    media = max(_media(root), key=lambda tag: tag.get("name") in controlled, default=None)
    if media is None:
        raise InputError("the labeling config needs a Video or an Image")
    if "valuelist" in media.attrib:
        raise InputError("the Image must show one picture, with value and not valueList")
    spellings: dict[str, str] = {}
    concepts: dict[str, str] = {}

    def add(name: str, description: str) -> str:
        name = spellings.setdefault(name.casefold(), name)
        concepts[name] = description.strip() or concepts.get(name, "")
        return name

    controls = []
    # The Check and Done marks of a box project are no concepts.
    for tag in controlled.get(media.get("name"), ()) if not find_all(root, "videorectangle") else ():
        if not more_concepts:
            check_labels_are_static([tag], "give each choice a fixed value, or name them in the setting concepts")
        items = [(item.get("value") or item.text or "", item) for item in tag.iter() if item.tag in ("choice", "label")]
        items = [(name, item) for name, item in items if not TASK_VARIABLE.search(name)]
        stored = {add(name.strip(), i.get("hint", "")): i.get("alias") or name for name, i in items if name.strip()}
        takes_many = tag.tag == "timelinelabels" or tag.get("choice", "").lower() == "multiple"
        controls.append(Control(tag.tag, tag.get("name", ""), stored, takes_many))
    for name, description in more_concepts.items():
        add(name, description)
    if not 0 < len(concepts) <= MOST_LABELS:
        raise InputError(f"name from 1 to {MOST_LABELS:,} concepts, in the labeling config or the setting concepts")
    name, source, rate = (media.get(key, "") for key in ("name", "value", "framerate"))
    return ConceptConfig(name, media.tag == "video", source, rate, controls, concepts)


def _media(root: Element) -> list[Element]:
    return find_all(root, "video") + find_all(root, "image")


def _controls(root: Element) -> dict[str | None, list[Element]]:
    """By the name of what they are on."""
    controls: dict[str | None, list[Element]] = {}
    for tag in find_all(root, "timelinelabels") + find_all(root, "choices"):
        if tag.get("perregion", "").lower() != "true":
            controls.setdefault(tag.get("toname"), []).append(tag)
    return controls
