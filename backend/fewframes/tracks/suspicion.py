"""How strongly a human frame is contradicted by the frames around it, and by a model that had not seen it."""

import numpy as np

from fewframes.boxes import Boxes, Floats, pairwise_iou

_NEIGHBOURS_SHARE = 0.4
"""The lesser witness: a model that has learned a mistake repeats it on the neighbouring frames."""
STRONG = 0.5


def suspicion(answer: Boxes, neighbours_say: Boxes, model_said: Boxes) -> float:
    """From 0 to 1, for the likeliest object that the person missed or gave another class."""
    claims = Boxes.concatenate([neighbours_say, model_said.distinct(0.2)])
    if not len(claims):
        return 0.0
    same_class = claims.class_ids[:, None] == answer.class_ids
    # A box without a class vouches for nothing, and contradicts nothing.
    overlap = pairwise_iou(claims.xyxy, answer.xyxy) * (same_class | (answer.confidence == 0))
    unexplained = np.interp(overlap.max(axis=1, initial=0), [0.3, 0.5], [1, 0])
    support = _NEIGHBOURS_SHARE * _support(claims, neighbours_say)
    support += (1 - _NEIGHBOURS_SHARE) * _support(claims, model_said)
    return float((unexplained * support).max())


def _support(claims: Boxes, witness: Boxes) -> Floats:
    agrees = (pairwise_iou(claims.xyxy, witness.xyxy) >= 0.5) & (claims.class_ids[:, None] == witness.class_ids)
    return np.asarray((agrees * witness.confidence).max(axis=1, initial=0))
