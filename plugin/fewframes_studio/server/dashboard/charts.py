"""Charts: described here as plain data, and drawn by Plotly in the browser."""

import html
from collections.abc import Iterable
from importlib.metadata import distribution

from flask import Blueprint, Response, send_file

from fewframes_studio.labelstudio.protocol import Json

pages = Blueprint("charts", __name__)

INDIGO, TEAL, AMBER, ROSE, SLATE = "#4f46e5", "#0d9488", "#d97706", "#e11d48", "#64748b"
COLOURS = (INDIGO, TEAL, AMBER, ROSE, "#0284c7", "#9333ea", "#65a30d", SLATE)


@pages.get("/plotly.js")
def library() -> Response:
    """From the Python package, which is never imported: that would only cost time and memory."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    response = send_file(str(path), "text/javascript", max_age=24 * 3600)
    response.cache_control.public, response.cache_control.private = False, True
    return response


def plain(text: str) -> str:
    """Plotly reads tags and links in any text, and a template in `%{…}`."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def series(name: str, x: Iterable[object], y: Iterable[object], colour: str, **more: object) -> Json:
    """A line, unless `more` has `type="bar"`. Users' text may go in `name`, `x` and `y`."""
    x, y = ([plain(value) if isinstance(value, str) else value for value in values] for values in (x, y))
    look: Json = {"marker": {"color": colour}}
    if more.get("type") != "bar":
        look |= {"mode": "lines+markers" if len(x) <= 60 else "lines", "line": {"color": colour, "width": 2}}
    return {"name": plain(name), "x": x, "y": y, **look, **more}


def axis(title: str = "", **more: object) -> Json:
    lines = {"gridcolor": "#eef0f4", "linecolor": "#d5d9e2", "zeroline": False, "ticklabelstandoff": 5}
    return {
        "title": {"text": plain(title), "standoff": 8, "font": {"size": 12}},
        "automargin": True,
        "fixedrange": True,
        **lines,
        **more,
    }


def chart(data: Iterable[Json], x: Json, y: Json, **layout: object) -> Json:
    """For the macro `chart` of parts.html."""
    data = list(data)
    style = {
        "font": {"family": "var(--font)", "size": 12, "color": "#596175"},
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "hovermode": "x unified",
        "showlegend": len(data) > 1,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
    }
    return {"data": data, "layout": {**style, "xaxis": x, "yaxis": y, **layout}}
