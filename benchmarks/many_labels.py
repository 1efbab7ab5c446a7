"""Rounds at 50, 200 and 2,000 labelled frames. Two videos are labelled at the start only, to see what is forgotten."""

from itertools import islice

import numpy as np

from benchmarks.footage import OBJECT, as_objects, dataset_named
from benchmarks.rig import PATIENCE_S, prefixed, rigged
from fewframes.loop.learner import Model
from fewframes.settings import EngineSettings, LoopSettings
from fewframes.simulation.metrics import average_precision
from tests.support.studio import config, frame_result, wait_for

_EARLY = ("kitti-17", "thermal-drone-ir096")
_LATER = ("tud-stadtmitte", "birds-v009", "pets09-s2l1", "mot16-11")
_EARLY_FRAMES, _TIMED, _AT_ONCE, _HELD_OUT = 20, 10, 100, 40


def run(data, work, studio):
    early, later = ([dataset_named(name, data, work) for name in names] for names in (_EARLY, _LATER))
    datasets, admin = {dataset.indexed.video.fingerprint: dataset for dataset in early + later}, studio.admin
    project = admin.create_project("Many labels", config(OBJECT), [one.indexed.video.path for one in early + later])
    random = np.random.default_rng(0)
    orders = {one: random.permutation(len(one.indexed.video)).tolist() for one in early + later}
    to_label = iter(
        [(one, frame) for one in early for frame in orders[one][:_EARLY_FRAMES]]
        + [(one, frame) for one in later for frame in orders[one]]
    )

    def truth(task_data):
        dataset = datasets[task_data["fingerprint"]]
        return as_objects(dataset.boxes_on(dataset.indexed.video.frame_at(task_data["timestamp"])))

    def add_tasks(count, are_answered):
        tasks = []
        for dataset, frame in islice(to_label, count):
            video = dataset.indexed.video
            task_data = shown | {"fingerprint": video.fingerprint, "timestamp": float(video.timestamps[frame])}
            answers = [{"result": frame_result(truth(task_data), OBJECT), "ground_truth": False}] * are_answered
            tasks.append({"data": task_data, "annotations": answers})
        return admin.add_tasks(rig.frames, tasks)

    def early_ap(dataset):
        saved_as, frames = rig.backend.learner(project)["model"], sorted(orders[dataset][-_HELD_OUT:])
        model = Model(classes=OBJECT, settings=LoopSettings(), saved_as=saved_as, version="")
        found = model.load(rig.folder, EngineSettings(data_dir=work / "data", _env_file=None)).detect
        wanted = [as_objects(dataset.boxes_on(frame)) for frame in frames]
        return 100 * average_precision(list(found(dataset.indexed.video, frames)), wanted)

    figures, labelled = {}, 0
    with rigged(work, studio) as rig:
        rig.connect(project, OBJECT, truth)
        shown = admin.next_task(rig.frames)["data"]
        for total in (50, 200, 2000):
            while count := min(_AT_ONCE, total - _TIMED - labelled):
                add_tasks(count, are_answered=True)
                labelled += count
                rig.backend.schedule.hint(project["id"], urgent=True)
                wait_for(lambda n=labelled: len(rig.backend.learner(project)["learned"]) == n, PATIENCE_S)
            rig.training_round_s()
            tasks, labelled = list(admin.tasks(rig.frames["id"], add_tasks(_TIMED, are_answered=False))), total
            found = {"ten Submits at once to prefill, s": rig.answer(_TIMED, tasks=tasks)}
            found["that round, s"] = rig.training_round_s()
            figures |= prefixed(f"{total} frames", found | {f"AP on {one.name}": early_ap(one) for one in early})
    return figures | {"worker, GB": rig.peak_gb}
