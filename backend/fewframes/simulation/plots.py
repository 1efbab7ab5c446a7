"""Learning curves from the simulator's rows."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

_MEASURES = {
    "detector_ap": "Detector AP",
    "filled_ap": "Filled-track AP",
    "boxes_touched": "Boxes touched",
    "annotator_s": "Annotator seconds",
}
_CONCEPT_MEASURES = {"found": "Share of the positives found", "ap": "Held-out AP"}


def plot_curves(rows: Sequence[Mapping[str, Any]], out: Path) -> None:
    """curves.png has the mean of the videos, and curves-NAME.png each one."""
    videos = sorted({row["video"] for row in rows})
    _plot(rows, videos[0] if len(videos) == 1 else f"Mean of {len(videos)} videos", out / "curves.png")
    for video in videos if len(videos) > 1 else ():
        name = re.sub(r"[^\w.-]", "_", video)
        _plot([row for row in rows if row["video"] == video], video, out / f"curves-{name}.png")


def plot_concept_curves(rows: Sequence[Mapping[str, Any]], out: Path) -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    concepts = list(dict.fromkeys(row["concept"] for row in rows))
    figure.suptitle(concepts[0] if len(concepts) == 1 else f"Mean of {len(concepts)} concepts", parse_math=False)
    for axes, (measure, name) in zip(figure.subplots(1, 2), _CONCEPT_MEASURES.items(), strict=True):
        for strategy in dict.fromkeys(row["strategy"] for row in rows):
            values = defaultdict(list)
            for row in rows:
                if row["strategy"] == strategy and row[measure] is not None:
                    values[row["answers"]].append(row[measure])
            axes.plot(sorted(values), [np.mean(values[count]) for count in sorted(values)], marker="o", label=strategy)
        axes.set(title=name, xlabel="Answers a concept", ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(out / "curves.png", dpi=110)


def _plot(rows: Sequence[Mapping[str, Any]], title: str, path: Path) -> None:
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    figure.suptitle(f"{title} (bands: lowest to highest seed)", parse_math=False)
    for axes, (measure, name) in zip(figure.subplots(2, 2).flat, _MEASURES.items(), strict=True):
        for strategy in dict.fromkeys(row["strategy"] for row in rows):
            values: dict[float, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
            for row in rows:
                if row["strategy"] == strategy:
                    values[row["project_frames"] / row["project_videos"]][row["seed"]].append(row[measure])
            frames = sorted(values)
            by_seed = [[np.mean(seed) for seed in values[count].values()] for count in frames]
            [line] = axes.plot(frames, [np.mean(seeds) for seeds in by_seed], marker="o", label=strategy)
            axes.fill_between(frames, [*map(min, by_seed)], [*map(max, by_seed)], color=line.get_color(), alpha=0.2)
        axes.set(title=name, xlabel="Human frames a video")
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(path, dpi=110)
