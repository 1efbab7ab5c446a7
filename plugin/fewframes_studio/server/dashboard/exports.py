"""Exports as zip files, made one at a time by the command itself: it may take hours, and may import torch."""

import shutil
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from fewframes.files import replacing


@dataclass
class Job:
    """started_at: None while it waits its turn. notes: what had to be left out."""

    started_at: float | None = None
    is_over: bool = False
    error: str = ""
    notes: list[str] = field(default_factory=list)


class Exports:
    """jobs: the latest for each zip file, since the server started."""

    def __init__(self) -> None:
        self.jobs: dict[Path, Job] = {}
        self._starting, self._turn = threading.Lock(), threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        self._is_closed = False

    def start(self, project_id: int, format_name: str, target: Path, include_unverified: bool) -> None:
        arguments = ["export", str(project_id), "--format", format_name]
        if include_unverified:
            arguments.append("--include-unverified")
        with self._starting:
            if target not in self.jobs or self.jobs[target].is_over:
                self.jobs[target] = Job()
                threading.Thread(target=self._run, args=(arguments, target), daemon=True).start()

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
            if self._process is not None:
                self._process.kill()

    def _run(self, arguments: list[str], target: Path) -> None:
        job, folder = self.jobs[target], target.with_name("unzipped")
        with self._turn:
            job.started_at = time.time()
            shutil.rmtree(folder, ignore_errors=True)  # Left by a server that was stopped.
            try:
                self._export(job, [*arguments, "--out", str(folder)])
                if not job.error:
                    with replacing(target) as draft:
                        shutil.make_archive(str(draft.with_suffix("")), "zip", folder)
            except OSError as error:
                job.error = f"cannot write the export: {error}"
            finally:
                shutil.rmtree(folder, ignore_errors=True)
                job.is_over = True

    def _export(self, job: Job, arguments: list[str]) -> None:
        with self._starting:
            if self._is_closed:
                raise OSError("the server is stopping")
            self._process = process = subprocess.Popen(
                [sys.executable, "-m", "fewframes_studio", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
        lines = process.communicate()[1].strip().splitlines()
        job.notes = [line for line in lines if line.startswith("Left out")]
        if process.returncode:
            was_killed = process.returncode < 0 or not lines
            job.error = "the export was stopped, perhaps for lack of memory" if was_killed else lines[-1]
            job.error = job.error.removeprefix("fewframes: ")
