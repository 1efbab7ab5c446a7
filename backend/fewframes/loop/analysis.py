"""A whole video, put together from the findings of its parts."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from fewframes.boxes import Boxes, Integers, Mask
from fewframes.loop.findings import Findings
from fewframes.loop.parts import Part
from fewframes.loop.platform import Footage
from fewframes.loop.timeline import Timeline
from fewframes.selection.pool import Candidates
from fewframes.selection.scores import Scores
from fewframes.tracks.doubt import Doubt
from fewframes.tracks.stitching import stitched
from fewframes.tracks.track import Track


class Analysis:
    def __init__(self, footage: Footage, findings: Mapping[Part, Findings]) -> None:
        self.footage, self._findings = footage, findings
        self._shots, self._askable = footage.indexed.shots, footage.askable()
        self.is_seen = np.concatenate([part.is_seen for part in findings.values()])
        self._columns = np.unique(np.concatenate([part.columns for part in findings.values()]))
        signals = np.zeros((5, len(self.is_seen), len(self._columns)))
        for part, found in findings.items():
            signals[:, part.start : part.stop, np.searchsorted(self._columns, found.columns)] = found.signals
        self._scores, self.doubt = Scores(*signals[:3]), Doubt(*signals[3:])

    @cached_property
    def tracks(self) -> list[Track]:
        """None until the cuts are known, as no track may cross one."""
        if not self.footage.indexed.is_scanned:
            return []
        parts = ((part.start, findings.tracks(part.start)) for part, findings in self._findings.items())
        return stitched(parts, set(self._shots.cuts.tolist()))

    def boxes_on(self, frame: int) -> Boxes:
        """The tracks'."""
        return next(found.boxes_on(frame - part.start) for part, found in self._findings.items() if frame < part.stop)

    def candidates(self, queued: Collection[int] = ()) -> Candidates:
        return Candidates(
            pieces=self._shots.pieces,
            looks=self._shots.looks,
            labelled=self.mask(self.footage.labels),
            taken=self.mask({*queued, *self.footage.passed}),
            eligible=self._askable,
            columns=self._columns,
            scores=self._scores,
            doubt=self.doubt,
        )

    def timeline(self, numbers: Integers) -> Timeline:
        entropy, count_change, mask_change = (
            part.max(axis=1).astype(np.float16) for part in vars(self._scores).values()
        )
        timestamps = self.footage.video.timestamps
        return Timeline(entropy, count_change, mask_change, self._askable, timestamps, numbers, self._shots.cuts)

    def mask(self, frames: Collection[int]) -> Mask:
        mask = np.zeros(len(self.is_seen), bool)
        mask[list(frames)] = True
        return mask
