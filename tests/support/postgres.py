"""A real PostgreSQL server."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from fewframes_studio.demo.processes import HOST, free_port


@contextmanager
def run_postgres():
    initdb = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb")))
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        port, control = free_port(), [initdb.with_name("pg_ctl"), "--pgdata", folder]
        run(initdb, "--pgdata", folder, "--username", "test", "--auth", "trust", "--no-sync")
        run(*control, "--log", "log", "--options", f"-h {HOST} -p {port} -k {folder}", "start")
        try:
            yield f"postgresql://test@{HOST}:{port}/postgres"
        finally:
            run(*control, "--mode", "immediate", "stop")
