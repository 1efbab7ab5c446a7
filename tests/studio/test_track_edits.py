"""Deleting, relabelling and ending predicted tracks, and how these inputs rank against frame answers."""

import copy
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pytest

from fewframes.boxes import UNKNOWN_CLASS, Boxes, intersection
from fewframes.tracks.corrections import BACKGROUND_CLASS, build_partial_labels, correct_detections, correct_tracks
from fewframes.tracks.track import Track
from fewframes_studio.labelstudio.concepts.provenance import is_predicted_region
from fewframes_studio.labelstudio.human_inputs import EditedAnnotation, HumanFrame, merge_inputs
from fewframes_studio.labelstudio.prediction_history import MAX_REVISION_COUNT, PredictionHistory, add_revision
from fewframes_studio.labelstudio.track_edits import read_track_edits
from fewframes_studio.labelstudio.video_results import SEAL, write_tracks
from tests.studio.test_results import CONFIG, SLOTS

LEFT = [0.1, 0.1, 0.3, 0.3]
RIGHT = [0.6, 0.6, 0.8, 0.8]
FRAMES = list(range(10, 40))
TRACKS = [Track(0, np.array(FRAMES), np.array([xyxy] * 30), np.ones(30)) for xyxy in (LEFT, RIGHT)]
CHOICE = {"id": "clip", "type": "choices", "from_name": "weather", "value": {"choices": ["rain"]}}


def publish_tracks(history, tracks, annotations=()):
    regions = add_revision(write_tracks(tracks, [20], SLOTS, CONFIG))
    history.save_revision("task", regions, annotations)
    return copy.deepcopy(regions)


def make_annotation(result, annotation_id=2):
    """Annotations are saved in the order of their ids."""
    saved_at = (datetime.now(UTC) + timedelta(minutes=annotation_id)).isoformat()
    times = {"created_at": saved_at, "updated_at": saved_at, "lead_time": 1.0}
    return {"id": annotation_id, "result": result, "completed_by": 1, **times}


def read_edits(history, result, predictions=()):
    annotation = make_annotation(result)
    load_shown_tracks = partial(history.load_shown_tracks, "task", annotation)
    return EditedAnnotation(annotation, read_track_edits(annotation, predictions, load_shown_tracks, SLOTS, CONFIG))


def summarise_corrections(edits):
    tracks = [correction.track for correction in edits.corrections]
    return [(track.class_id, track.frames.tolist(), track.xyxy[0].round(3).tolist()) for track in tracks]


def make_answer(annotation_id):
    return HumanFrame(20, Boxes.certain([LEFT, RIGHT], [0, 0], 2), make_annotation([], annotation_id))


@pytest.fixture
def history(tmp_path):
    return PredictionHistory(tmp_path)


@pytest.fixture
def shown(history):
    return publish_tracks(history, TRACKS)


def test_a_track_added_to_the_prediction_after_it_was_shown_is_not_a_deletion(history):
    shown = publish_tracks(history, TRACKS[:1])
    current = publish_tracks(history, TRACKS)
    edits = read_edits(history, [*shown, CHOICE], [{"result": current}]).edits
    assert (edits.is_edited, edits.frames, list(edits.corrections)) == (False, {}, [])


def test_a_deleted_track_is_found_after_the_prediction_changed(history, shown):
    publish_tracks(history, [])
    edits = read_edits(history, shown[:1]).edits
    assert (edits.is_edited, edits.frames) == (True, {})
    assert summarise_corrections(edits) == [(BACKGROUND_CLASS, FRAMES, RIGHT)]


def test_relabelling_corrects_only_that_track(history, shown):
    shown[0]["value"]["labels"] = ["gadget"]
    assert summarise_corrections(read_edits(history, shown).edits) == [(1, FRAMES, LEFT)]


def test_ending_a_track_removes_its_later_frames(history, shown):
    sequence = shown[1]["value"]["sequence"]
    sequence[1:] = [sequence[1] | {"enabled": False}]
    assert summarise_corrections(read_edits(history, shown).edits) == [(BACKGROUND_CLASS, list(range(21, 40)), RIGHT)]


def test_moving_a_track_or_deleting_its_duplicate_marks_no_background(history):
    shown = publish_tracks(history, [*TRACKS, TRACKS[0]])
    shown[1]["value"]["sequence"][1]["x"] = 0
    edits = read_edits(history, shown[:2]).edits
    assert (list(edits.frames), list(edits.corrections)) == ([20], [])


