"""Concept mode at the size of the paper's campaign."""

import resource
import shutil
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from benchmarks.campaign import (
    ANSWERED,
    CONCEPTS,
    KEY_FRAMES,
    KINDS,
    RATE,
    SHOT_FRAMES,
    SHOTS,
    kinds_in,
    made_up_collection,
    made_up_index,
    video_lengths,
)
from benchmarks.footage import distinct_copy
from fewframes.concepts.index import Indexer
from fewframes.concepts.results import Results
from fewframes.concepts.tally import Answer, Tag, Tally
from fewframes.detection.batches import batched
from fewframes.loop.concepts.platform import ConceptProject, ConceptWork
from fewframes.loop.concepts.queue import questions_about
from fewframes.loop.concepts.trainer import Trainer
from fewframes.memo import Memo
from fewframes.settings import ConceptSettings, EngineSettings
from fewframes.video.library import Library
from fewframes.video.video import fingerprint_of
from fewframes_studio.labelstudio.companion import identity_of
from fewframes_studio.labelstudio.concepts.ballots import task_place
from fewframes_studio.labelstudio.concepts.layout import Shown, single_result, task_display
from fewframes_studio.labelstudio.protocol import MODEL_VERSION
from tests.support import clips
from tests.support.backend import run_backend
from tests.support.films import concept_config, concept_result, concepts_project
from tests.support.studio import Studio, run_redis, wait_for


def median_s(work, repeats=7):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return round(float(np.median(times)), 3)


def retrain(data: Path, work: Path) -> dict[str, float]:
    """One concept, at that size and at ten times it."""
    figures = {}
    for key_frames in (KEY_FRAMES, 10 * KEY_FRAMES):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            own = fresh.submit(time_retraining, key_frames, work / str(key_frames)).result()
        figures |= {f"{key_frames:,} key frames, {name}": value for name, value in own.items()}
    return figures


def time_retraining(key_frames, folder):
    collection, random, figures = made_up_collection(key_frames), np.random.default_rng(0), {}
    pictures = collection.features.pictures
    truth = pictures[:, 0] + 0.02 * random.normal(size=key_frames) > 0.04
    indexer = Indexer(EngineSettings(data_dir=folder), 10)
    indexer.direction_of = lambda prompt: pictures[0, :768]
    results = Results(folder, collection.catalogue)
    for count in (ANSWERED // CONCEPTS, 5000):
        units = random.choice(key_frames, count, replace=False).tolist()
        answers = [Answer(at, unit, Tag(int(not truth[unit])), 1) for at, unit in enumerate(units)]
        project = ConceptProject(collection, ConceptSettings(), {"c": ConceptWork()}, 15)

        def ours(project=project, answers=answers):
            tally = Tally(answers, key_frames)
            scores = Trainer(project, {"c": tally}, results, indexer, Memo()).train("c")
            questions_about("c", 15, project, tally, scores.logits, 0)

        figures[f"{count:,} answers, s"] = median_s(ours)
        figures["peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        for model in (LogisticRegression(), SVC()) if key_frames == KEY_FRAMES else ():

            def other(model=model, units=units):
                model.fit(pictures[units], truth[units]).decision_function(pictures).argsort()

            figures[f"{count:,} answers, {type(model).__name__} s"] = median_s(
                other, 1 if isinstance(model, SVC) else 7
            )
    return figures


def add_library(admin, project, folder, engine):
    """Copies of one video that differ in their last bytes, with their indexes in place."""
    pictures = [clips.backdrop(shot, (352, 288)) for shot in range(SHOTS)]
    moving = [np.roll(picture, 2 * frame, 1) for picture in pictures for frame in range(SHOT_FRAMES)]
    original = clips.encode(folder / "film.mp4", moving, RATE, options={"preset": "ultrafast", "crf": "32", "g": "50"})
    Library(engine.data_dir).index(original, "original")
    indexer, indexes = Indexer(engine, 10), engine.data_dir / "indexes"
    for seed, shots in enumerate(video_lengths(KEY_FRAMES)):
        path = distinct_copy(original, seed, folder / f"film-{seed}.mp4")
        for suffix in ("npz", "shots.npz"):
            shutil.copy(indexes / f"original.{suffix}", indexes / f"{fingerprint_of(path)}.{suffix}")
        indexer.save(fingerprint_of(path), made_up_index(seed, shots), [b""] * shots)
        admin.add_videos(project, [path])
        path.unlink()


def add_answers(admin, companion, catalogue, authors):
    random = np.random.default_rng(0)
    kinds = np.concatenate([kinds_in(*video) for video in enumerate(video_lengths(KEY_FRAMES))])
    prediction = {"result": [], "score": 1.0, "model_version": MODEL_VERSION}
    tasks = [
        {
            "data": task_display(f"concept {number}", "", number, [Shown(*["/data/upload/1/file"] * 3)], False)
            | task_place(catalogue, (unit,)),
            "annotations": [
                {
                    "result": single_result(Tag(int(kinds[unit] != number % KINDS))),
                    "completed_by": int(random.choice(authors)),
                }
            ],
            "predictions": [prediction],
        }
        for number in range(CONCEPTS)
        for unit in random.choice(len(catalogue), -(-ANSWERED // CONCEPTS), replace=False)
    ]
    for batch in batched(tasks, 2000):
        admin.add_tasks(companion, batch)


def time_answers(person, companion, folder, count, pause_s):
    """The summary is saved once the new queue is in Label Studio."""

    def given():
        return sum(sum(concept.by_day.values()) for concept in Results(folder).summary.concepts)

    def wait(total, since):
        wait_for(lambda: given() >= total, 120, every=0.1)
        return time.monotonic() - since

    before, waits, fetches = given(), [], []
    with ThreadPoolExecutor(1) as watcher:
        for number in range(1, count + 1):
            started = time.monotonic()
            task = wait_for(lambda: person.next_task(companion))
            fetches.append(time.monotonic() - started)
            time.sleep(pause_s)
            words = [
                "Positive" if (number + cell) % 4 == 0 else "Negative" for cell in range(len(task["data"]["shots"]))
            ]
            started, before = time.monotonic(), before + len(words)
            person.submit(task, concept_result(task, words))
            waits.append(watcher.submit(wait, before, started))
    seconds = [wait.result() for wait in waits]
    return {"median s": np.median(seconds), "worst s": max(seconds), "next task s": np.median(fetches)}


def latency(data: Path, work: Path, studio: Studio) -> dict[str, float]:
    """From Submit to the new queue, through Label Studio with 20,000 answered tasks."""
    admin, person, engine, figures = studio.admin, studio.sign_up(), EngineSettings(data_dir=work / "data"), {}
    project = admin.create_project("Library", concept_config(""))
    add_library(admin, project, work, engine)
    with run_redis(work) as redis_url, run_backend(work, studio, {"REDIS_URL": redis_url}) as backend:
        settings = {"concepts": [f"concept {number}" for number in range(CONCEPTS)]}
        backend.connect(project, **settings)
        backend.settle(project, 900)
        companion, results = concepts_project(admin, project), engine.project_folder(identity_of(project))
        authors = [studio.sign_up().get("/api/current-user/whoami")["id"] for _ in range(10)]
        add_answers(admin, companion, Results(results).catalogue, authors)
        backend.settle(project, 1800)
        for view, count, pause_s in (("single", 45, 2), ("grid", 8, 10)):
            backend.connect(project, **settings, view=view)
            backend.settle(project, 300)
            times = time_answers(person, companion, results, count, pause_s)
            figures |= {f"{view}, {name}": value for name, value in times.items()}
    return figures
