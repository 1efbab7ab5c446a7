"""What annotators see in the concepts project: its labeling config, and the data of its tasks."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from fewframes.concepts.tally import Tag
from fewframes_studio.labelstudio.protocol import Json

_HUES = (212, 28, 275, 185, 322, 46, 245, 298)
"""Far apart in turn, and neither green nor red, which mark the answers."""
_SHADES = ("80%,36%", "35%,24%", "45%,46%")

# One config serves both views, so that second looks can be single tasks among grids, and the view can change.
# Label Studio takes uploads only where a config seems to use one data key. It looks at the first variable of each
# value, hence $view in all of them. Cells have a key that nobody presses, or stray digits would answer them.
LABEL_CONFIG = """<View className="ff-task">
  <Style>
    .ff-banner { color:white; padding:8px 20px; border-radius:8px; font-size:16px; line-height:1.25 }
    .ff-banner b { display:block; font-size:38px; overflow-wrap:anywhere }
    .grid .ff-banner b { display:inline; margin:0 14px }
    .ff-shot { position:relative; display:flex; gap:12px; align-items:flex-start }
    .ff-shot img, .ff-shot video { display:block; width:100%; min-width:0; object-fit:contain; background:#111 }
    .ff-name { position:absolute; left:0; top:0; max-width:60%; padding:1px 8px; color:white; font-weight:bold;
      overflow:hidden; white-space:nowrap; text-overflow:ellipsis }
    .ff-zoom, .grid .ff-play { position:absolute; z-index:2; padding:0 6px; font-size:12px; background:#111;
      color:white }
    .ff-zoom { left:0; bottom:0; cursor:zoom-in }
    .ff-shot:has(.ff-zoom:hover) img { position:fixed; top:5vh; left:10vw; width:80vw; height:90vh; max-height:none;
      z-index:9999; pointer-events:none }
    .ff-shot summary { cursor:pointer }
    .single .ff-shot { height:56vh }
    .single .ff-shot img { flex:3; height:100%; border:solid 4px; border-color:inherit; box-sizing:border-box }
    .single .ff-name { font-size:22px }
    .single .ff-play { flex:2; min-width:0 }
    .grid .ff-shot { aspect-ratio:16/9; min-height:0 }
    .grid .ff-shot img { aspect-ratio:16/9 }
    .grid .ff-play { right:0; top:0 }
    .grid .ff-play:has([open]) { left:0; padding:0; z-index:3 }
    .grid .ff-play video { aspect-ratio:2.1 }
    .ff-cells { display:grid; grid-template-columns:repeat(auto-fill,minmax(225px,1fr)); gap:4px }
    .ff-cells div:has(.ff-cell) { display:contents }
    .ff-cell { position:relative; padding:4px 4px 0; border-radius:6px }
    .ff-cell sup { display:none }
    .ff-cell div, .ff-cell .ant-form-item { margin:0 }
    .ff-cell label, .ff-cell label div, .ff-cell div:has(label) { position:static }
    .ff-cell label { font-size:12px; margin:0 4px 0 0 }
    .ff-cell label span + span { padding:0 4px }
    .ff-cell label:has([name=Positive])::before { content:""; position:absolute; inset:0 0 26px; z-index:1 }
    .ff-task:has(.ant-checkbox-checked) .ff-cell { background:#dd333340 }
    .ff-task .ff-cells .ff-cell:has(.ant-radio-checked [name="Positive"]) { background:#1fbf5c }
    .ff-task .ff-cells .ff-cell:has(.ant-radio-checked [name="Negative"]) { background:#dd333340 }
    .ff-task .ff-cells .ff-cell:has(.ant-radio-checked [name="Skip"]) { background:#88888866 }
  </Style>
  <HyperText name="banner" value="&lt;div class='$view'&gt;$banner&lt;/div&gt;" inline="true" selectionEnabled="false"/>
  <Repeater on="$single" indexFlag="{{idx}}">
    <View>
      <Choices name="verdict_{{idx}}" toName="shot_{{idx}}" choice="single-radio" showInline="true" required="true">
        <Choice value="Positive" hotkey="1"/><Choice value="Negative" hotkey="2"/><Choice value="Skip" hotkey="3"/>
      </Choices>
      <HyperText name="shot_{{idx}}" value="&lt;div class='$view'&gt;$single[{{idx}}]&lt;/div&gt;" inline="true"
        selectionEnabled="false"/>
    </View>
  </Repeater>
  <Repeater on="$rest" indexFlag="{{idx}}">
    <Choices name="rest_{{idx}}" toName="banner" choice="multiple">
      <Choice value="All the rest are Negative" hotkey="n"/>
    </Choices>
  </Repeater>
  <View className="ff-cells">
    <Repeater on="$cells" indexFlag="{{idx}}">
      <View className="ff-cell">
        <HyperText name="cell_{{idx}}" value="&lt;div class='$view'&gt;$cells[{{idx}}]&lt;/div&gt;" inline="true"
          selectionEnabled="false"/>
        <Choices name="choice_{{idx}}" toName="cell_{{idx}}" choice="single-radio" showInline="true">
          <Choice value="Positive" hotkey="f19"/>
          <Choice value="Negative" hotkey="f19"/>
          <Choice value="Skip" hotkey="f19"/>
        </Choices>
      </View>
    </Repeater>
  </View>
</View>"""


class Shown(NamedTuple):
    """Addresses for a browser. loop: a short silent clip. whole: the shot in its own video. Either may be empty."""

    picture: str
    loop: str = ""
    whole: str = ""


def task_display(concept: str, description: str, number: int, shots: Sequence[Shown], is_grid: bool) -> Json:
    """Each concept has a colour, by its `number`, and its name is on every picture: people miss a change of concept."""
    colour = f"hsl({_HUES[number % len(_HUES)]},{_SHADES[number // len(_HUES) % len(_SHADES)]})"
    name, zoom = html.escape(concept), '<span class="ff-zoom">Enlarge</span>'
    question = "Which shots show" if is_grid else "Does this shot show"
    banner = (
        f'<div class="ff-banner" style="background:{colour}">{question}<b>{name}</b>{html.escape(description)}</div>'
    )
    shown = [
        f'<div class="ff-shot" style="border-color:{colour}"><img src="{html.escape(shot.picture)}">'
        f'<span class="ff-name" style="background:{colour}">{name}</span>{zoom}{_players(shot)}</div>'
        for shot in shots
    ]
    return {
        "concept": concept,
        "colour": number,
        "view": "grid" if is_grid else "single",
        "banner": banner,
        "single": [] if is_grid else shown,
        "cells": shown if is_grid else [],
        "rest": [""] * is_grid,
    }


def read_tags(result: Sequence[Json], count: int) -> dict[int, Tag]:
    """By cell. An unanswered cell has none, unless the person said that the rest are Negative."""
    tags, rest = {}, {}
    for region in result:
        control, _, cell = str(region.get("from_name")).partition("_")
        for choice in region["value"].get("choices") or []:
            if control == "rest":
                rest = dict.fromkeys(range(count), Tag.NEGATIVE)
            elif control in ("verdict", "choice") and 0 <= int(cell) < count:
                tags[int(cell)] = {tag.word: tag for tag in (Tag.POSITIVE, Tag.NEGATIVE, Tag.SKIP)}[choice]
    return rest | tags


def single_result(tag: Tag) -> list[Json]:
    return [{"from_name": "verdict_0", "to_name": "shot_0", "type": "choices", "value": {"choices": [tag.word]}}]


def _players(shot: Shown) -> str:
    loop = f'<video src="{html.escape(shot.loop)}" autoplay muted loop playsinline></video>' * bool(shot.loop)
    addresses = f'src="{html.escape(shot.whole)}" poster="{html.escape(shot.picture)}"'
    player = f'<video {addresses} controls preload="none"></video>'
    whole = f"<details><summary>Play</summary>{player}</details>" * bool(shot.whole)
    return f'<div class="ff-play">{loop}{whole}</div>' * bool(loop or whole)
