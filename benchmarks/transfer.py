"""AP on a video with no human frames, after training on ten evenly spaced frames of each of the others.

.venv/bin/python -m benchmarks.transfer UNSEEN OTHER...
"""

import sys
from pathlib import Path

import numpy as np

from fewframes.loop.offline import finished_round
from fewframes.loop.platform import Footage, Project
from fewframes.progress import no_progress
from fewframes.settings import EngineSettings, LoopSettings
from fewframes.simulation.datasets import load_datasets
from fewframes.simulation.metrics import average_precision
from fewframes.simulation.platform import held_out_frames
from fewframes.tracks.thinning import thinned
from fewframes.tracks.track import boxes_by_frame


def footage(dataset, count):
    video = dataset.indexed.video
    answers = {
        frame: dataset.boxes_on(frame) for frame in np.linspace(0, len(video) - 1, count).round().astype(int).tolist()
    }
    labels = {frame: boxes.confident() for frame, boxes in answers.items()}
    return Footage(dataset.indexed, lambda: np.ones(len(video), bool), labels)


if __name__ == "__main__":
    engine = EngineSettings()
    [[unseen, *others]] = load_datasets([Path(folder) for folder in sys.argv[1:]], engine.data_dir, pool=True)
    project = Project(unseen.classes, LoopSettings(), [footage(unseen, 0), *(footage(other, 10) for other in others)])
    with finished_round(project, engine, no_progress, detect=True) as round_:
        tracks, detections = round_.survey.dossiers[0].analysis().tracks, round_.survey.dossiers[0].detections()
    filled = boxes_by_frame([thinned(track, ()) for track in tracks], len(detections), len(unseen.classes))
    frames = held_out_frames(unseen, seed=0)
    for name, boxes in (("detector", detections), ("filled", filled)):
        print(name, round(100 * average_precision([boxes[f] for f in frames], [unseen.boxes_on(f) for f in frames]), 1))
