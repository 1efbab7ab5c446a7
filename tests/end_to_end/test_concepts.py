"""Concept projects through the API."""

import csv
import re
import shutil

import psutil
import pytest
import requests

from fewframes.store.chores import Chores
from fewframes.video.encoding import encode_jpeg
from fewframes_studio.labelstudio.companion import identity_of
from tests.support import films
from tests.support.films import CHOICES, concept_config, concept_result, concepts_project
from tests.support.studio import wait_for


def start(admin, backend, film, title, controls=CHOICES + films.TIMELINE, **params):
    project = admin.create_project(title, concept_config(controls), [film.path])
    backend.connect(project, **params)
    assert backend.settle(project).problems == {}
    return project, concepts_project(admin, project)


def answer(person, companion, film, count=1, word=None):
    """Truthfully, unless `word` is given. Returns the tasks."""
    tasks = []
    for _ in range(count):
        tasks.append(task := wait_for(lambda: person.next_task(companion)))
        person.submit(task, concept_result(task, [word] if word else film.truth(task)))
    return tasks


def exported(backend, project, folder):
    done = backend.command("export", project["id"], "--format", "csv", "--out", folder)
    assert done.returncode == 0, done.stderr
    texts = {path.stem: path.read_text(encoding="utf-8-sig") for path in folder.iterdir()}
    return {name: list(csv.DictReader(text.splitlines())) for name, text in texts.items()}


def test_one_person_tags_a_film_and_a_deleted_companion_comes_back(admin, backend, film, tmp_path):
    email = admin.get("/api/current-user/whoami")["email"]
    teams = {"teams": {"North": [email.upper()], "South": ["nobody@example.com"]}, "team_share": 0.25}
    project, companion = start(admin, backend, film, "Tagging", view="grid", grid_size=6, run_length=12, **teams)
    links = dict(re.findall(r"team (\w+): .* (http\S+)", backend.command("status").stdout))
    assert (requests.get(links["North"]).status_code, requests.get(links["North"] + "0").status_code) == (403, 404)

    asked = []
    for _ in range(8):
        asked += answer(admin, companion, film)
        backend.settle(project)
    assert [task["data"]["concept"] for task in asked] == ["ball", "ball", "fence", "fence"] * 2
    assert all(task["predictions"][0]["result"] == [] for task in asked)
    [prediction] = admin.predictions(project).values()
    values = [region["value"] for region in prediction["result"]]
    shown = [(v["timelinelabels"], v["ranges"]) for v in values[:-1]]
    spans = [
        ([label], [{"start": 20 * shot + 1, "end": 20 * shot + 20}])
        for label, concept in (("B", "ball"), ("fence", "fence"))
        for shot in range(36)
        if film.shows[shot] == concept
    ]
    assert (shown, values[-1]) == (spans, {"choices": ["ball", "fence"]})
    assert admin.reread(project)["model_version"] == prediction["model_version"]

    tables = exported(backend, project, tmp_path / "before")
    for row in tables["labels"]:
        assert (row["label"] == "Positive") == (film.shows[film.shot_at(float(row["start_s"]))] == row["concept"])
    best = sorted((float(row["start_s"]), float(row["end_s"])) for row in tables["top-shots"][:6])
    assert best == [(start, start + 2) for start in range(2, 72, 12)]
    assert {(row["author"], row["pass"]) for row in tables["answers"]} == {(email, "1")}
    assert len(requests.get(links["North"]).text.splitlines()) == 1 + len(tables["labels"]) == 49
    assert requests.get(links["South"]).status_code == 403

    admin.delete(f"/api/projects/{companion['id']}")
    shutil.rmtree(backend.folder / "data" / "projects" / identity_of(project))
    backend.schedule.hint(project["id"])
    assert backend.settle(project).problems == {}
    after = exported(backend, project, tmp_path / "after")
    assert (after["labels"], after["answers"]) == (tables["labels"], tables["answers"])
    restored = admin.all_tasks(concepts_project(admin, project))[0]
    assert admin.send("GET", re.search(r'src="([^"]+)"', restored["data"]["cells"][0])[1]).ok


def test_second_looks_in_grid_mode_are_single_tasks_for_other_people(studio, admin, backend, film, tmp_path):
    second, third = studio.sign_up(), studio.sign_up()
    project, companion = start(admin, backend, film, "Skips", "", concepts=["ball"], view="grid", grid_size=3)
    grid = admin.next_task(companion)
    admin.submit(grid, concept_result(grid, ["Skip", None, "Negative"]))
    backend.settle(project)
    # Alone, nobody else could answer it.
    assert {task["data"]["view"] for task in admin.all_tasks(companion)} == {"grid"}
    answer(second, companion, film)
    backend.settle(project)

    [repeat] = answer(admin, companion, film, word="Skip")
    assert (repeat["data"]["view"], repeat["data"]["shots"]) == ("single", grid["data"]["shots"][:1])
    backend.settle(project)
    assert admin.next_task(companion)["data"]["view"] == "grid"
    assert answer(third, companion, film, word="Positive")[0]["id"] == repeat["id"]
    tables = exported(backend, project, tmp_path / "out")
    times = [round(shot["timestamp"], 3) for shot in grid["data"]["shots"]]
    labels = {float(row["key_frame_s"]): row["label"] for row in tables["labels"]}
    assert [labels.get(time) for time in times] == ["Positive", None, "Negative"]
    given = [(row["answer"], row["pass"]) for row in tables["answers"] if float(row["key_frame_s"]) == times[0]]
    assert given == [("Skip", "1"), ("Skip", "1"), ("Positive", "2")]
    # That lone vote is the project's only Positive, which the classifier finds unlikely.
    assert answer(second, companion, film, word="Positive")[0]["id"] == repeat["id"]
    backend.settle(project)
    assert admin.get(f"/api/tasks/{repeat['id']}")["is_labeled"]

    backend.connect(project, concepts=["ball"], paused=True)
    backend.settle(project)
    assert all(task["is_labeled"] for task in admin.all_tasks(companion))


