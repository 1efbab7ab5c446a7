"""The five reports of a concept project, as charts. Each is None while it has nothing to show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import cycle

from fewframes.concepts.reports import ConceptReport
from fewframes.concepts.tally import OVERRULE
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.server.dashboard.charts import AMBER, COLOURS, INDIGO, ROSE, TEAL, axis, chart, series

_ANSWERS = {"Positive": TEAL, "Negative": ROSE, "Skip": AMBER}
_PASSES = {1: "First", 2: "Second", 3: "Third", OVERRULE: "Overrule"}
_MOST_BARS = 40


def passes_chart(concepts: Sequence[ConceptReport]) -> Json | None:
    counts: Counter[tuple[int, str]] = Counter()
    for concept in concepts:
        for number, words in concept.passes.items():
            counts.update({(min(number, 3), word): count for word, count in words.items()})
    if not counts:
        return None
    look = {"type": "bar", "texttemplate": "%{y:,}", "textposition": "outside", "cliponaxis": False}
    bars = [
        series(word, _PASSES.values(), [counts[number, word] for number in _PASSES], colour, **look)
        for word, colour in _ANSWERS.items()
    ]
    return chart(bars, axis(showgrid=False), _counts("Answers", max(counts.values())), barmode="group")


def frequency_chart(concepts: Sequence[ConceptReport], units: int) -> Json | None:
    shown = sorted(concepts, key=lambda concept: -concept.tags["Positive"])[:_MOST_BARS]
    if not any(concept.answered for concept in shown):
        return None
    names = [concept.name for concept in shown]
    bars = [
        series("Found", names, [concept.tags["Positive"] / units for concept in shown], TEAL, type="bar"),
        series("Still to find, estimated", names, [(c.unfound or 0) / units for c in shown], "#a7ddd7", type="bar"),
    ]
    shares = axis("Share of all shots", tickformat=".1~%", rangemode="tozero")
    return chart(
        bars, axis(type="category", showgrid=False), shares, barmode="stack", bargap=max(0.2, 1 - len(shown) / 12)
    )


def days_chart(concepts: Sequence[ConceptReport]) -> Json | None:
    days = dict(sorted(sum((Counter(concept.by_day) for concept in concepts), Counter()).items()))
    if not days:
        return None
    dates = axis(showgrid=False, **({"type": "category"} if len(days) < 8 else {"tickformat": "%e %b"}))
    bars = series("Answers", days, days.values(), INDIGO, type="bar")
    return chart([bars], dates, _counts("Answers", max(days.values())), bargap=0.7 if len(days) < 3 else 0.2)


def found_chart(concepts: Sequence[ConceptReport]) -> Json | None:
    curves = {concept.name: concept.found for concept in concepts if concept.answered}
    return _curves(curves, _counts("Positives", max((c.tags["Positive"] for c in concepts), default=0)))


def accuracy_chart(concepts: Sequence[ConceptReport]) -> Json | None:
    curves = {concept.name: concept.accuracy for concept in concepts if concept.accuracy}
    return _curves(curves, axis("Average precision", range=[0, 1.03], tickformat=".1f", hoverformat=".2f"))


def _curves(curves: Mapping[str, Sequence[tuple[float, float]]], y: Json) -> Json | None:
    lines = [
        series(name, dict(points), dict(points).values(), colour, mode="lines" if len(points) > 1 else "markers")
        for (name, points), colour in zip(curves.items(), cycle(COLOURS))
    ]
    x = axis("Share of the shots answered", tickformat=".1~%", rangemode="tozero")
    return chart(lines, x, y, hovermode="closest", showlegend=len(lines) <= len(COLOURS)) if lines else None


def _counts(title: str, most: int) -> Json:
    """Whole numbers only."""
    return axis(title, range=[0, max(most, 4) * 1.15], tickformat=",d", nticks=6)
