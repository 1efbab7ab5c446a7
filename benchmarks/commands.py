"""The commands on files, from an empty data folder. The last one finds the features in the cache."""

import numpy as np

from benchmarks.alternatives import seconds_of
from tests.support.backend import run_command


def run(data, work):
    def timed(*arguments):
        environment = {"FEWFRAMES_DATA_DIR": str(work / "data")}
        return seconds_of(lambda: run_command(*arguments, folder=work, environment=environment).check_returncode())

    figures = {"--help, s": float(np.median([timed("--help") for _ in range(5)]))}
    for name in ("tud-stadtmitte", "mot16-11"):
        video, seen = data / "boxes" / name / "video.mp4", work / "seen.txt"
        rows = (video.parent / "gt.txt").read_text().splitlines()
        frames = set(np.linspace(1, max(int(row.split(",")[0]) for row in rows), 10).astype(int).tolist())
        seen.write_text("\n".join(row for row in rows if int(row.split(",")[0]) in frames))
        figures[f"{name}: pick, s"] = timed("pick", video)
        figures[f"{name}: fill, s"] = timed("fill", video, "--labels", seen, "--out", work / "tracks.txt")
        figures[f"{name}: pick with labels, cached, s"] = timed("pick", video, "--labels", seen)
    return figures
