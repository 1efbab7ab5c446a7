"""One video, as the last round and the admin's wishes since have left it."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from flask import abort

from fewframes.boxes import Floats, Mask
from fewframes.loop.timeline import ShownBox, Timelines
from fewframes.selection.reason import Reason
from fewframes.selection.weights import spacing_weights
from fewframes_studio.labelstudio.extra_params import BoxProjectSettings
from fewframes_studio.reports.boxes import Marks
from fewframes_studio.server.dashboard.context import project, project_folder, reports


class StoredVideo:
    def __init__(self, fingerprint: str) -> None:
        row = reports().video(fingerprint) if project().mode == BoxProjectSettings.mode else None
        self._timelines = Timelines(project_folder())
        if row is None or (timeline := self._timelines.read(row.fingerprint)) is None:
            abort(404, "That video is not in the project, or no round has looked at it yet.")
        self.row, self.timeline, self.marks = row, timeline, Marks.model_validate(row.marks)
        self.settings = BoxProjectSettings.model_validate(project().last_good_settings)
        wishes = reports().wishes()[row.fingerprint] - {*self.marks.labelled, *self.marks.passed}
        self.marks.queued = sorted({*self.marks.queued, *wishes})
        self.marks.reasons |= dict.fromkeys(wishes, Reason(by="admin"))
        self.taken = self._mask([*self.marks.labelled, *self.marks.queued, *self.marks.passed])
        self.shots = [slice(*ends) for ends in pairwise([0, *timeline.cuts.tolist(), row.frames])]

    @cached_property
    def weights(self) -> Floats:
        """Scaled so that the video's highest is 1."""
        labelled, choices = self._mask(self.marks.labelled), (self.settings.strategy, self.settings.spacing)
        weights = np.concatenate([spacing_weights(labelled[shot], self.taken[shot], *choices) for shot in self.shots])
        return np.asarray(weights / (weights.max() or 1))

    @cached_property
    def scores(self) -> Floats | None:
        return self._timelines.scores(self.row.fingerprint)

    def boxes_on(self, frame: int) -> list[ShownBox]:
        return self._timelines.boxes_on(self.row.fingerprint, frame)

    def can_queue(self, frame: int) -> bool:
        return bool(self.timeline.askable[frame] and not self.taken[frame])

    def nearest_taken(self, frame: int) -> int | None:
        """Within its shot."""
        shot = self.shots[np.searchsorted(self.timeline.cuts, frame, side="right")]
        others = shot.start + np.flatnonzero(self.taken[shot])
        return int(others[np.abs(others - frame).argmin()]) if len(others) else None

    def _mask(self, frames: list[int]) -> Mask:
        mask = np.zeros(self.row.frames, bool)
        mask[frames] = True
        return mask
