"""What release 0.1.0 (commit 693d9ad) stored opens with the current code.

`0.1.0/stored.tar.xz` has that release's data directory without the feature cache, its Label Studio, and an exported
model, after two simulated annotators had worked on generated clips. Project 1 has boxes: six frame answers, a skip, a
corrected video task and an accepted one. Project 3 has concepts: four grids, an override and two teams.
`0.1.0/expected` has what that release reported. Never regenerate either.
"""

import csv
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import requests

from fewframes.boxes import iou
from fewframes.detection.exported import load_detector
from fewframes.mot import read_boxes
from fewframes.store.reports import Reports
from fewframes.video.video import Video
from fewframes_studio.reports.boxes import BoxReport
from tests.support.backend import run_backend
from tests.support.studio import run_studio

RELEASE_DIRECTORY = Path(__file__).with_name("0.1.0")
EXPECTED_DIRECTORY = RELEASE_DIRECTORY / "expected"
EXPECTED = json.loads((EXPECTED_DIRECTORY / "expected.json").read_text(encoding="utf-8"))
BOX_PROJECT_ID = EXPECTED["box_project_id"]
CONCEPT_PROJECT_ID = EXPECTED["concept_project_id"]
FRAME_COUNT = 24
FRAME_SIZE = (320, 240)


@pytest.fixture(scope="module")
def stored_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    with tarfile.open(RELEASE_DIRECTORY / "stored.tar.xz") as archive:
        archive.extractall(directory)
    return directory


@pytest.fixture(scope="module")
def stored_studio(stored_directory):
    with run_studio(stored_directory / "studio", token="0" * 40) as studio:
        yield studio


@pytest.fixture(scope="module")
def original_annotations(stored_studio):
    return fetch_annotations(stored_studio)


@pytest.fixture(scope="module")
def upgraded_backend(stored_directory, stored_studio, original_annotations, small_model):
    """The current code on the stored data, after its first rounds."""
    environment = small_model | {"FEWFRAMES_PRECISION": "fp32"}
    with run_backend(stored_directory / "backend", stored_studio, environment) as backend:
        for project_id in (BOX_PROJECT_ID, CONCEPT_PROJECT_ID):
            # The stored backend has the port of the original run.
            result = backend.command("connect", project_id)
            assert result.returncode == 0, result.stderr
            assert backend.settle({"id": project_id}, 240).problems == {}
        yield backend


def fetch_annotations(studio):
    projects = studio.admin.pages("/api/projects", "results", 100)
    tasks = [task for project in projects for task in studio.admin.all_tasks(project)]
    annotations = [annotation for task in tasks for annotation in task["annotations"]]
    return {annotation["id"]: annotation | {"created_ago": None} for annotation in annotations}


def export_project(backend, project_id, format_name, output_directory):
    result = backend.command("export", project_id, "--format", format_name, "--out", output_directory)
    assert result.returncode == 0, result.stderr


def read_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_no_annotation_is_changed(upgraded_backend, stored_studio, original_annotations):
    assert len(original_annotations) == 14
    assert fetch_annotations(stored_studio) == original_annotations


def test_the_stored_model_is_kept_with_the_same_answers(upgraded_backend, stored_studio):
    record = upgraded_backend.learner(stored_studio.admin.reread({"id": BOX_PROJECT_ID}))
    for key in ("model", "trainings", "learned"):
        assert record[key] == EXPECTED["learner"][key]


def test_the_history_is_kept(upgraded_backend):
    report = Reports(upgraded_backend.database, BOX_PROJECT_ID).read(BoxReport).model_dump(mode="json")
    assert report["quality"] == pytest.approx(EXPECTED["box_report"]["quality"], abs=0.01)
    for key in ("human_frames", "efforts", "recent"):
        assert report[key] == EXPECTED["box_report"][key]


def test_the_export_has_the_same_human_frames_and_tracks(upgraded_backend, tmp_path):
    export_project(upgraded_backend, BOX_PROJECT_ID, "mot", tmp_path / "mot")
    videos = {video["name"]: video for video in json.loads((tmp_path / "mot/contents.json").read_text())["videos"]}
    assert len(videos) == len(EXPECTED["videos"]) == 3
    for expected_video in EXPECTED["videos"]:
        name = expected_video["name"]
        assert videos[name] == videos[name] | expected_video
        expected = read_boxes(EXPECTED_DIRECTORY / f"{name}.txt", FRAME_COUNT, FRAME_SIZE)
        actual = read_boxes(tmp_path / "mot" / name / "gt/gt.txt", FRAME_COUNT, FRAME_SIZE)
        for field in ("frames", "identities", "class_ids"):
            assert getattr(actual, field).tolist() == getattr(expected, field).tolist()
        overlaps = iou(actual.xyxy, expected.xyxy)
        assert overlaps[np.isin(expected.frames + 1, expected_video["human_frames"])].min() > 0.999
        assert overlaps.min() > 0.9


def test_the_concept_tables_have_the_same_answers_labels_and_ranking(upgraded_backend, tmp_path):
    export_project(upgraded_backend, CONCEPT_PROJECT_ID, "csv", tmp_path / "csv")
    for name in ("answers.csv", "labels.csv", "top-shots.csv"):
        actual, expected = (read_rows(directory / "csv" / name) for directory in (tmp_path, EXPECTED_DIRECTORY))
        actual_scores, expected_scores = ([float(row.pop("score", 0)) for row in rows] for rows in (actual, expected))
        assert actual == expected
        assert actual_scores == pytest.approx(expected_scores, abs=0.01)


def test_the_team_links_still_work(upgraded_backend):
    assert EXPECTED["team_links"].keys() == {"North", "South"}
    for expected in EXPECTED["team_links"].values():
        response = requests.get(upgraded_backend.url + expected["path"])
        assert (response.status_code, response.content.decode()) == (expected["status"], expected["text"])


def test_the_exported_model_gives_the_same_detections(stored_directory, engine, monkeypatch):
    monkeypatch.setenv("FEWFRAMES_DATA_DIR", str(engine.data_dir))
    monkeypatch.setenv("FEWFRAMES_PRECISION", "fp32")
    image = Video.open(stored_directory / "answered.mp4").picture(10)
    detections = load_detector(stored_directory / "exported-model")(image).confident()
    assert detections.xyxy == pytest.approx(np.array(EXPECTED["detections"]["xyxy"]), abs=0.002)
    assert detections.probabilities == pytest.approx(np.array(EXPECTED["detections"]["probabilities"]), abs=0.01)
