"""Finding cuts, beside PySceneDetect, and indexing pictures for concepts."""

import statistics
import time
from pathlib import Path
from zipfile import ZipFile

import scenedetect

from benchmarks.footage import repeated
from fewframes.concepts.index import BATCH, PICTURE_SIDE, Indexer
from fewframes.detection.batches import batched
from fewframes.settings import EngineSettings
from fewframes.video.images import read_image
from fewframes.video.shots import Shots
from fewframes.video.video import Video

FINDERS = {
    "fewframes": lambda path: Shots.scan(Video.open(path)),
    "PySceneDetect": lambda path: scenedetect.detect(str(path), scenedetect.AdaptiveDetector()),
}


def time_cuts(data, work):
    long = repeated(data / "boxes" / "mot16-11" / "video.mp4", 4, work / "long.mp4")
    for size, path, runs in (("10 s of 640×272", data / "cuts" / "bikes.mp4", 5), ("2 minutes of 720p", long, 1)):
        for name, find in FINDERS.items():
            seconds, cpu_seconds = [], []
            for _ in range(runs):
                started, used = time.perf_counter(), time.process_time()
                find(path)
                seconds.append(time.perf_counter() - started)
                cpu_seconds.append(time.process_time() - used)
            yield f"{size}, {name} s", statistics.median(seconds)
            yield f"{size}, {name} CPU s", statistics.median(cpu_seconds)


def time_indexing(data, work):
    indexer = Indexer(EngineSettings(data_dir=work), 10)
    with ZipFile(data / "concepts" / "corel5k" / "images.zip") as photos:
        names = [entry.filename for entry in photos.infolist() if not entry.is_dir()]

        def pictures_a_second(count):
            started = time.perf_counter()
            for numbers in batched(range(count), BATCH):
                pictures = [read_image(photos.open(names[number]), PICTURE_SIDE) for number in numbers]
                indexer.index_images([f"{number:032x}" for number in numbers], pictures)
            return count / (time.perf_counter() - started)

        pictures_a_second(1)  # Loads the model.
        for count in (BATCH, 12 * BATCH):
            yield f"indexing {count} photos, pictures a second", pictures_a_second(count)


def run(data: Path, work: Path) -> dict[str, float]:
    return dict([*time_cuts(data, work), *time_indexing(data, work)])
