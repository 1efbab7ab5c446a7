"""A video's timeline as a chart. Frames are shown counted from 1."""

import math

import numpy as np

from fewframes.boxes import Floats, Integers
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.server.dashboard.boxes.stored_video import StoredVideo
from fewframes_studio.server.dashboard.charts import AMBER, INDIGO, ROSE, SLATE, TEAL, axis, chart, series

_MOST_POINTS, _MOST_CUTS = 900, 60
_MARKS_HEIGHT, _ROW_GAP = 0.1, 0.06


def timeline_chart(video: StoredVideo, shown: range) -> Json:
    timeline, marks = video.timeline, video.marks
    rows = {
        "<b>C</b>  doubt about a box": (timeline.entropy, INDIGO),
        "<b>Δn</b>  unexpected number of boxes": (timeline.count_change, ROSE),
        "<b>ΔH</b>  boxes jump between frames": (timeline.mask_change, "#0284c7"),
        "<b>Weight</b>  room around the frame": (video.weights, SLATE),
    }
    data = [
        _marks("Labelled", marks.labelled, shown, 1, TEAL, "circle"),
        _marks("Queued", marks.queued, shown, 0, AMBER, "diamond"),
        _marks("Skipped", marks.passed, shown, 0, SLATE, "x"),
    ]
    axes, titles, height = {}, [], (1 - _MARKS_HEIGHT) / len(rows)
    for index, (title, (values, colour)) in enumerate(rows.items()):
        frames = peaks(values, shown, _MOST_POINTS)
        heights = [None if math.isnan(value) else round(value, 3) for value in values[frames].tolist()]
        area = {"mode": "lines", "fill": "tozeroy", "fillcolor": colour + "22", "line": {"color": colour, "width": 1.3}}
        hover = {"showlegend": False, "hovertemplate": "frame %{x:,}: %{y:.2f}<extra></extra>"}
        data.append(series("", (frames + 1).tolist(), heights, colour, yaxis=f"y{index + 2}", **area, **hover))
        top = 1 - _MARKS_HEIGHT - index * height - _ROW_GAP
        axes[f"yaxis{index + 2}"] = axis(
            domain=[max(0, top - height + _ROW_GAP), top], range=[0, 1.05], tickvals=[0, 1]
        )
        place = {"xref": "paper", "yref": "paper", "x": 0, "y": top, "xanchor": "left", "yanchor": "bottom"}
        titles.append({"text": title, "showarrow": False, "bgcolor": "#fff", **place})
    cuts = timeline.cuts[(timeline.cuts > shown.start) & (timeline.cuts < shown.stop)]
    ends = [shown.start + 0.5 - len(shown) / 100, shown.stop + 0.5 + len(shown) / 100]
    return chart(
        [*data, *_cuts(cuts)],
        axis(
            "Frame",
            range=ends,
            fixedrange=False,
            anchor=f"y{len(rows) + 1}",
            showgrid=False,
            tickformat=",d",
            showline=True,
        ),
        axis(domain=[1 - _MARKS_HEIGHT, 1], range=[-1.6, 1.8], visible=False),
        hovermode="x",
        hoverdistance=-1,
        annotations=titles,
        shapes=[_cut_lines(cuts)] if 0 < len(cuts) <= _MOST_CUTS else [],
        **axes,
    )


def peaks(values: Floats, shown: range, most: int) -> Integers:
    """The highest frame of each stretch, so that thinning hides no spike and a click on one opens its frame."""
    width = math.ceil(len(shown) / most)
    part = np.nan_to_num(values[shown.start : shown.stop].astype(np.float32), nan=-1)
    stretches = np.pad(part, (0, -len(part) % width), constant_values=-2).reshape(-1, width)
    return np.asarray(shown.start + np.arange(len(stretches)) * width + stretches.argmax(axis=1))


def _marks(name: str, frames: list[int], shown: range, height: int, colour: str, symbol: str) -> Json:
    x = [frame + 1 for frame in frames if frame in shown]
    marker = {"color": colour, "symbol": symbol, "size": 9 if len(x) < 100 else 5}
    hover = f"{name}: frame %{{x:,}}<extra></extra>"
    return series(name, x, [height] * len(x), colour, mode="markers", marker=marker, hovertemplate=hover)


def _cuts(cuts: Integers) -> list[Json]:
    """A tick for each. Lines through the curves are added only where they are few."""
    marker = {"symbol": "line-ns", "size": 7, "line": {"color": "#94a3b8", "width": 1}}
    x = (cuts + 0.5).tolist()
    return [series("Cut", x, [-1] * len(x), SLATE, mode="markers", marker=marker, hoverinfo="skip")]


def _cut_lines(cuts: Integers) -> Json:
    path = "".join(f"M{cut + 0.5},0L{cut + 0.5},{1 - _MARKS_HEIGHT}" for cut in cuts.tolist())
    line = {"color": "#94a3b8", "width": 1, "dash": "dot"}
    return {"type": "path", "path": path, "yref": "paper", "layer": "below", "line": line}
