"""The virtual environments of the programs that the tests run. As a script, installs them in parallel."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from fewframes_studio.demo.environments import EnvironmentSpec, InstallationError, install_environment
from fewframes_studio.demo.label_studio import _ENVIRONMENT, _LAUNCHER, LABEL_STUDIO_SPEC
from fewframes_studio.demo.processes import running
from fewframes_studio.doctor.access import OLDEST_RELEASE

ROOT = Path(__file__).parents[2]
LABEL_STUDIO_ENV = ROOT / ".venv-label-studio"


def install_label_studio():
    return install_environment(LABEL_STUDIO_ENV, LABEL_STUDIO_SPEC)


def install_oldest():
    overrides = (*LABEL_STUDIO_SPEC.overrides, "psycopg2-binary>=2.9.11")
    spec = EnvironmentSpec(requirements=(f"label-studio=={OLDEST_RELEASE}",), overrides=overrides)
    return install_environment(ROOT / ".venv-label-studio-old", spec)


def install_peer():
    """Its server imports rq and redis without requiring them, and its pinned Flask 1 fails on Python 3.15."""
    overrides = ("flask>=3.1", "werkzeug>=3.1", "jinja2>=3.1", "itsdangerous>=2.2")
    spec = EnvironmentSpec(requirements=("label-studio-ml==1.0.9", "redis", "rq"), overrides=overrides)
    return install_environment(ROOT / ".venv-label-studio-ml", spec)


def install_datumaro():
    """CVAT's dataset library requires Python 3.14 or earlier. Returns None where uv cannot find or download that."""
    spec = EnvironmentSpec(requirements=("datumaro==1.13.15",), python_version="3.14")
    directory = ROOT / ".venv-readers"
    try:
        return install_environment(directory, spec)
    except InstallationError:
        if (directory / "pyvenv.cfg").exists():
            raise
        return None


def install_s3():
    """moto's `server` extra would install the dependencies of all its other services too."""
    spec = EnvironmentSpec(requirements=("moto[s3]==5.2.7", "flask", "flask-cors"))
    return install_environment(ROOT / ".venv-s3", spec)


def build_empty_database(python):
    """Return a migrated database of the Label Studio that `python` runs. Migrating takes half a minute."""
    directory = python.parents[1] / "empty-database"
    marker_path = directory / "migrated"
    installed_spec = (directory.parent / "installed").read_text()
    with FileLock(directory / "migration.lock"):
        if not marker_path.exists() or marker_path.read_text() != installed_spec:
            environment = _ENVIRONMENT | {"LABEL_STUDIO_BASE_DATA_DIR": str(directory)}
            with running([python, "-c", _LAUNCHER, "version"], directory / "migration.log", environment) as process:
                assert process.wait() == 0, (directory / "migration.log").read_text()
            marker_path.write_text(installed_spec)
    return directory / "label_studio.sqlite3"


if __name__ == "__main__":
    installers = [lambda: build_empty_database(install_label_studio()), install_peer, install_datumaro]
    if "--full" in sys.argv:
        installers += [lambda: build_empty_database(install_oldest()), install_s3]
    with ThreadPoolExecutor(len(installers)) as pool:
        for future in [pool.submit(installer) for installer in installers]:
            future.result()
