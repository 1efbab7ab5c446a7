"""One worker and two, each held to a core of its own, over PostgreSQL, Redis and a shared data folder."""

import time

import psutil

from benchmarks.footage import OBJECT, dataset_named, distinct_copy, excerpt
from benchmarks.rig import PATIENCE_S, local_project, rigged
from tests.support.postgres import run_postgres
from tests.support.studio import config, wait_for


def run(data, work, studio):
    video = dataset_named("mot16-11", data, work).indexed.video
    jobs = {
        "fetching and scanning": (excerpt(video, range(len(video)), (1280, 720), work / "long.mp4"), 24, True),
        "the whole first pass": (excerpt(video, range(60), (1280, 720), work / "short.mp4"), 12, False),
    }
    figures = time_workers(1, jobs, work / "1", studio) | time_workers(2, jobs, work / "2", studio)
    return figures | {
        f"{name}, times as fast": figures[f"{name}, 1 at work, s"] / figures[f"{name}, 2 at work, s"] for name in jobs
    }


def time_workers(count, jobs, work, studio):
    cores, figures = psutil.Process().cpu_affinity(), {}
    with run_postgres() as url, rigged(work, studio, DATABASE_URL=url, OMP_NUM_THREADS="1") as rig:
        backend = rig.backend
        backend.processes["worker"].kill()
        backend.processes["worker"].wait()
        for number in range(count):
            backend.start_worker(f"worker-{number}", "taskset", "--cpu-list", str(cores[number]))
        wait_for(lambda: all("ready" in backend.log(f"worker-{number}") for number in range(count)), PATIENCE_S)
        for name, (source, copies, is_paused) in jobs.items():

            def make_files(folder, source=source, copies=copies):
                return [distinct_copy(source, number, folder / f"{number}.mp4") for number in range(copies)]

            project, _ = local_project(studio, f"workers-{count}-{copies}", config(OBJECT), make_files)
            backend.connect(project, paused=is_paused)
            started, _ = time.monotonic(), psutil.cpu_percent()
            backend.settle(project, PATIENCE_S, every=0.5)  # Asking takes from the workers' cores.
            figures[f"{name}, {count} at work, s"] = time.monotonic() - started
            figures[f"{name}, {count} at work, cores in use"] = psutil.cpu_percent() / 100 * psutil.cpu_count()
    return figures
