"""An estimate of the tracks' F1 at IoU 0.5, and of the labels that a target still needs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from fewframes.boxes import Boxes
from fewframes.matching import f1_score, without_ignored
from fewframes.tracks.doubt import Doubt

_PRIOR_EXPECTED, _PRIOR_OBSERVED = 4.0, 2.0
"""Counted with the trials, so that a few do not decide alone. Usually about half of the expected errors are real."""
_ERROR_DECAY = 0.7
"""Errors fall with the number of human frames to about this power."""


class Trial(NamedTuple):
    """A frame as the tracks had it just before a person answered it, and the errors that we expected there."""

    predicted: Boxes
    expected_errors: float
    answer: Boxes

    @property
    def errors(self) -> float:
        boxes = sum(map(len, without_ignored(self.predicted, self.answer)))
        return (1 - f1_score([self.predicted], [self.answer])) * boxes / 2


def estimate_f1(doubt: Doubt, trials: Sequence[Trial]) -> float:
    """The present doubt, scaled by how the doubt has fared in the trials.

    The trials' own F1 would be too low: they are the hard frames, and tested earlier models. Both of these raise the
    expected errors as well, so they cancel in the ratio.
    """
    observed, expected = sum(trial.errors for trial in trials), sum(trial.expected_errors for trial in trials)
    share = float(doubt.errors.sum()) / max(float(doubt.objects.sum()), 1)
    return float(max(0, 1 - share * (observed + _PRIOR_OBSERVED) / (expected + _PRIOR_EXPECTED)))


def frames_needed(f1: float, target: float, human_frames: int) -> int:
    """Roughly how many more."""
    return max(0, math.ceil(human_frames * ((1 - f1) / (1 - target)) ** (1 / _ERROR_DECAY)) - human_frames)