def test_a_per_region_choice_is_an_edit(history, shown):
    edits = read_edits(history, [*shown, CHOICE | {"id": shown[0]["id"]}]).edits
    assert (edits.is_edited, list(edits.corrections)) == (True, [])


def test_edits_to_another_models_tracks_are_corrections(history):
    predicted = write_tracks(TRACKS, [], SLOTS, CONFIG)
    for index, region in enumerate(predicted):
        region |= {"id": f"other-{index}", "origin": "manual"}
        for keyframe in region["value"]["sequence"]:
            del keyframe[SEAL]
    untouched = read_edits(history, predicted, [{"result": predicted}]).edits
    assert (untouched.is_edited, untouched.frames) == (False, {})
    edits = read_edits(history, predicted[:1], [{"result": predicted}]).edits
    assert summarise_corrections(edits) == [(BACKGROUND_CLASS, FRAMES, RIGHT)]


@pytest.mark.parametrize(("answer_id", "box_count", "overruled_id"), [(1, 1, 1), (3, 2, 2)])
def test_the_later_of_an_answer_and_a_deletion_wins(history, shown, answer_id, box_count, overruled_id):
    inputs = merge_inputs([read_edits(history, shown[:1])], [make_answer(answer_id)])
    assert len(inputs.labels[20]) == box_count
    assert inputs.find_conflicts() == {overruled_id: {20}}


def test_an_annotation_without_tracks_never_outranks_an_answer(history, shown):
    assert merge_inputs([read_edits(history, [CHOICE])], []).corrections == []
    assert len(merge_inputs([read_edits(history, [])], []).corrections) == 2
    inputs = merge_inputs([read_edits(history, [])], [make_answer(1)])
    assert (len(inputs.labels[20]), inputs.corrections, inputs.find_conflicts()) == (2, [], {2: {20}})


def test_old_revisions_are_deleted_unless_an_annotation_refers_to_them(history, shown):
    unreferenced = publish_tracks(history, [*TRACKS, TRACKS[0]])
    for index in range(MAX_REVISION_COUNT):
        regions = add_revision([shown[0] | {"value": shown[0]["value"] | {"labels": [str(index)]}}])
        history.save_revision("task", regions, [make_annotation(shown)])
    assert not read_edits(history, shown[:1]).edits.is_revision_missing
    edits = read_edits(history, unreferenced[:1]).edits
    assert (edits.is_edited, edits.is_revision_missing) == (True, True)
    history.delete_other_tasks(["another task"])
    assert read_edits(history, shown[:1]).edits.is_revision_missing


def test_corrections_constrain_detections_and_tracks_but_not_human_frames(history, shown):
    shown[0]["value"]["labels"] = ["gadget"]
    corrected = [correction.track for correction in read_edits(history, shown[:1]).edits.corrections]
    detections = correct_detections([Boxes.certain([LEFT, RIGHT], [0, 0], 2)] * 41, corrected)
    assert [detections[frame].class_ids.tolist() for frame in (9, 10, 39, 40)] == [[0, 0], [1], [1], [0, 0]]
    tracks = correct_tracks(TRACKS[1:], corrected, {20})
    assert [track.frames.tolist() for track in tracks] == [[20]]


def test_a_deletion_trains_on_the_deleted_area_only(history, shown):
    labels = build_partial_labels(read_edits(history, shown[:1]).edits.corrections, 2)
    assert list(labels) == [15, 25, 35]
    for boxes in labels.values():
        assert set(boxes.class_ids) == {UNKNOWN_CLASS}
        assert intersection(boxes.xyxy, np.array(RIGHT)).sum() == 0
        assert intersection(boxes.xyxy, np.array([0, 0.5, 0.5, 1])).sum() == pytest.approx(0.25)
        assert any(np.allclose(xyxy, LEFT) for xyxy in boxes.xyxy)


def test_concept_regions_copied_from_a_prediction_are_not_human():
    converted = CHOICE | {"origin": "manual"}
    predictions = [{"result": [converted]}]
    assert is_predicted_region(converted, predictions)
    assert is_predicted_region(CHOICE | {"id": "0123456789ab"}, [])
    assert not is_predicted_region(converted | {"id": "ZtqDm1sN6U"}, predictions)
    assert not is_predicted_region(CHOICE | {"origin": "prediction-changed"}, predictions)
