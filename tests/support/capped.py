"""Running code in a child process with caps on its memory and time."""

import os
import subprocess
import sys

_PROGRAM = """
import resource, sys, time
from pathlib import Path
from fewframes.errors import FewframesError
{imports}
resource.setrlimit(resource.RLIMIT_DATA, ({megabytes} << 20,) * 2)
for path in map(Path, sys.argv[1:]):
    started = time.process_time()
    try:
        {call}
        print("taken")
    except FewframesError as error:
        print(error)
    assert time.process_time() - started < {seconds}, path
"""


def refusals(imports, call, paths, megabytes=300, seconds=2):
    """What `call` says of each `path`. The seconds are the processor's, so a busy machine does not add to them."""
    program = _PROGRAM.format(imports=imports, call=call, megabytes=megabytes, seconds=seconds)
    # Each thread's buffers count against the cap.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", program, *paths]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
