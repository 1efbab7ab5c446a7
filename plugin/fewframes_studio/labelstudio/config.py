"""Reading a video project's labeling config, and writing its companion's."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fewframes.errors import InputError
from fewframes.limits import MOST_LABELS, MOST_RATE
from fewframes_studio.labelstudio.plain_xml import parse_xml
from fewframes_studio.labelstudio.protocol import Json

FRAME_BOXES, FRAME_IMAGE = "box", "image"
_CLIP = '<video poster="$image" src="$context" autoplay muted loop playsinline style="width:100%"></video>'
_EDITOR_DEFAULT_RATE = 24.0
TASK_VARIABLE = re.compile(r"\$[A-Za-z_]")
"""The start of a reference to a task's data. A price, such as `$5`, is not one."""


@dataclass(frozen=True)
class Label:
    """name: what people see. stored: what results hold, which is the alias if there is one.

    formerly: the stored names that count for it. is_dropped: gone from the video project, kept in the frames config.
    """

    name: str
    stored: str
    attributes: dict[str, str] = field(default_factory=dict, compare=False)
    formerly: tuple[str, ...] = ()
    is_dropped: bool = False


@dataclass(frozen=True)
class Marks:
    """The TimelineLabels tag, and how results spell its Check and Done."""

    tag: str
    check: str
    done: str


@dataclass(frozen=True)
class VideoConfig:
    video_tag: str
    boxes_tag: str
    source: str
    frame_rate: str
    labels: Sequence[Label]
    marks: Marks | None

    @property
    def classes(self) -> list[str]:
        return [label.name for label in self.labels]

    def address_in(self, data: Json) -> str:
        return address_in(self.source, data)

    def rate_text_in(self, data: Json) -> str:
        return substitute(self.frame_rate, data)

    def rate_in(self, data: Json) -> float:
        return editor_rate(self.rate_text_in(data))


def address_in(source: str, data: Json) -> str:
    # Files uploaded before the config was saved are under this key.
    return (substitute(source, data) or str(data.get("$undefined$", ""))).strip()


def editor_rate(text: str) -> float:
    """The rate that the editor counts frames by, whatever the file's own is."""
    try:
        rate = float(text)
    except ValueError:
        return _EDITOR_DEFAULT_RATE
    if not math.isfinite(rate) or rate <= 0:
        return _EDITOR_DEFAULT_RATE
    rate = 1 / rate if rate < 1 else rate
    if rate > MOST_RATE:
        raise InputError(f"the frame rate is above {MOST_RATE}")
    return rate


def parse_video_config(xml: str) -> VideoConfig:
    root = parse_xml(xml)
    rectangles = find_all(root, "videorectangle")
    if len(rectangles) != 1:
        raise InputError("the labeling config must have one VideoRectangle, or else Choices or TimelineLabels")
    video_tag = rectangles[0].get("toname", "")
    videos = [video for video in find_all(root, "video") if video.get("name") == video_tag]
    if not videos:
        raise InputError("the VideoRectangle's toName must name a Video")
    label_tags = [tag for tag in find_all(root, "labels") if tag.get("toname") == video_tag]
    check_labels_are_static(label_tags, "list each label as a Label tag with a fixed value")
    labels = _labels(label_tags)
    if not labels:
        raise InputError("the labeling config needs a Labels tag on the video, with at least one Label")
    if len(labels) > MOST_LABELS:
        raise InputError(f"the labeling config has {len(labels):,} labels, and the limit is {MOST_LABELS:,}")
    marks = None
    for timeline in find_all(root, "timelinelabels"):
        stored = {label.name.casefold(): label.stored for label in _labels([timeline])}
        if timeline.get("toname") == video_tag and {"check", "done"} <= stored.keys():
            marks = Marks(timeline.get("name", ""), stored["check"], stored["done"])
    source, rate = videos[0].get("value", ""), videos[0].get("framerate", "")
    return VideoConfig(video_tag, rectangles[0].get("name", ""), source, rate, labels, marks)


def check_labels_are_static(controls: Iterable[Element], advice: str) -> None:
    """Raise InputError if a control or one of its labels takes its `value` from the task's data."""
    for control in controls:
        for element in control.iter():
            if (element is control or element.tag in ("label", "choice")) and TASK_VARIABLE.search(
                value := element.get("value", "")
            ):
                raise InputError(
                    f'the labeling config takes labels from each task\'s data (value="{value[:80]}"), '
                    f"but one model needs the same labels in all tasks: {advice}"
                )


def frame_labels(xml: str) -> list[Label]:
    return _labels(find_all(parse_xml(xml), "rectanglelabels"))


def frames_config(labels: Sequence[Label]) -> str:
    root = Element("View")
    SubElement(root, "Header", value="$title", size="5")
    choices = SubElement(
        root, "RectangleLabels", name=FRAME_BOXES, toName=FRAME_IMAGE, canRotate="false", strokeWidth="2"
    )
    for label in labels:
        history = {"formerly": " ".join(map(quote, label.formerly)), "dropped": "true" * label.is_dropped}
        SubElement(choices, "Label", label.attributes | {k: v for k, v in history.items() if v}, value=label.name)
    # Label Studio takes uploads only where the config seems to use one data key. It looks at the first variable of
    # each value, and gives that key the type of the last tag: hence the poster, and the clip before the picture.
    row = SubElement(root, "View", style="display:flex;flex-direction:row-reverse;gap:12px")
    clip, picture = (SubElement(row, "View", style=f"flex:{share};min-width:0") for share in (1, 3))
    SubElement(clip, "HyperText", name="context", value=_CLIP, inline="true", selectionEnabled="false")
    SubElement(picture, "Image", name=FRAME_IMAGE, value="$image", zoomControl="true", maxWidth="100%")
    indent(root)
    return tostring(root, "unicode")


def find_all(root: Element, tag: str) -> list[Element]:
    return list(root.iter(tag))


def _labels(groups: Iterable[Element]) -> list[Label]:
    labels = {}
    for element in (element for group in groups for element in group.iter("label")):
        if name := element.get("value") or (element.text or "").strip():
            kept = {key: value for key, value in element.attrib.items() if key in ("alias", "background", "hotkey")}
            formerly = tuple(map(unquote, element.get("formerly", "").split()))
            stored = element.get("alias") or name
            # After its alias has changed, the frames config has a label twice.
            is_dropped = "dropped" in element.attrib
            labels[name, is_dropped and stored] = Label(name, stored, kept, formerly, is_dropped)
    return list(labels.values())


def substitute(template: str, data: Json) -> str:
    def value_of(variable: re.Match[str]) -> str:
        value: object = data
        for key in [variable[1]] if variable[1] in data else re.findall(r"\w+", variable[1]):
            members = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
            value = members.get(key) if isinstance(members, dict) else None
        return "" if value is None else str(value)

    return re.sub(r"\$([\w\[\].]+)", value_of, template)
