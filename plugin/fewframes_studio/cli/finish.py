"""Commands that take the results out of a project."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fewframes.errors import InputError
from fewframes.progress import Progress
from fewframes_studio.cli.options import progress_bars
from fewframes_studio.cli.projects import ProjectId, find_project
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.settings import ServerSettings

if TYPE_CHECKING:
    from fewframes_studio.labelstudio.client import Client
    from fewframes_studio.labelstudio.snapshot import Snapshot

app = typer.Typer()

Format = Literal["coco", "yolo", "mot", "cvat", "csv", "model"]
IncludeUnverified = Annotated[
    bool, typer.Option("--include-unverified", help="Also take the tracks of videos that no person has checked.")
]


@app.command()
def accept(project_id: ProjectId, include_unverified: IncludeUnverified = False) -> None:
    """Save the predicted tracks as annotations, on the video tasks that have none."""
    from fewframes_studio.labelstudio.accepting import Verdict, accept_tracks

    with _snapshot(project_id, "Skipped") as (snapshot, progress):
        verdicts = accept_tracks(snapshot, progress, include_unverified)
    skipped_count = sum(subject.startswith("task ") for subject in snapshot.problems)
    counts = ", ".join(f"{verdicts[verdict]} {verdict.value}" for verdict in Verdict)
    print(f"Tasks of “{snapshot.project['title']}”: {counts}, {skipped_count} skipped.")


@app.command()
def export(
    project_id: ProjectId,
    format_name: Annotated[
        Format,
        typer.Option("--format", case_sensitive=False, help="`csv` is for concepts, and `model` is the detector."),
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder.")],
    include_unverified: IncludeUnverified = False,
) -> None:
    """Write the project's boxes on every frame, its trained detector, or its concepts."""
    from fewframes.export.folder import export_folder

    with export_folder(out) as folder:
        if format_name == "csv":
            written = _write_concepts(project_id, folder)
        elif format_name == "model":
            written = _write_model(project_id, folder)
        else:
            written = _write_boxes(project_id, format_name, folder, include_unverified)
    print(f"Exported {written} to {out}.")


def _write_concepts(project_id: int, folder: Path) -> str:
    from fewframes.export.concept_tables import write_tables
    from fewframes_studio.jobs.current_results import current_results

    settings = ServerSettings.load()
    with _video_project(settings, project_id, "concepts"), progress_bars() as progress:
        progress("Merging the latest answers", 0, 1)
        results = current_results(settings, project_id)
        progress("Merging the latest answers", 1, 1)
        write_tables(results, folder)
    if results.summary.to_index:
        print(f"Left out {results.summary.to_index} tasks that are not indexed yet", file=sys.stderr)
    return f"{results.summary.answered:,} labels and the top shots"


def _write_model(project_id: int, folder: Path) -> str:
    from fewframes.detection.exported import export_detector
    from fewframes_studio.labelstudio.companion import identity_of

    settings = ServerSettings.load()
    with _video_project(settings, project_id) as (_, project):
        export_detector(settings.data_dir / "projects" / identity_of(project), folder, settings)
    return "the detector"


def _write_boxes(project_id: int, format_name: str, folder: Path, include_unverified: bool) -> str:
    from fewframes.export.dataset import write_dataset
    from fewframes_studio.labelstudio.exporting import annotated_videos

    with _snapshot(project_id, "Left out") as (snapshot, progress):
        videos = annotated_videos(snapshot, progress, include_unverified)
        count = write_dataset(folder, format_name, videos, snapshot.config.classes, snapshot.problems, progress)
    return f"{count} video{'s' * (count != 1)}"


@contextmanager
def _video_project(settings: ServerSettings, project_id: int, mode: str = "boxes") -> Iterator[tuple[Client, Json]]:
    from fewframes_studio.labelstudio.client import Client
    from fewframes_studio.labelstudio.companion import source_id_of
    from fewframes_studio.labelstudio.concepts.config import asks_for_concepts

    with closing(Client.of(settings)) as client:
        project = find_project(client, project_id)
        if (source_id := source_id_of(project)) is not None:
            raise InputError(f"that is the companion of project {source_id}: give that number instead")
        if mode == "boxes" and asks_for_concepts(project["label_config"]):
            raise InputError(f"project {project_id} has concepts and no boxes: export it with --format csv")
        yield client, project


@contextmanager
def _snapshot(project_id: int, problem_heading: str) -> Iterator[tuple[Snapshot, Progress]]:
    """Its problems are printed at the end, also when they have made the command fail."""
    from fewframes.store.database import open_database
    from fewframes_studio.labelstudio.instance import check_project_identity
    from fewframes_studio.labelstudio.snapshot import Snapshot

    settings, problems = ServerSettings.load(), {}
    database = open_database(settings.database_url.get_secret_value(), settings.data_dir)
    try:
        with (
            _video_project(settings, project_id) as (client, project),
            TemporaryDirectory(dir=settings.data_dir, prefix="scratch-") as scratch,
            progress_bars() as progress,
        ):
            check_project_identity(client, database, project)
            snapshot = Snapshot(client, database, settings, project, Path(scratch), progress)
            problems = snapshot.problems
            yield snapshot, progress
    finally:
        for subject, cause in problems.items():
            print(f"{problem_heading} {subject}: {cause}", file=sys.stderr)
