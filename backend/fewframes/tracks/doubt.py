"""Where the filled tracks are likely to be wrong, judged without ground truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewframes.boxes import Boxes, Floats, Mask, pairwise_iou
from fewframes.tracks.track import interpolate

_LEAST_DOUBT = 0.01
_UNUSED_DETECTION = 0.2
_MISSING_OBJECT = 0.15
"""How much an object counts that the human frames around lead us to expect. Most have really left."""
_UNSEEN = 0.5


@dataclass(frozen=True, eq=False)
class Doubt:
    """Both are (frames, classes). Their totals give F1 = 1 - errors / objects.

    errors: a misplaced box counts 1; a false or a missing one counts a half.
    """

    errors: Floats
    objects: Floats


def doubt_of(filled: Sequence[Boxes], detections: Sequence[Boxes], labels: Mapping[int, Boxes], is_seen: Mask) -> Doubt:
    shares = Boxes.concatenate(filled).probabilities
    frames, seen = np.repeat(np.arange(len(filled)), list(map(len, filled))), np.flatnonzero(is_seen)
    counts, errors, detected = np.zeros((3, len(filled), shares.shape[1]))
    np.add.at(counts, frames, shares > 0)
    np.add.at(errors, frames, (shares > 0) * (1 + _LEAST_DOUBT) - shares)
    for frame in seen.tolist():
        found = detections[frame].confident()
        detected[frame] = found.probabilities.sum(axis=0)
        unused = found[~(pairwise_iou(found.xyxy, filled[frame].xyxy) >= 0.3).any(axis=1)]
        errors[frame] += _UNUSED_DETECTION * unused.probabilities.sum(axis=0)
    human = np.array(sorted(labels), int)
    expected = interpolate(np.arange(len(filled)), human, counts[human]) if labels else counts
    errors += _MISSING_OBJECT * (expected - counts).clip(min=0)
    objects = np.maximum(counts, (counts + expected) / 2)
    if len(seen) and not is_seen.all():
        # After a coarse pass, the frames in between probably show as much as those that were seen.
        around = interpolate(np.flatnonzero(~is_seen), seen, detected[seen])
        is_unseen = ~is_seen
        unseen_counts: Floats = objects[is_unseen]
        raised_counts: Floats = np.maximum(unseen_counts, around)
        objects[is_unseen] = raised_counts
    errors[~is_seen] = _UNSEEN * objects[~is_seen].clip(min=1 / counts.shape[1])
    errors[human] = 0
    return Doubt(errors, np.maximum(objects, errors))
