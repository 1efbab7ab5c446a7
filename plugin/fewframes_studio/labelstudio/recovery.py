"""Putting the journal's answers back, when the frames project has been deleted."""

from collections import defaultdict

from fewframes.detection.batches import batched
from fewframes.store.journal import Journal
from fewframes_studio.labelstudio.frame_tasks import FrameTasks
from fewframes_studio.labelstudio.protocol import Json

_BATCH = 50


def restore_frames(journal: Journal, companion: str, frames: FrameTasks) -> None:
    """Answers whose video is not at hand stay in the journal until it is."""
    lost: dict[tuple[str, int], dict[tuple[str, int], Json]] = defaultdict(dict)
    for key, answer in journal.lost(companion).items():
        if (place := frames.place_of(answer.task_data)) is not None:
            lost[place][key] = answer.annotation
    # A round that died may have imported some already.
    for places in batched([place for place in lost if not frames.is_answered(*place)], _BATCH):
        frames.add(places, [{"annotations": [importable(a) for a in lost[place].values()]} for place in places])
    journal.record(
        {key: None for place, annotations in lost.items() if frames.is_answered(*place) for key in annotations}
    )


def importable(annotation: Json) -> Json:
    return {key: annotation[key] for key in ("result", "completed_by", "lead_time", "was_cancelled")} | {
        "ground_truth": False
    }
