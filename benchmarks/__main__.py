"""Runs the benchmarks that are named, or all of them, and prints their figures.

RESEARCH_DATA is the folder with the labelled videos that docs/speed.md describes. Keep the machine free meanwhile.
"""

import argparse
import inspect
import os
import pkgutil
import shutil
import sys
import tempfile
import traceback
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from tests.support.environments import ROOT
from tests.support.studio import run_studio

BENCHMARKS = {
    "rounds": "rounds:run",
    "fp32": "rounds:run_in_fp32",
    "long-video": "long_video:run",
    "many-videos": "many_videos:run",
    "many-labels": "many_labels:run",
    "many-workers": "many_workers:run",
    "commands": "commands:run",
    "exports": "exports:run",
    "editor": "editor:run",
    "dashboard": "dashboard:run",
    "shots": "shots:run",
    "concept-retraining": "concepts:retrain",
    "concept-latency": "concepts:latency",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    names, data = parser.parse_args().names, Path(os.environ.get("RESEARCH_DATA", ROOT.parent / "shared" / "data"))
    if unknown := set(names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {', '.join(unknown)}: choose from {', '.join(BENCHMARKS)}")
    if not (data / "boxes").is_dir():
        parser.error(
            f"there is no {data / 'boxes'}: set RESEARCH_DATA to the folder that has boxes/, as in docs/speed.md"
        )
    failed = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        studio = cache(lambda: stack.enter_context(run_studio(scratch)))
        for name in names or BENCHMARKS:
            print(f"Running {name}", file=sys.stderr)
            benchmark = pkgutil.resolve_name(f"benchmarks.{BENCHMARKS[name]}")
            needs_studio = "studio" in inspect.signature(benchmark).parameters
            work = Path(tempfile.mkdtemp(prefix=f"{name}-"))
            try:
                figures = benchmark(data.resolve(), work, *([studio()] if needs_studio else []))
            except Exception:
                traceback.print_exc()
                failed.append(f"{name} failed, and has its logs in {work}")
                continue
            shutil.rmtree(work)
            print(name, *(f"  {label}: {value:,.5g}" for label, value in figures.items()), sep="\n", flush=True)
    sys.exit("\n".join(failed) or None)


main()
