"""What this process would train on."""

import os
import shutil
import subprocess
from contextlib import suppress

import torch

from fewframes.detection.hardware import Hardware
from fewframes_studio.jobs.heartbeat import Device

_OR_DO_WITHOUT = "To use the CPU on purpose, set CUDA_VISIBLE_DEVICES=-1"
_MATCH_THE_DRIVER = f"Update the NVIDIA driver, or install the build of torch for this GPU. {_OR_DO_WITHOUT}"


def describe_device() -> Device:
    device = Hardware.best().device
    if device.type == "cuda":
        try:
            (torch.ones(1, device=device) + 1).item()  # A build can see a GPU that it has no kernels for.
        except RuntimeError as error:
            return Device(description=f"CUDA fails: {str(error).splitlines()[0]}", fix=_MATCH_THE_DRIVER)
        gpu = torch.cuda.get_device_properties(device)
        return Device(description=f"{gpu.name} with {gpu.total_memory / 1e9:.0f} GB")
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not _has_nvidia_gpu():
        return Device(description="none, so the CPU is used")
    fix = _MATCH_THE_DRIVER if torch.version.cuda else f"Install a CUDA build of torch. {_OR_DO_WITHOUT}"
    return Device(description=f"there is an NVIDIA GPU, but torch {torch.__version__} cannot use it", fix=fix)


def _has_nvidia_gpu() -> bool:
    if program := shutil.which("nvidia-smi"):
        with suppress(OSError, subprocess.TimeoutExpired):
            return subprocess.run([program, "-L"], capture_output=True, timeout=20).stdout.startswith(b"GPU ")
    return False
