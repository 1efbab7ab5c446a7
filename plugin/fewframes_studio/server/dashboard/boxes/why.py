"""Why a frame was chosen, or was not."""

import math

from fewframes.selection.reason import Reason, share_below
from fewframes_studio.reports.wording import counted
from fewframes_studio.server.dashboard.boxes.stored_video import StoredVideo

_SMALL_WEIGHT = 0.25
_HIGH_SCORE = 0.5
"""The share of a video's frames that such a score is above."""


def explain(video: StoredVideo, frame: int) -> tuple[str, str]:
    """The frame's standing in a word, and the reason for it."""
    marks, reason = video.marks, video.marks.reasons.get(frame)
    if frame in marks.labelled:
        return "Labelled", f"A person boxed this frame, and the tracks pass through their boxes. {_chosen(reason)}"
    if frame in marks.queued:
        wait = " It is asked once the project is resumed." * video.settings.paused
        return "Queued", (_chosen(reason) or "It is waiting for an answer.") + wait
    if frame in marks.passed:
        return (
            "Skipped",
            f"It was asked, but skipped or left open for long, so it is not asked again. {_chosen(reason)}",
        )
    return "Not chosen", _not_chosen(video, frame)


def _chosen(reason: Reason | None) -> str:
    if reason is None:
        return ""
    fixed = {
        "admin": "An admin put it at the front of the queue.",
        "opening": "It is from the first batch, which is spread evenly over unlike shots.",
        "random": "The strategy “random” drew it.",
        "uniform": "The strategy “uniform” chose it, as the middle of the widest gap.",
    }
    if reason.by in fixed:
        return fixed[reason.by]
    if reason.beats < _HIGH_SCORE:
        return f"The strategy “{reason.by}” chose it for the room around it, as its score did not stand out."
    return (
        f"The strategy “{reason.by}” chose it: its score was above that of {reason.beats:.0%} of this video's frames."
    )


def _not_chosen(video: StoredVideo, frame: int) -> str:
    settings, nearest = video.settings, video.nearest_taken(frame)
    if not video.timeline.askable[frame]:
        if settings.frame_tasks:
            return "The video editor never shows this frame at the labeling config's frame rate."
        return "Without frame tasks, a frame can only be asked as a Check mark that an open video task can show."
    if settings.paused:
        return "The project is paused."
    if settings.target_quality is not None and video.row.frames_needed == 0:
        return f"This video has reached the target of {settings.target_quality:g}, and is no longer asked about."
    if settings.strategy == "random":
        return "The strategy “random” has not drawn it."
    if nearest is not None and (video.weights[frame] < _SMALL_WEIGHT or settings.strategy == "uniform"):
        state = "labelled" if nearest in video.marks.labelled else "already asked"
        distance = counted(abs(nearest - frame), "frame")
        return f"It is {distance} from frame {nearest + 1:,}, which is {state}. Frames with more room teach more."
    if settings.strategy == "uniform":
        return "The strategy “uniform” has found wider gaps."
    if video.scores is None or math.isnan(video.timeline.entropy[frame]):
        return "The detector has not seen it yet, so only the room around it counts, and other frames have more."
    if (share := share_below(video.scores, frame)) < _HIGH_SCORE:
        return f"Its score under “{settings.strategy}” is low: {1 - share:.0%} of this video's frames match or beat it."
    return (
        f"Its score under “{settings.strategy}” is above that of {share:.0%} of this video's frames, but the queue was "
        "filled with frames whose score times weight was higher. It competes again as the queue drains."
    )
