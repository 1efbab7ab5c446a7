"""Putting an answered frame to another person, with no prefill."""

from collections.abc import Collection, Mapping

from fewframes.loop.verdicts import Verdict
from fewframes_studio.labelstudio.frame_tasks import SECOND_LOOK, FrameTasks
from fewframes_studio.labelstudio.protocol import MODEL_VERSION

_FIRST_IN_LINE = 0.0


def ask_again(frames: FrameTasks, fingerprint: str, verdicts: Mapping[int, Verdict], suspects: Collection[int]) -> None:
    """For the `suspects`, the frames on which two people disagree, and those still owed a second voter.

    A reopened task is never served to those who answered it, and closes at `overlap` different people.
    """
    new = []
    for frame, verdict in verdicts.items():
        task = frames.task_for(fingerprint, frame)
        # Whoever answered a frame in the video editor may get its task too, but has only one vote.
        is_owed = verdict.voters == 1 and (frame in suspects or bool(task and task.data.get(SECOND_LOOK)))
        if not (is_owed or verdict.is_split):
            continue
        if task is None:
            new.append((fingerprint, frame))
        else:
            frames.flag_second_look(task)
            frames.task_list.write_prediction(task, [], _FIRST_IN_LINE)
            authors = {annotation["completed_by"] for annotation in task.answers}
            frames.task_list.change(task, max(task.overlap, len(authors) + 1), is_labeled=False)
    if new:
        blank = {"result": [], "score": _FIRST_IN_LINE, "model_version": MODEL_VERSION}
        frames.add(new, [{"data": {SECOND_LOOK: True}, "predictions": [blank]}] * len(new))
