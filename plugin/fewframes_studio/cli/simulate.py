"""Learning curves from videos and pictures that have ground truth."""

import json
import sys
from itertools import compress, product
from pathlib import Path
from typing import Annotated, Any

import typer

from fewframes.detection.catalogue import check_detector_name
from fewframes.errors import InputError
from fewframes.files import replacing
from fewframes.settings import ConceptSettings, Spacing
from fewframes_studio.cli.options import DetectorName, class_names, progress_bars
from fewframes_studio.settings import ServerSettings

app = typer.Typer(help="Run the loop with a simulated annotator.", no_args_is_help=True)


@app.command()
def boxes(
    folders: Annotated[list[Path], typer.Argument(help="With video.mp4, gt.txt and labels.txt, or MOTChallenge's.")],
    out: Annotated[Path, typer.Option(help="Gets results.json and plots. An interrupted run resumes from it.")],
    strategy: Annotated[list[str] | None, typer.Option(help="May be repeated.  [default: auto]")] = None,
    spacing: Annotated[Spacing, typer.Option(case_sensitive=False)] = "greedy",
    detector: DetectorName = "default",
    frames: Annotated[int, typer.Option(min=0, help="Frames to answer for each video.")] = 40,
    seeds: Annotated[int, typer.Option(min=1)] = 1,
    pool: Annotated[bool, typer.Option("--pool", help="Put all the videos in one project.")] = False,
    accept_iou: Annotated[float | None, typer.Option(min=0.3, max=1, help="Leave boxes this good as they are.")] = None,
    error_rate: Annotated[float, typer.Option(min=0, max=1, help="Share of answers with one wrong box.")] = 0,
    pretrained_prefill: bool = True,
) -> None:
    """Measure AP and annotator time against the number of labelled frames."""
    from fewframes.simulation.boxes import Experiment, simulate
    from fewframes.simulation.datasets import load_datasets
    from fewframes.simulation.plots import plot_curves
    from fewframes_studio.labelstudio.extra_params import BoxProjectSettings, parse_extra_params

    engine = ServerSettings.load()
    common = {"spacing": spacing, "pretrained_prefill": pretrained_prefill}
    settings = [
        parse_extra_params({**common, "strategy": name}, BoxProjectSettings)
        for name in dict.fromkeys(strategy or ["auto"])
    ]
    check_detector_name(detector)
    settings = [chosen.model_copy(update={"detector": detector}) for chosen in settings]
    projects = load_datasets(folders, engine.data_dir, pool)
    results: list[dict[str, Any]] = []
    with progress_bars() as progress:
        for datasets, chosen, seed in product(projects, settings, range(seeds)):
            start = len(results)
            for rows in simulate(
                Experiment(datasets, chosen, seed, frames, accept_iou, error_rate), out, engine, progress
            ):
                results[start:] = rows
                _save(results, out)
    plot_curves(results, out)
    print("video,strategy,seed,frames,detector_ap,filled_ap,annotator_s")
    for row in results:
        print("{video},{strategy},{seed},{frames},{detector_ap:.3f},{filled_ap:.3f},{annotator_s:.0f}".format_map(row))


@app.command()
def concepts(
    folder: Annotated[Path, typer.Argument(help="With labels.csv, and images.zip or the pictures.")],
    out: Annotated[Path, typer.Option(help="Gets results.json and curves.png.")],
    strategy: Annotated[list[str] | None, typer.Option(help="May be repeated.  [default: auto]")] = None,
    names: Annotated[str, typer.Option("--concepts", help="Separated by commas.  [default: all]")] = "",
    budget: Annotated[int, typer.Option(min=0, help="Pictures to answer for each concept.")] = 675,
    step: Annotated[int, typer.Option(min=1, help="Answers between two rounds.")] = 45,
    neighbours: Annotated[bool, typer.Option(help="Ask next about the pictures beside a positive.")] = True,
    error_rate: Annotated[float, typer.Option(min=0, max=0.5, help="Share of the answers that are flipped.")] = 0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Measure the positives found and the held-out AP against the number of answers."""
    from fewframes.concepts.collection import Collection
    from fewframes.concepts.index import Indexer
    from fewframes.export.concept_tables import write_rows
    from fewframes.simulation.concept_datasets import index_pictures, read_table
    from fewframes.simulation.concepts import ConceptExperiment, simulate_concept
    from fewframes.simulation.plots import plot_concept_curves
    from fewframes_studio.labelstudio.extra_params import parse_extra_params

    engine, table = ServerSettings.load(), read_table(folder)
    strategies = dict.fromkeys(strategy or ["auto"])
    settings = [
        parse_extra_params({"strategy": name, "neighbours": neighbours}, ConceptSettings) for name in strategies
    ]
    columns = {name.casefold(): column for column, name in enumerate(table.concepts)}
    if unknown := [name for name in class_names(names) if name.casefold() not in columns]:
        raise InputError(f"{folder / 'labels.csv'} has no column {', '.join(unknown)}")
    runs = list(product([columns[name.casefold()] for name in class_names(names) or table.concepts], settings))
    out.mkdir(parents=True, exist_ok=True)
    indexer, last_rows = Indexer(engine, settings[0].longest_shot_s), []
    results: list[dict[str, Any]] = []
    with progress_bars() as progress:
        media = index_pictures(folder, table, indexer, progress)
        pool, held_out = Collection([*compress(media, ~table.is_held_out)], ""), [*compress(media, table.is_held_out)]
        for done, (column, chosen) in enumerate(runs, 1):
            truth, held_out_truth = table.truth[~table.is_held_out, column], table.truth[table.is_held_out, column]
            data = table.concepts[column], pool, truth, held_out, held_out_truth
            results += simulate_concept(ConceptExperiment(*data, chosen, budget, step, error_rate, seed), engine)
            last_rows.append(results[-1])
            _save(results, out)
            progress("Simulating", done, len(runs))
    plot_concept_curves(results, out)
    shown = ("concept", "strategy", "answers", "found", "ap")
    rounded = ([round(row[key], 3) if isinstance(row[key], float) else row[key] for key in shown] for row in last_rows)
    write_rows(sys.stdout, [shown, *rounded])


def _save(results: list[dict[str, Any]], out: Path) -> None:
    with replacing(out / "results.json") as path:
        path.write_text(json.dumps(results, indent=1))
