"""The charts of a box project's overview. Each is None while it has nothing to show."""

import numpy as np

from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.reports.boxes import BoxReport
from fewframes_studio.server.dashboard.charts import AMBER, INDIGO, ROSE, SLATE, TEAL, axis, chart, series

_OUTCOMES = {"kept": TEAL, "adjusted": AMBER, "deleted": ROSE, "drawn": SLATE}


def quality_chart(report: BoxReport) -> Json | None:
    if not report.quality or report.target is None:
        return None
    last = report.human_frames + (report.frames_needed or 0)
    lines = [series("Estimated F1", report.quality, report.quality.values(), INDIGO, yhoverformat=".3f")]
    if report.f1 is not None and report.frames_needed and report.f1 < report.target:
        dotted = {"color": INDIGO, "width": 2, "dash": "dot"}
        # The estimate takes errors to fall with a power of the number of frames.
        counts = np.geomspace(max(1, report.human_frames), last, 30)
        f1s = 1 - np.geomspace(1 - report.f1, 1 - report.target, len(counts))
        lines.append(
            series("Forecast", counts.tolist(), f1s.tolist(), INDIGO, mode="lines", line=dotted, hoverinfo="skip")
        )
    dashed = {"color": TEAL, "width": 1.5, "dash": "dash"}
    span = [0, max(last, *report.quality) * 1.04 + 1]
    lines.append(series("Target", span, [report.target] * 2, TEAL, mode="lines", line=dashed, hoverinfo="skip"))
    lowest = min(*report.quality.values(), report.target)
    return chart(lines, axis("Human frames", range=span), axis(range=[max(0, lowest - 0.05), 1.005], tickformat=".2f"))


def prefill_chart(report: BoxReport) -> Json | None:
    if not report.efforts:
        return None
    widths = np.diff([0, *(effort.answers for effort in report.efforts)])
    shape = {"type": "bar", "width": (widths * 0.85).tolist(), "hovertemplate": "%{y:.0%}"}
    middles = (widths.cumsum() - widths / 2).tolist()
    bars = [
        series(name.title(), middles, [getattr(effort, name) for effort in report.efforts], colour, **shape)
        for name, colour in _OUTCOMES.items()
    ]
    return chart(bars, _answers(report), axis(tickformat=".0%", range=[0, 1]), barmode="stack", barnorm="fraction")


def time_chart(report: BoxReport) -> Json | None:
    seconds = {effort.answers: effort.seconds for effort in report.efforts if effort.seconds is not None}
    if not seconds:
        return None
    line = series("Median", seconds, seconds.values(), INDIGO, yhoverformat=".1f")
    return chart([line], _answers(report), axis(range=[0, max(seconds.values()) * 1.15], ticksuffix=" s"))


def _answers(report: BoxReport) -> Json:
    last = max(20, report.recent.answers)
    # Plotly would put the ticks under the bars, at halves of an answer.
    step = 10 ** int(np.log10(last)) / (2 if str(last)[0] in "12" else 1)
    return axis("Answers", range=[0, last * 1.02], tick0=0, dtick=step, showgrid=False, hoverformat=",d")
