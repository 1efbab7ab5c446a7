"""The engine on files, without Label Studio."""

from pathlib import Path
from typing import Annotated

import typer

from fewframes.errors import InputError
from fewframes.files import replacing
from fewframes.settings import LoopSettings, Spacing, Strategy
from fewframes_studio.cli.options import Classes, DetectorName, class_names, progress_bars
from fewframes_studio.settings import ServerSettings

app = typer.Typer()

_LABELS_HELP = "The labelled frames, as MOTChallenge text."


@app.command()
def pick(
    video: Path,
    labels: Annotated[Path | None, typer.Option(help=_LABELS_HELP)] = None,
    count: Annotated[int, typer.Option(min=1)] = 10,
    strategy: Annotated[Strategy, typer.Option(case_sensitive=False)] = "auto",
    spacing: Annotated[Spacing, typer.Option(case_sensitive=False)] = "greedy",
    detector: DetectorName = "default",
    classes: Classes = "",
) -> None:
    """Print the frames to label next, best first, counted from 1."""
    from fewframes.loop.offline import finished_round, project_from_files

    engine, settings = ServerSettings.load(), LoopSettings(strategy=strategy, spacing=spacing, detector=detector)
    project = project_from_files(video, labels, class_names(classes), settings, engine)
    needs_detections = bool(project.footage[0].labels) and strategy not in ("random", "uniform")
    with progress_bars() as progress, finished_round(project, engine, progress, needs_detections) as round_:
        picks = round_.queue.top_up(count)
    for chosen in picks:
        print(chosen.frame + 1)


@app.command()
def fill(
    video: Path,
    labels: Annotated[Path, typer.Option(help=_LABELS_HELP)],
    out: Annotated[Path, typer.Option(help="Gets a box for every object on every frame, as MOTChallenge text.")],
    detector: DetectorName = "default",
    raw: Annotated[bool, typer.Option("--raw", help="Write the detector's boxes, without tracking.")] = False,
    preview: Annotated[Path | None, typer.Option(help="Also write an MP4 with the tracks drawn on it.")] = None,
    classes: Classes = "",
) -> None:
    """Fill a whole video with tracks, from a few labelled frames."""
    from fewframes.loop.offline import finished_round, project_from_files
    from fewframes.mot import format_detections, format_tracks
    from fewframes.tracks.preview import write_preview

    outputs = [path.resolve() for path in (out, preview) if path]
    if len({video.resolve(), labels.resolve(), *outputs}) < 2 + len(outputs) or any(map(Path.is_dir, outputs)):
        raise InputError("--out and --preview must be files other than the video, the labels and each other")
    engine = ServerSettings.load()
    project = project_from_files(video, labels, class_names(classes), LoopSettings(detector=detector), engine)
    [footage] = project.footage
    if not classes and not any(boxes.confident() for boxes in footage.labels.values()):
        raise InputError(f"{labels} has no boxes to learn from")
    with progress_bars() as progress, finished_round(project, engine, progress, detect=True) as round_:
        [dossier] = round_.survey.dossiers
        found = dossier.analysis()
        rows = (
            format_detections(dossier.detections(), footage.video)
            if raw
            else format_tracks(found.tracks, footage.video)
        )
        with replacing(out) as path, path.open("w") as file:
            file.writelines(rows)
        if preview:
            write_preview(preview, footage.video, found.tracks, project.classes, footage.labels, progress)
    what = "the detector's boxes" if raw else f"{len(found.tracks)} tracks"
    typer.echo(f"Wrote {what} to {out}.", err=True)
