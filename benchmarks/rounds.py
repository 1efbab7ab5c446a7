"""The loop on one video, beside the paper's system. Frames are answered from the ground truth."""

import time

from benchmarks.alternatives import backbone_rate, backbone_rates, paper_round_s
from benchmarks.footage import dataset_named
from benchmarks.rig import prefixed, rigged
from fewframes.detection.hardware import Hardware
from fewframes.matching import f1_score
from fewframes_studio.labelstudio.config import Label
from fewframes_studio.labelstudio.rectangles import read_frame_result
from tests.support.studio import config

_PACE_S = 2
"""Between two answers. A person takes several times as long."""
_KINDS = {"warm round": _PACE_S, "warm round after ten Submits at once": 0}


def run(data, work, studio):
    figures = {}
    for name in ("pets09-s2l1", "mot16-11"):
        dataset = dataset_named(name, data, work)
        theirs = {"the paper's round, s": paper_round_s(dataset), **backbone_rates(dataset.indexed.video)}
        ours = time_loop(dataset, work / name, studio)
        speed_up = {f"{kind}, times as fast": theirs["the paper's round, s"] / ours[f"{kind}, s"] for kind in _KINDS}
        figures |= prefixed(name, theirs | ours | speed_up)
    return figures


def run_in_fp32(data, work, studio):
    dataset = dataset_named("pets09-s2l1", data, work)
    bare = {"bare backbone, frames/s": backbone_rate(dataset.indexed.video, Hardware.best("fp32"))}
    return bare | time_loop(dataset, work, studio, FEWFRAMES_PRECISION="fp32")


def time_loop(dataset, work, studio, **environment):
    video, admin = dataset.indexed.video, studio.admin
    project = admin.create_project(dataset.name, config(dataset.classes, f'frameRate="{video.rate:g}"'), [video.path])

    def truth(task_data):
        return dataset.boxes_on(video.frame_at(task_data["timestamp"]))

    def prefill_f1():
        tasks, labels = list(admin.tasks(rig.frames["id"], rig.open_task_ids())), [Label(c, c) for c in dataset.classes]
        prefills = [read_frame_result(task["predictions"][0]["result"], labels, video) for task in tasks]
        return f1_score(prefills, [truth(task["data"]) for task in tasks])

    with rigged(work, studio, **environment) as rig:
        started = time.monotonic()
        figures = {"first tasks, s": rig.connect(project, dataset.classes, truth)}
        asked_at = time.monotonic()
        rig.settle()
        figures["first pass, frames/s"] = len(video) / (time.monotonic() - asked_at)
        figures |= {"from connect to tracks, s": time.monotonic() - started, "prefill F1, untrained": prefill_f1()}
        rig.answer(2)
        rig.settle()
        rig.answer(8)
        rig.settle()
        for kind, pace_s in _KINDS.items():
            figures[f"{kind}, to the prefill, s"] = rig.answer(10, pace_s)
            rig.settle()
            figures[f"{kind}, s"] = time.monotonic() - rig.answered_at
        return figures | {"prefill F1 at 30 frames": prefill_f1(), "worker, GB": rig.peak_gb}
