"""Merging the human inputs on one video: frame answers, human keyframes and track corrections."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fewframes.boxes import Boxes
from fewframes.loop.verdicts import Verdict, decide
from fewframes.matching import f1_score
from fewframes.tracks.corrections import Correction, correct_boxes
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.track_edits import TrackEdits


class HumanFrame(NamedTuple):
    frame: int
    boxes: Boxes
    annotation: Json


class EditedAnnotation(NamedTuple):
    annotation: Json
    edits: TrackEdits


@dataclass(frozen=True, kw_only=True)
class HumanInputs:
    """The merged inputs.

    Attributes:
        consensus_by_frame: The boxes that count on each human frame.
        annotations: The video annotations, oldest first.
        answers: Each input that labels a whole frame, as it was submitted, oldest first.
        overruled_frames: By annotation id, the frames on which an answer overrules that annotation's corrections.
    """

    consensus_by_frame: Mapping[int, Verdict]
    annotations: Sequence[EditedAnnotation]
    answers: Sequence[HumanFrame]
    overruled_frames: Mapping[int, set[int]]

    @property
    def labels(self) -> dict[int, Boxes]:
        return {frame: consensus.boxes for frame, consensus in self.consensus_by_frame.items()}

    @property
    def corrections(self) -> list[Correction]:
        """Oldest first."""
        return [correction for _, edits in self.annotations for correction in edits.corrections]

    def find_conflicts(self) -> dict[int, set[int]]:
        """Return, by annotation id, the frames on which that annotation disagrees with the boxes that count."""
        conflicts = defaultdict(set, {key: set(frames) for key, frames in self.overruled_frames.items()})
        for frame, boxes, annotation in self.answers:
            if f1_score([boxes.confident()], [self.consensus_by_frame[frame].boxes]) < 1:
                conflicts[annotation["id"]].add(frame)
        return conflicts


def merge_inputs(annotations: Iterable[EditedAnnotation], frame_answers: Iterable[HumanFrame]) -> HumanInputs:
    """Apply each correction to the answers that were saved before it, and then vote on each frame."""
    ordered = sorted(annotations, key=lambda pair: _get_save_order(pair.annotation))
    answers = [HumanFrame(*label, annotation) for annotation, edits in ordered for label in edits.frames.items()]
    answers = sorted([*answers, *frame_answers], key=lambda answer: _get_save_order(answer.annotation))
    corrected = [answer.boxes for answer in answers]
    overruled_frames: dict[int, set[int]] = {}
    for index, (annotation, edits) in enumerate(ordered):
        tracks = [correction.track for correction in edits.corrections]
        for answer_index, answer in enumerate(answers if tracks else ()):
            boxes = correct_boxes(corrected[answer_index], answer.frame, tracks)
            if answer.annotation is annotation or boxes.digest() == corrected[answer_index].digest():
                continue
            if edits.is_inferred or _get_save_order(answer.annotation) > _get_save_order(annotation):
                overruled_frames.setdefault(annotation["id"], set()).add(answer.frame)
            else:
                corrected[answer_index] = boxes
        # An answer confirms one of the tracks, so an empty result more probably means that none was shown.
        if edits.is_inferred and annotation["id"] in overruled_frames:
            ordered[index] = EditedAnnotation(annotation, replace(edits, corrections=(), is_edited=False))
    votes = defaultdict(list)
    for answer, boxes in zip(answers, corrected, strict=True):
        votes[answer.frame].append((answer.annotation["completed_by"], boxes))
    consensus_by_frame = {frame: decide(frame_votes) for frame, frame_votes in votes.items()}
    return HumanInputs(
        consensus_by_frame=consensus_by_frame, annotations=ordered, answers=answers, overruled_frames=overruled_frames
    )


def _get_save_order(annotation: Json) -> tuple[str, int]:
    return annotation["updated_at"], annotation["id"]
