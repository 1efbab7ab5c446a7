"""CVAT for video 1.1: an XML file for each video, with frames from 0."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from fewframes.export.annotated import AnnotatedVideo, get_export_attributes
from fewframes.export.lines import lines_of
from fewframes.tracks.track import Track

_HUMAN = "human"
_BOX = (
    '    <box frame="%d" keyframe="1" outside="%d" occluded="0" xtl="%.2f" ytl="%.2f" xbr="%.2f" ybr="%.2f">\n'
    f'      <attribute name="{_HUMAN}">%s</attribute>\n'
    "%s    </box>\n"
)
_INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_cvat(folder: Path, videos: Iterable[AnnotatedVideo], classes: Sequence[str]) -> None:
    for item in videos:
        with (folder / f"{item.name}.xml").open("w", encoding="utf-8") as file:
            file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n')
            file.write(_text(_meta(item, classes)))
            for index, track in enumerate(item.tracks):
                file.writelines(_track(item, index, track, classes))
            file.write("</annotations>\n")


def _meta(item: AnnotatedVideo, classes: Sequence[str]) -> Element:
    meta, size = Element("meta"), len(item.video)
    task = _add(
        meta,
        "task",
        id=item.number,
        name=item.name,
        size=size,
        mode="interpolation",
        start_frame=0,
        stop_frame=size - 1,
    )
    labels = _add(task, "labels")
    attribute_names = sorted({name for track in item.tracks for name in get_export_attributes(track)})
    for name in classes:
        attributes = _add(_add(labels, "label", name=name), "attributes")
        checkbox = {"mutable": True, "input_type": "checkbox", "default_value": "false", "values": "false"}
        _add(attributes, "attribute", name=_HUMAN, **checkbox)
        for attribute_name in attribute_names:
            _add(
                attributes,
                "attribute",
                name=attribute_name,
                mutable=False,
                input_type="text",
                default_value="",
                values="",
            )
    width, height = item.stored_size
    _add(task, "original_size", width=width, height=height)
    return meta


def _track(item: AnnotatedVideo, index: int, track: Track, classes: Sequence[str]) -> Iterator[str]:
    source = "manual" if item.is_human[track.frames].all() else "semi-auto"
    yield f'  <track id="{index}" label={quoteattr(classes[track.class_id])} source="{source}">\n'
    # CVAT holds a box to the end of the video, unless it is told that the object has left.
    leaves = np.diff(track.frames, append=len(item.video)) > 1
    rows = np.repeat(np.arange(len(leaves)), 1 + leaves)
    is_outside = np.diff(rows, prepend=-1) == 0
    frames = track.frames[rows] + is_outside
    human = np.where(item.is_human[frames] & ~is_outside, "true", "false")
    elements = "".join(
        f"      <attribute name={quoteattr(name)}>{escape(text)}</attribute>\n"
        for name, text in get_export_attributes(track).items()
    )
    attributes = np.full(len(rows), _INVALID_XML_CHARACTERS.sub("", elements), object)
    yield from lines_of(_BOX, frames, is_outside, *item.to_stored_pixels(track.xyxy[rows]).T, human, attributes)
    yield "  </track>\n"


def _add(parent: Element, tag: str, **children: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in children.items():
        SubElement(element, name).text = str(value)
    return element


def _text(element: Element) -> str:
    indent(element, level=1)
    return f"  {tostring(element, 'unicode')}\n"
