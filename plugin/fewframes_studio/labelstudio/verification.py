"""Deciding whether predicted tracks may be handed over as ground truth."""

from fewframes.errors import InputError
from fewframes_studio.labelstudio.human_inputs import HumanInputs
from fewframes_studio.labelstudio.video_tasks import VideoTask

_ADVICE = "or include unverified videos (--include-unverified)"


def check_verified(inputs: HumanInputs, item: VideoTask, is_current_prediction: bool, include_unverified: bool) -> bool:
    """Return whether the predicted tracks of `item` are verified.

    They are once the video has a human frame and, if `is_current_prediction`, a trained model has scored it with one.

    Raises:
        InputError: If they are unverified and `include_unverified` is false.
    """
    metrics = item.task.published.standing
    has_estimate = metrics is not None and metrics.f1 is not None
    if not inputs.consensus_by_frame:
        cause = f"it has no human frame. Label some of its frames, {_ADVICE}"
    elif is_current_prediction and not has_estimate and len(inputs.consensus_by_frame) < len(item.indexed.video):
        cause = f"its tracks do not come from a trained model and its human frames yet. Wait for training, {_ADVICE}"
    else:
        return True
    if not include_unverified:
        raise InputError(f"its video is unverified: {cause}")
    return False
