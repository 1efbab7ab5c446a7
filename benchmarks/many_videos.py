"""Projects of 100 and 1,000 videos: copies of 100-frame excerpts, under fingerprints of their own."""

import time

from benchmarks.bystander import Bystander
from benchmarks.footage import OBJECT, as_objects, dataset_named, distinct_copy, excerpt
from benchmarks.rig import PATIENCE_S, local_project, prefixed, rigged
from fewframes.store.reports import Reports
from fewframes_studio.reports.boxes import BoxReport
from tests.support.studio import config, wait_for

_NAMES, _FRAMES = ("mot16-11", "pets09-s2l1", "drones-v106", "tud-stadtmitte"), 100


def run(data, work, studio):
    datasets, bystander, figures = [dataset_named(name, data, work) for name in _NAMES], Bystander(studio), {}
    videos = [dataset.indexed.video for dataset in datasets]
    pieces = [excerpt(v, range(_FRAMES), v.size_within(640), work / f"{n}.mp4") for n, v in enumerate(videos)]
    for count in (100, 1000):
        figures |= prefixed(f"{count} videos", time_project(count, datasets, pieces, work, studio, bystander))
    return figures


def time_project(count, datasets, pieces, work, studio, bystander):
    def copies(folder):
        return [distinct_copy(pieces[n % len(pieces)], n, folder / f"{n}.mp4") for n in range(count)]

    def truth(task_data):
        dataset = datasets[task_ids.index(task_data["source_task"]) % len(datasets)]
        return as_objects(dataset.boxes_on(round(task_data["timestamp"] * dataset.indexed.video.rate)))

    def written():
        return {task: one["updated_at"] for task, one in studio.admin.predictions(project).items()}

    def scored():
        return {path.name: path.stat().st_mtime for path in rig.folder.glob("findings-*/detections/[!.]*")}

    (project, task_ids), figures = local_project(studio, f"many-{count}", config(OBJECT), copies), {}
    with rigged(work / str(count), studio) as rig, bystander.working(figures):
        started, reports = time.monotonic(), Reports(rig.backend.database, project["id"])
        figures["first tasks, s"] = rig.connect(project, OBJECT, truth)
        wait_for(lambda: reports.read(BoxReport).videos == count, PATIENCE_S, every=1)
        figures["all fetched and scanned, s"] = time.monotonic() - started
        rig.answer(2)
        rig.training_round_s()
        figures["tenth Submit to prefill, s"] = rig.answer(8, pause_s=2)
        before, scored_before = written(), scored()
        figures["that round, s"] = rig.training_round_s()
        figures["videos that it scored"] = len(scored().items() - scored_before.items())
        figures["video predictions that it wrote"] = len(written().items() - before.items())
    return figures | {"worker, GB": rig.peak_gb}
