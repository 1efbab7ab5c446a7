"""Learning curves for boxes: the production rounds, with a simulated annotator between them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fewframes.detection.catalogue import get_weights_name
from fewframes.detection.weights_hash import get_weights_hash
from fewframes.digest import digest
from fewframes.files import replacing
from fewframes.loop.round import Round
from fewframes.matching import f1_score
from fewframes.progress import Progress
from fewframes.settings import EngineSettings, LoopSettings
from fewframes.simulation.annotator import seconds_from_nothing
from fewframes.simulation.datasets import Dataset
from fewframes.simulation.metrics import average_precision, identity_f1
from fewframes.simulation.platform import Answer, SimulatedPlatform, held_out_frames
from fewframes.tracks.thinning import thinned
from fewframes.tracks.track import boxes_by_frame

Row = dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    """One simulated project. It ends at `frames` answers a video, on average."""

    datasets: Sequence[Dataset]
    settings: LoopSettings
    seed: int
    frames: int
    accept_iou: float | None = None
    error_rate: float = 0


class _Checkpoint(BaseModel):
    """Saved after the annotator's turn and after each round. Rounds are safe to repeat, so this is all it takes."""

    answers: list[Answer] = []
    queue: list[tuple[int, int]] = []
    rows: list[Row] = []


def simulate(experiment: Experiment, out: Path, engine: EngineSettings, progress: Progress) -> Iterator[list[Row]]:
    """Yield all the rows so far after each round. Takes up a run of the same experiment where it stopped."""
    folder = out / "runs" / _name(experiment, engine)
    path = folder / "checkpoint.json"
    saved = _Checkpoint.model_validate_json(path.read_bytes()) if path.exists() else _Checkpoint()
    platform = SimulatedPlatform(experiment.datasets, experiment.settings, experiment.seed, saved.answers, saved.queue)
    budget = experiment.frames * len(experiment.datasets)

    def save() -> None:
        with replacing(path) as temporary:
            temporary.write_text(
                _Checkpoint(answers=platform.answers, queue=platform.queue, rows=saved.rows).model_dump_json()
            )

    def measured() -> int:
        return int(saved.rows[-1]["project_frames"]) if saved.rows else -1

    # The queue's prefill is not saved, so the next round has to ask again.
    (folder / "loop" / "asked").unlink(missing_ok=True)
    while measured() < budget:
        started, has_more = time.monotonic(), True
        while has_more:
            round_ = Round(platform, folder / "loop", engine, experiment.seed, progress)
            has_more = round_.run()
        if measured() < len(platform.answers):
            saved.rows += _measure(experiment, platform, round_, time.monotonic() - started)
            save()
        progress("Frames answered", len(platform.answers), budget)
        if measured() >= budget or not platform.queue:
            break
        yield saved.rows
        wanted = max(1, round_.learner.answers_missing)
        platform.answer(min(wanted, budget - len(platform.answers)), experiment.accept_iou, experiment.error_rate)
        save()
    yield [row for row in saved.rows if row["project_frames"] <= budget]


def _name(experiment: Experiment, engine: EngineSettings) -> str:
    data = [
        (d.name, d.indexed.video.fingerprint, d.classes, d.truth.xyxy.sum(), d.truth.class_ids.sum())
        for d in experiment.datasets
    ]
    weights_name = get_weights_name(experiment.settings.detector, engine)
    weights_hash = weights_name and get_weights_hash(weights_name, engine.data_dir, allow_download=True)
    detector = (engine.weights, weights_hash, engine.pixels, engine.effort, engine.precision)
    return digest(data, experiment.settings, experiment.seed, experiment.accept_iou, experiment.error_rate, detector)


def _measure(experiment: Experiment, platform: SimulatedPlatform, round_: Round, round_s: float) -> Iterator[Row]:
    for index, dataset in enumerate(experiment.datasets):
        class_count, dossier = len(dataset.classes), round_.survey.dossiers[index]
        truth = [dataset.boxes_on(frame) for frame in range(len(dataset.indexed.video))]
        held_out = held_out_frames(dataset, experiment.seed).tolist()
        analysis, detections = dossier.analysis(), dossier.detections()
        suspicions = round_.survey.review_of(index).suspicions()
        tracks = [thinned(track, dossier.footage.labels) for track in analysis.tracks]
        filled = boxes_by_frame(tracks, len(truth), class_count)
        held_out_truth = [truth[frame] for frame in held_out]
        answers = [answer for answer in platform.answers if answer.video == index]
        yield {
            "video": dataset.name,
            "strategy": experiment.settings.strategy,
            "seed": experiment.seed,
            "frames": len(answers),
            "project_frames": len(platform.answers),
            "project_videos": len(experiment.datasets),
            "detector_ap": average_precision([detections[frame] for frame in held_out], held_out_truth),
            "filled_ap": average_precision([filled[frame] for frame in held_out], held_out_truth),
            "filled_f1": f1_score(filled, truth),
            "estimated_f1": round_.survey.standing(index).f1,
            "idf1": identity_f1(tracks, dataset.truth),
            "annotator_s": sum(answer.seconds for answer in answers),
            "drawing_s_a_frame": sum(map(seconds_from_nothing, truth)) / len(truth),
            "boxes_touched": sum(answer.touched for answer in answers),
            "boxes_prefilled": sum(answer.prefilled for answer in answers),
            "prefilled_real": sum(answer.real for answer in answers),
            "suspicion_of_slips": [round(suspicions[a.frame], 4) for a in answers if a.has_slip],
            "suspicion_of_others": [round(suspicions[a.frame], 4) for a in answers if not a.has_slip],
            "refused_models": platform.refused_models,
            "round_s": round_s,
        }
