"""Where models run, in which precision, and on how many pictures at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch

from fewframes.settings import Precision

_BYTES_A_PIXEL = 1000
"""About twice what a ResNet-50 needs for a picture at any one time, in fp32."""
_MOST_AT_ONCE = 64
_MAX_PRIVATE_API_VERSION = (2, 16)
"""The last torch release whose private CPU queries and oneDNN operators this code was written for."""


def supports_private_api() -> bool:
    """Return whether torch's private operators may be used. If not, CPUs run the public operators in fp32."""
    major, minor = torch.__version__.split(".")[:2]
    return (int(major), int(minor)) <= _MAX_PRIVATE_API_VERSION and bool(torch.backends.mkldnn.is_available())


@dataclass(frozen=True)
class Hardware:
    """dtype: for what is trained. frozen_dtype: for a backbone that is not; uint8 stands for quantised."""

    device: torch.device
    dtype: torch.dtype
    frozen_dtype: torch.dtype

    @classmethod
    def best(cls, precision: Precision = "auto") -> "Hardware":
        """CUDA when present, and short numbers only where they are native: emulated, they are slower than fp32."""
        if torch.cuda.is_available():
            device, has_bf16 = torch.device("cuda"), torch.cuda.is_bf16_supported(including_emulation=False)
            shortest = torch.bfloat16 if has_bf16 else torch.float16
        else:
            device = torch.device("cpu")
            has_bf16 = supports_private_api() and torch.cpu._is_avx512_bf16_supported()
            shortest = torch.uint8 if supports_private_api() and torch.cpu._is_vnni_supported() else torch.float32
        dtype = torch.bfloat16 if (has_bf16 if precision == "auto" else precision == "bf16") else torch.float32
        return cls(device, dtype, shortest if precision == "auto" else dtype)

    @property
    def is_x86(self) -> bool:
        return self.device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def batch_size(self, pixels: int, on_cpu: int) -> int:
        """For pictures of so many pixels. A CPU gains nothing from more than its caches hold."""
        if self.device.type != "cuda":
            return on_cpu
        free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return max(1, min(_MOST_AT_ONCE, free // (pixels * _BYTES_A_PIXEL)))


def in_batches[Item, Result](
    work: Callable[[Sequence[Item]], Iterable[Result]], items: Iterable[Item], size: int
) -> Iterator[Result]:
    """Batches are halved whenever the GPU's memory runs out."""
    stream, waiting = iter(items), list[Item]()
    while waiting := [*waiting, *islice(stream, max(0, size - len(waiting)))]:
        try:
            results = list(work(waiting[:size]))
        except torch.OutOfMemoryError:
            if not (size := min(size, len(waiting)) // 2):
                raise
        else:
            del waiting[:size]
            yield from results
