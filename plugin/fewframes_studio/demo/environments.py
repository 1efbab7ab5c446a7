"""Virtual environments for programs that pin other versions of our libraries."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from fewframes.errors import FewframesError


class InstallationError(FewframesError):
    """uv could not create an environment, or could not install its requirements."""


@dataclass(frozen=True, kw_only=True)
class EnvironmentSpec:
    """The contents of a virtual environment.

    Attributes:
        requirements: Requirement specifiers.
        overrides: Specifiers that replace the pins of the requirements.
        python_version: A version for uv to find or download. The default is the running interpreter.
    """

    requirements: tuple[str, ...]
    overrides: tuple[str, ...] = ()
    python_version: str | None = None


def install_environment(directory: Path, spec: EnvironmentSpec) -> Path:
    """Install `spec` into `directory` unless it is there already, with uv's progress on standard error.

    Returns:
        The path of the environment's interpreter.

    Raises:
        InstallationError: If uv fails.
    """
    python = directory / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    marker_path, overrides_path = directory / "installed", directory / "overrides.txt"
    expected_marker = f"{spec} {sys.implementation.cache_tag}"
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / "install.lock"):
        if not marker_path.exists() or marker_path.read_text() != expected_marker:
            print(f"Installing {' '.join(spec.requirements)} into {directory}.", file=sys.stderr, flush=True)
            run_uv("venv", "--quiet", "--allow-existing", "--python", spec.python_version or sys.executable, directory)
            overrides_path.write_text("\n".join(spec.overrides))
            override_options = ["--overrides", str(overrides_path)] if spec.overrides else []
            run_uv("pip", "install", "--python", python, *override_options, *spec.requirements)
            marker_path.write_text(expected_marker)
    return python


def run_uv(*arguments: str | Path) -> None:
    """Run uv with `arguments`, and raise InstallationError if it fails."""
    if exit_code := subprocess.run([find_uv_bin(), *arguments], check=False).returncode:
        raise InstallationError(f"`uv {' '.join(map(str, arguments))}` exited with code {exit_code}.")
