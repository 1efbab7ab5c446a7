"""Where each of a project's subshots is. The engine calls a subshot a unit, and numbers them through the project."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewframes.boxes import Floats, Integers


@dataclass(frozen=True, eq=False)
class Catalogue:
    """fingerprints, titles and tasks have a row for each video or image, and the others one for each unit.

    media: the unit's row among those. shots: the shot that it is part of. sequences: neighbours have the same.
    """

    fingerprints: NDArray[np.str_]
    titles: NDArray[np.str_]
    tasks: Integers
    media: Integers
    sequences: Integers
    shots: Integers
    starts: Floats
    ends: Floats
    key_frames: Integers
    key_times: Floats

    def __len__(self) -> int:
        return len(self.media)

    @cached_property
    def bounds(self) -> Integers:
        """The first unit of each video or image, and then the number of units."""
        return np.searchsorted(self.media, np.arange(len(self.fingerprints) + 1))

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """Name the units by content, so that they are known again when videos have come or gone."""
        media = np.array([int(fingerprint[:15], 16) for fingerprint in self.fingerprints], np.uint64)
        return np.asarray(media[self.media] + self.key_frames.astype(np.uint64))

    def units_of(self, keys: NDArray[np.uint64]) -> Integers:
        """-1 for those that are not here."""
        if not len(self):
            return np.full(len(keys), -1)
        units = self._by_key[np.searchsorted(self.keys[self._by_key], keys).clip(max=len(self) - 1)]
        return np.where(self.keys[units] == keys, units, -1)

    def units_in(self, fingerprint: str) -> range:
        row = self._rows.get(fingerprint)
        return range(0) if row is None else range(self.bounds[row], self.bounds[row + 1])

    def unit_at(self, fingerprint: str, timestamp: float) -> int | None:
        """By time, so that an answer keeps its place when a video is divided differently."""
        units = self.units_in(fingerprint)
        if len(units) <= 1:
            return units[0] if units else None
        return units[int(self.starts[units.start + 1 : units.stop].searchsorted(timestamp + 1e-6))]

    def arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {fingerprint: row for row, fingerprint in enumerate(self.fingerprints.tolist())}

    @cached_property
    def _by_key(self) -> Integers:
        return self.keys.argsort()
