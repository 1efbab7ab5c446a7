"""Six minutes and an hour of 1080p: mot16-11, enlarged and repeated."""

import time

import numpy as np

from benchmarks.bystander import Bystander
from benchmarks.footage import dataset_named, excerpt, repeated
from benchmarks.rig import PATIENCE_S, local_project, prefixed, rigged
from fewframes.arrays import write_arrays
from fewframes.loop.detections import Detections, DetectionStore
from fewframes.loop.learner import Learner
from fewframes.loop.parts import parts_of
from fewframes.loop.platform import Project
from fewframes.loop.survey import findings_folder
from fewframes.settings import EngineSettings, LoopSettings
from fewframes.tracks.appearance import COLOUR_SIZE
from fewframes.video.library import Library
from fewframes_studio.labelstudio.companion import identity_of
from fewframes_studio.labelstudio.tasks import stored_standings
from tests.support.studio import config, wait_for


def run(data, work, studio):
    dataset, bystander = dataset_named("mot16-11", data, work), Bystander(studio)
    video, figures = dataset.indexed.video, {}
    piece = excerpt(video, range(len(video)), (1920, 1080), work / "piece.mp4")
    for minutes in (6, 60):
        times, name = round(minutes * 60 / video.duration), f"long-{minutes}"
        label_config = config(dataset.classes, f'frameRate="{video.rate:g}"')
        project, _ = local_project(studio, name, label_config, lambda to, n=times: [repeated(piece, n, to / "v.mp4")])
        path = studio.local_files / name / "v.mp4"
        found = {"file, GB": path.stat().st_size / 1e9, **time_start(dataset, project, work / name, studio, bystander)}
        found |= time_tracks(dataset, project, path, work / f"{name}-scored", studio)
        figures |= prefixed(f"{minutes} minutes", found)
    return figures


def time_start(dataset, project, work, studio, bystander):
    video, figures = dataset.indexed.video, {}

    def truth(task_data):
        return dataset.boxes_on(round(task_data["timestamp"] * video.rate) % len(video))

    with rigged(work, studio) as rig:
        with bystander.working(figures):
            figures["first tasks, s"] = rig.connect(project, dataset.classes, truth)
            rig.answer(2)
            rig.training_round_s()
        figures["tenth Submit to prefill, s"] = rig.answer(8, pause_s=2)
        figures["that round, s"] = rig.training_round_s()
    cached = sum(path.stat().st_size for path in work.glob("data/features/*/*"))
    return figures | {"worker, GB": rig.peak_gb, "cache, GB": cached / 1e9}


def time_tracks(dataset, project, path, work, studio):
    """Scoring every frame would take hours, so the ground truth is stored as if the detector had found it."""
    [task] = studio.admin.all_tasks(project)
    again = studio.admin.create_project(f"{project['title']}, scored", project["label_config"])
    studio.admin.add_tasks(again, [{"data": task["data"]}])
    engine, short = EngineSettings(data_dir=work / "data", _env_file=None), dataset.indexed
    indexed, folder = Library(engine.data_dir).open(path), engine.project_folder(identity_of(again))
    rows = np.arange(len(indexed.video)) % len(short.video)
    shots = {"cuts": np.flatnonzero(rows == 0)[1:], "looks": short.shots.looks[rows], "pan": short.shots.pan[rows]}
    write_arrays(indexed.shots_path, shots)
    version = Learner(folder, Project(dataset.classes, LoopSettings(), []), engine, 0, print).version
    truth = [dataset.boxes_on(frame).confident() for frame in range(len(short.video))]
    store = DetectionStore(findings_folder(folder, dataset.classes), len(dataset.classes))
    for part in parts_of(indexed.video):
        found = Detections.unseen(len(part.frames))
        for row, boxes in enumerate(truth[rows[frame]] for frame in part.frames):
            found.record(row, boxes, np.zeros((len(boxes), COLOUR_SIZE), np.float16), version, time.time())
        store.save(part, found)
    with rigged(work, studio) as rig:
        started = time.monotonic()
        rig.connect(again, dataset.classes, None)
        wait_for(lambda: stored_standings(rig.backend.database, again["id"]), PATIENCE_S, every=2)
        seconds = time.monotonic() - started
        rig.settle()
    [prediction] = studio.admin.predictions(again).values()
    return {"all tracks, s": seconds, "regions": len(prediction["result"]), "worker with all tracks, GB": rig.peak_gb}
