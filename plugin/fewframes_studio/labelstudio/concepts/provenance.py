"""Telling a model's choices and timeline labels from a person's."""

import re
from collections.abc import Sequence

from fewframes_studio.labelstudio.protocol import Json

_OUR_REGION_ID = re.compile(r"[0-9a-f]{12}")


def is_predicted_region(region: Json, predictions: Sequence[Json]) -> bool:
    """Return whether `region` of an annotation is an unchanged copy from one of the task's `predictions`.

    The editor sets `origin` reliably. "Create Annotations From Predictions" copies whatever the model wrote: "manual"
    for some backends, and nothing for ours, whose prediction may have been overwritten since.
    """
    origin = region.get("origin")
    if origin in ("prediction", "prediction-changed"):
        return bool(origin == "prediction")
    if origin is None and _OUR_REGION_ID.fullmatch(str(region.get("id"))):
        return True
    return any(region in prediction["result"] for prediction in predictions)
