"""What can go wrong during a shift. Each fault is over when its function returns.

It takes the shift, a source of randomness, and a function that tells whether fewframes has noticed it.
"""

import re
import resource
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import psutil

from tests.support.saboteur import Reply
from tests.support.shift import RESUMES_WITHIN_S
from tests.support.studio import wait_for


def kill_worker(shift):
    """And start another, as Docker or systemd would."""
    shift.backend.processes["worker"].kill()
    shift.backend.start_worker("worker")


def kill_worker_while(step, shift, random, is_noticed):
    wait_for(lambda: shift.step() == step, RESUMES_WITHIN_S, every=0.003)
    kill_worker(shift)


def kill_worker_after(request, shift, random, is_noticed):
    """Label Studio has carried the request out, and the worker never hears of it."""
    is_done = threading.Event()

    def meddle(line, forward):
        reply = forward()
        if re.match(request, line) and not is_done.is_set():
            is_done.set()
            kill_worker(shift)
        return reply

    with shift.api.meddling(meddle):
        assert is_done.wait(RESUMES_WITHIN_S)


def kill_local_worker(shift, random, is_noticed):
    wait_for(lambda: shift.step() == "Training", RESUMES_WITHIN_S, every=0.003)
    for child in psutil.Process(shift.backend.processes["server"].pid).children():
        if "spawn_main" in " ".join(child.cmdline()):
            child.kill()


def kill_server(shift, random, is_noticed):
    shift.backend.processes["server"].kill()
    time.sleep(random.uniform(0.5, 3))
    shift.start_server()


def restart_redis(shift, random, is_noticed):
    shift.redis.kill()
    shift.redis.wait()
    time.sleep(random.uniform(0, 3))
    shift.start_redis()


def stop_label_studio(seconds, shift, random, is_noticed):
    with shift.taking_a_break(), shift.studio.stopped():
        time.sleep(seconds)


def spoil_replies(spoil, shift, random, is_noticed):
    """Some at first, so that rounds break off at any point, and then all."""
    began = time.monotonic()

    def meddle(line, forward):
        return spoil(forward) if random.random() < 0.3 or time.monotonic() > began + 4 else forward()

    with shift.api.meddling(meddle):
        wait_for(is_noticed, RESUMES_WITHIN_S)


def expire_token(shift, random, is_noticed):
    with shift.api.meddling(lambda line, forward: Reply(401)):
        wait_for(is_noticed, RESUMES_WITHIN_S)


def fill_disk(shift, random, is_noticed):
    """No file can be written to any more, the store included."""

    def limit(most_bytes):
        for process in (psutil.Process(shift.backend.processes[name].pid) for name in ("worker", "server")):
            for one in (process, *process.children()):
                with suppress(psutil.NoSuchProcess):
                    one.rlimit(psutil.RLIMIT_FSIZE, (most_bytes, resource.RLIM_INFINITY))

    wait_for(shift.step, RESUMES_WITHIN_S, every=0.003)
    limit(0)
    time.sleep(random.uniform(3, 6))
    limit(resource.RLIM_INFINITY)


def corrupt(pattern, shift, random, is_noticed):
    """Again and again, as a file may be replaced before it is next read."""

    def overwrite():
        for path in (shift.folder / "data").glob(pattern):
            with suppress(FileNotFoundError), path.open("r+b") as file:
                file.seek(path.stat().st_size // 2)
                file.write(random.randbytes(16))
        time.sleep(0.5)
        return is_noticed()

    wait_for(overwrite, RESUMES_WITHIN_S)


def drop_webhooks(shift, random, is_noticed):
    with shift.webhooks.meddling(lambda line, forward: Reply(200) if "/webhook" in line else forward()):
        wait_for(is_noticed, RESUMES_WITHIN_S)


def repeat_and_reorder_webhooks(shift, random, is_noticed):
    held = []

    def meddle(line, forward):
        if "/webhook" not in line:
            return forward()
        held.append(forward)
        return Reply(200)

    with shift.webhooks.meddling(meddle):
        wait_for(lambda: len(held) >= 4, RESUMES_WITHIN_S)
    for forward in random.sample(held * 2, 2 * len(held)):
        forward()


def delete_companion(shift, random, is_noticed):
    """Just after an answer that no round has read."""
    go_on, user = threading.Event(), shift.studio.sign_up()
    with shift.taking_a_break():
        task = wait_for(lambda: user.next_task(shift.frames), RESUMES_WITHIN_S)
        with shift.api.meddling(lambda line, forward: go_on.wait() and forward()):
            shift.answer(user, task)
            shift.admin.delete(f"/api/projects/{shift.frames['id']}")
            go_on.set()
        shift.find_frames()


def delete_data_folder(shift, random, is_noticed):
    gone = (shift.folder / "data").rename(shift.folder / "gone")
    shutil.rmtree(gone, ignore_errors=True)


def _error_after(forward):
    forward()
    return Reply(500)


_IMPORT = r"POST /api/projects/\d+/import"
FAULTS = {
    "worker killed while syncing": ("worker", partial(kill_worker_after, r"GET /api/tasks")),
    "worker killed after an upload": ("worker", partial(kill_worker_after, _IMPORT + r"\?commit")),
    "worker killed after an import": ("worker", partial(kill_worker_after, _IMPORT + r"\?return")),
    "worker killed while reordering": ("worker", partial(kill_worker_after, r"PATCH /api/predictions")),
    "worker killed while training": ("worker", partial(kill_worker_while, "Training")),
    "worker killed while scoring": ("worker", partial(kill_worker_while, "Scoring frames")),
    "worker killed while writing tracks": ("worker", partial(kill_worker_while, "Writing tracks")),
    "server killed": ("server", kill_server),
    "Redis restarted empty": ("jobs", restart_redis),
    "500 in place of a request": ("round", partial(spoil_replies, lambda forward: Reply(500))),
    "500 after a request": ("round", partial(spoil_replies, _error_after)),
    "429": ("round", partial(spoil_replies, lambda forward: Reply(429, headers=(("Retry-After", "1"),)))),
    "cut-off bodies": ("round", partial(spoil_replies, lambda forward: replace(forward(), sent=0.5))),
    "token expired": ("round", expire_token),
    "disk full": ("store", fill_disk),
    "features corrupt": ("damaged file", partial(corrupt, "features/*/[!.]*")),
    "findings corrupt": ("damaged file", partial(corrupt, "projects/*/findings-*/*/[!.]*.npz")),
    "model corrupt": ("model", partial(corrupt, "projects/*/model-*/*")),
    "webhooks dropped": ("missed webhook", drop_webhooks),
    "webhooks repeated and reordered": (None, repeat_and_reorder_webhooks),
    "companion deleted": ("companion", delete_companion),
    "data folder deleted": ("store", delete_data_folder),
}
"""By name: the subject of the problem that the dashboard shows, and the fault."""
