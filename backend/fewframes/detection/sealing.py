"""A checksum for stored tensors: a flipped bit would otherwise pass for another number."""

import zlib
from collections.abc import Mapping

import torch
from torch import Tensor


def checksum_of(tensors: Mapping[str, Tensor]) -> int:
    checksum = 0
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(
            tensor.cpu().flatten().view(torch.uint8).numpy().data, zlib.crc32(name.encode(), checksum)
        )
    return checksum
