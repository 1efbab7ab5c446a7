"""Faults while two annotators work. After each the loop resumes by itself, and nothing is lost or doubled."""

import time
from functools import partial
from random import Random

import pytest

from tests.support import faults
from tests.support.faults import FAULTS
from tests.support.shift import RESUMES_WITHIN_S, shift
from tests.support.studio import run_studio, wait_for


def endure(at_work, named_faults, random):
    at_work.wait_until_resumed()
    for name, (subject, fault) in named_faults:
        print(name, end=": ", flush=True)
        problem = partial(at_work.problem, subject, since=time.time())
        fault(at_work, random, problem)
        ended = time.monotonic()
        at_work.wait_until_resumed()
        print(f"resumed after {time.monotonic() - ended:.0f} s", flush=True)
        assert subject is None or at_work.is_on_the_dashboard(wait_for(problem, RESUMES_WITHIN_S))
        assert at_work.failures == []
    at_work.check_nothing_is_lost_or_doubled()


def test_a_few_faults(studio, stub_model, tmp_path):
    random = Random(0)
    names = ["worker killed after an import", "companion deleted", "Redis restarted empty", "data folder deleted"]
    with shift(tmp_path, studio, stub_model, frames_a_video=100) as at_work:
        endure(at_work, [(name, FAULTS[name]) for name in names], random)


@pytest.mark.slow
def test_the_local_worker_is_replaced(studio, small_model, tmp_path):
    with shift(tmp_path, studio, small_model, frames_a_video=60, has_redis=False) as at_work:
        endure(at_work, [("local worker killed", ("worker", faults.kill_local_worker))], Random(0))


@pytest.mark.slow
def test_the_real_detector_recovers_from_corrupt_files(studio, small_model, tmp_path):
    with shift(tmp_path, studio, small_model, frames_a_video=100) as at_work:
        endure(at_work, [(name, FAULTS[name]) for name in ("features corrupt", "model corrupt")], Random(0))


@pytest.mark.slow
def test_fifty_random_faults(stub_model, tmp_path):
    """With the stub, which has no features: retraining the real detector on every answer takes minutes on a CPU."""
    random = Random(1)
    named_faults = [(name, fault) for name, fault in FAULTS.items() if name != "features corrupt"]
    chosen = [*named_faults, ("Label Studio stopped", ("round", partial(faults.stop_label_studio, 60)))]
    random.shuffle(chosen)
    chosen += random.choices(named_faults, k=50 - len(chosen))
    with run_studio(tmp_path / "studio") as studio, shift(tmp_path, studio, stub_model, 500) as at_work:
        endure(at_work, chosen, random)
    print(len(at_work.given), "answers")
