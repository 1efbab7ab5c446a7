"""A private Label Studio, in an environment of its own because it pins libraries that we use too."""

import subprocess
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from fewframes_studio.demo.environments import EnvironmentSpec
from fewframes_studio.demo.processes import HOST, running
from fewframes_studio.labelstudio.ssrf_guard import build_guard_environment

REQUIREMENT = "label-studio==1.23.2"
# Label Studio's pins of the first three have no wheels for Python 3.15, and its django-environ fails to import.
LABEL_STUDIO_SPEC = EnvironmentSpec(
    requirements=(REQUIREMENT,), overrides=("numpy>=2.6", "pandas>=3.1", "pyarrow>=27", "django-environ>=0.14")
)
USER = "admin@example.com"

# Run by Label Studio's Python. These outbound calls have no switch: a ping to a local Redis, tips from GitHub, and in
# older releases the look for a newer one. Without its port check it fails on a busy port instead of moving.
_LAUNCHER = """
import os, sys, label_studio
sys.path.insert(0, os.path.dirname(label_studio.__file__))
from core.settings import base

def without_tips(respond):
    from django.http import JsonResponse
    return lambda request: JsonResponse({}, status=404) if "heidi-tips" in request.path else respond(request)

for queue in base.RQ_QUEUES.values():
    queue["URL"] = "unix:///nonexistent/redis.sock"
base.LATEST_VERSION_CHECK = False
base.MIDDLEWARE.insert(0, "__main__.without_tips")
from label_studio import server
server.check_port_in_use = lambda host, port: False
server.main()
"""
_ENVIRONMENT = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    **build_guard_environment([HOST]),
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
}


def label_studio(
    python: Path, folder: Path, port: int, password: str, token: str, environment: Mapping[str, str] | None = None
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    """Through the environment, as anyone on the machine can read a command line."""
    settings = {
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder / "label-studio"),
        "LABEL_STUDIO_HOST": f"http://{HOST}:{port}",
        "LABEL_STUDIO_USERNAME": USER,
        "LABEL_STUDIO_PASSWORD": password,
        "LABEL_STUDIO_USER_TOKEN": token,
    }
    options = ["--no-browser", "--enable-legacy-api-token", "--internal-host", HOST, "--port", str(port)]
    command: list[str | Path] = [python, "-c", _LAUNCHER, "start", *options]
    return running(command, folder / "label-studio.log", {**_ENVIRONMENT, **settings, **(environment or {})}, port)