def test_examples_transcripts_new_concepts_and_bad_files(studio, admin, backend, film, tmp_path):
    project = admin.create_project("Examples", concept_config(films.TIMELINE))
    marks = [
        {"from_name": "when", "to_name": "film", "type": "timelinelabels", "origin": origin, "value": value}
        for origin, value in (
            ("manual", {"ranges": [{"start": 22, "end": 24}], "timelinelabels": ["B"]}),
            ("prediction", {"ranges": [{"start": 41, "end": 60}], "timelinelabels": ["B"]}),
        )
    ]
    folder = studio.local_files / "subtitles"
    folder.mkdir()
    (folder / "a b.srt").write_bytes(b"\xef\xbb\xbf1\r\n00:00:40,500 --> 00:00:41,500\r\nThe Mayor spoke\r\n")
    admin.post("/api/storages/localfiles", {"project": project["id"], "path": str(folder)})
    [clip, page] = admin.upload(project["id"], [("film.mp4", film.path.read_bytes()), ("page.mp4", b"<html>")])
    good = {"data": {"clip": clip, "Transcript": "/data/local-files/?d=subtitles/a b.srt"}}
    others = [{"data": {"clip": page}}, {"data": {"clip": clip, "subtitles": "1\n00:01 --> soon\nhello"}}]
    _, unreadable, garbled = admin.add_tasks(project, [{**good, "annotations": [{"result": marks}]}, *others])
    backend.connect(project, run_length=3, neighbours=False)
    problems = backend.settle(project).problems
    assert problems.keys() == {f"task {unreadable}", f"transcript of task {garbled}"}
    assert problems[f"transcript of task {garbled}"].startswith("line 2")
    companion = concepts_project(admin, project)

    assert [task["data"]["concept"] for task in answer(admin, companion, film, 3)] == ["fence"] * 3
    backend.connect(project, run_length=3, neighbours=False, concepts={"mayor": "The <b>mayor</b>"})
    backend.settle(project)
    [first, *_] = answer(admin, companion, film, 3)
    assert (first["data"]["concept"], film.shot_at(first["data"]["shots"][0]["timestamp"])) == ("mayor", 20)
    backend.settle(project)
    [task] = answer(admin, companion, film)
    assert (task["data"]["concept"], film.truth(task)) == ("ball", ["Positive"])

    backend.connect(project, concepts=["flag", "mayor"], finished="Ball, fence")
    backend.settle(project)
    tasks = admin.all_tasks(companion)
    assert {task["data"]["concept"] for task in tasks if not task["is_labeled"]} == {"flag", "mayor"}
    colours = {(task["data"]["concept"], task["data"]["colour"]) for task in tasks}
    assert colours == {("ball", 0), ("fence", 1), ("mayor", 2), ("flag", 3)}


@pytest.mark.slow
def test_still_images_start_from_another_projects_labels(admin, backend, film, tmp_path):
    lender, companion = start(admin, backend, film, "Lender", "", concepts="Fence", view="grid", grid_size=36)
    answer(admin, companion, film)
    backend.settle(lender)
    shows = [None, "ball", None, "fence"] * 5
    label_config = f'<View><Image name="film" value="$clip"/>{CHOICES.replace("multiple", "single")}</View>'
    project = admin.create_project("Stills", label_config.replace('<Choice value="ball" hint="A yellow ball"/>', ""))
    files = [(f"{number}.jpg", encode_jpeg(films.picture(200 + number, shown))) for number, shown in enumerate(shows)]
    ids = admin.add_tasks(project, [{"data": {"clip": path}} for path in admin.upload(project["id"], files)])
    backend.connect(project, start_from=lender["id"], strategy="relevance")
    assert backend.settle(project).problems == {}
    companion = concepts_project(admin, project)
    for _ in range(4):
        task = admin.next_task(companion)
        assert shows[ids.index(task["data"]["shots"][0]["source_task"])] == "fence"
        assert admin.send("GET", re.search(r'src="([^"]+)"', task["data"]["single"][0])[1]).ok
        admin.submit(task, concept_result(task, ["Positive"]))
    backend.settle(project)
    predictions = admin.predictions(project)
    tagged = [shown for task_id, shown in zip(ids, shows, strict=True) if predictions[task_id]["result"]]
    assert tagged in (["fence"] * 4, ["fence"] * 5)
    assert "has concepts" in backend.command("export", project["id"], "--format", "coco", "--out", tmp_path).stderr


@pytest.mark.slow
def test_answers_are_learned_while_indexing_hangs_and_after_it_is_killed(admin, backend, film, tmp_path):
    project, companion = start(admin, backend, film, "Growing", "", concepts="ball", neighbours=False)
    [indexer] = [child for child in psutil.Process(backend.processes["worker"].pid).children() if child.nice() >= 15]
    admin.add_videos(project, [films.film(tmp_path / "second.mp4", 150, seed=100).path])
    wait_for(lambda: any(chore.holder for chore in Chores(backend.database).of(project["id"])), every=0.02)
    indexer.suspend()
    answer(admin, companion, film, 2)
    wait_for(lambda: backend.schedule.get(project["id"]).headline == "36 shots · 1 concept · 2 labels", 8)
    assert re.search(r"Indexing .* 1 of 2", backend.command("status").stdout)
    indexer.kill()
    assert backend.settle(project, 400).headline == "186 shots · 1 concept · 2 labels"
