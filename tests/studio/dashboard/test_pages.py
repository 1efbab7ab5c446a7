"""On stored data, without Label Studio."""

import numpy as np
import pytest

from fewframes.store.lease import leased
from fewframes.store.reports import Reports
from fewframes.store.schedule import Schedule
from fewframes.store.step import Step
from fewframes_studio.reports.boxes import Marks
from fewframes_studio.server.dashboard.boxes.timeline_chart import peaks
from fewframes_studio.server.dashboard.charts import INDIGO, series
from tests.support.backend import run_command
from tests.support.dashboard import large_project, log_in, stored_project, token_in

VIDEO = "/dashboard/projects/1/videos/v0"


@pytest.fixture
def marks(database, tmp_path):
    large_project(database, tmp_path, 1, videos=120, frames=5000)
    return Marks.model_validate(Reports(database, 1).video("v0").marks)


def test_progress_and_problems_reach_the_page_and_the_terminal(http, database, tmp_path):
    stored_project(
        database, 1, "[red]<b>\x1b[2J", mode="concepts", progress=Step(paces={"Scoring frames": 0.5}).model_dump()
    )
    with leased(database, 1, 60) as lease:
        lease.fail({"round": "cannot reach Label Studio at http://localhost:1 (ConnectionError)"})
    assert "Failing" in http.get("/dashboard/").text
    with leased(database, 1, 60) as lease:
        lease.note_progress("Scoring frames", 750, 1500)
        page = http.get("/dashboard/projects/1", follow_redirects=True).text
        terminal = run_command("status", folder=tmp_path, environment={"FEWFRAMES_DATA_DIR": str(tmp_path)}).stdout
        lease.succeed(60, {})
    for shown in (page, terminal):
        assert "750 of 1,500, about 6 minutes left" in shown
        assert "Check that Label Studio is running" in shown
    assert "[red]&lt;b&gt;" in page
    assert "1 [red]<b> [2J\n  Scoring frames [############------------]" in terminal
    assert str(tmp_path / "dashboard-password") in terminal
    assert all(words in http.get("/dashboard/").text for words in ("Up to date", "Last problem, over since"))


def test_videos_are_paged_sorted_and_searched(http, marks):
    def names(query):
        return [part[:4] for part in http.get(f"/dashboard/projects/1/videos?{query}").text.split(">camera-")[1:]]

    assert names("") == [f"{index:04}" for index in range(50)]
    assert (len(names("page=3")), names("sort=needed")[:2]) == (20, ["0006", "0013"])
    assert (names("q=RA-0117"), names("q=%25"), names("page=999999999999999999999")) == (["0117"], [], [])
    assert "10 videos" in http.get("/dashboard/projects/1/videos?q=-001").text


def test_thinning_keeps_spikes_and_zooming_gives_every_frame(http, marks):
    values = np.zeros(1001)
    values[[3, 500, 1000]], values[:3] = 1, np.nan
    assert {3, 500, 1000} <= set(peaks(values, range(1001), 10))
    whole, part = (http.get(f"{VIDEO}/timeline?{query}").json["data"] for query in ("", "first=100&last=199"))
    assert max(len(line["x"]) for line in whole) <= 900
    assert [line["x"] for line in part if line.get("fill")] == [list(range(100, 200))] * 4
    assert [line["x"] for line in part if line["name"] == "Cut"] == [[120.5]]
    assert whole[0]["x"] == [frame + 1 for frame in marks.labelled]


def test_a_frame_says_why_it_was_or_was_not_chosen(http, database, marks):
    def page(frame, **settings):
        Schedule(database).update(1, last_good_settings=settings)
        return http.get(f"{VIDEO}?frame={frame + 1}").text

    taken = np.array(marks.labelled + marks.queued)
    far = max(range(5000), key=lambda frame: np.abs(taken - frame).min())
    assert "“auto” chose it: its score was above that of 90%" in page(marks.queued[0])
    assert "Queue this frame" not in page(marks.labelled[0])
    assert f"1 frame from frame {marks.labelled[0] + 1:,}, which is labelled" in page(marks.labelled[0] + 1)
    assert "Its score under “s2”" in page(far, strategy="s2", spacing="none")
    assert "has reached the target of 0.9" in page(far, target_quality=0.9)
    assert "The project is paused" in page(far, paused=True)

    token = {"csrf_token": token_in(http.get(VIDEO))}
    for frame in (far, far, marks.labelled[0]):
        assert http.post(f"{VIDEO}/{frame + 1}/queue", data=token).status_code == 303
    assert Reports(database, 1).wishes() == {"v0": {far}}


def test_what_is_not_there_gets_a_page_that_says_so(http, marks):
    paths = [
        "nothing",
        "projects/2",
        f"projects/{10**30}",
        "projects/1/videos/v1",
        "projects/1/videos/..",
        "projects/1/downloads/coco",
    ]
    paths += ["projects/1/downloads/x", "projects/1/videos/v0/0.jpg", "projects/1/videos/v0/1.jpg"]
    replies = [http.get(f"/dashboard/{path}") for path in paths]
    assert {(reply.status_code, reply.mimetype) for reply in replies} == {(404, "text/html")}
    assert 'value="5000"' in http.get(f"{VIDEO}?frame={10**30}").text


def test_links_use_the_address_at_which_browsers_reach_label_studio(make_app, database):
    stored_project(database, 1, "Street", companion_id=2)
    http = make_app(LABEL_STUDIO_URL="http://inside:8080", LABEL_STUDIO_HOST="https://example.com/ls/").test_client()
    log_in(http, "sesame")
    assert 'href="https://example.com/ls/projects/2/data"' in http.get("/dashboard/projects/1/overview").text


def test_users_text_in_a_chart_is_not_markup():
    line = series("<a href='x'>%{y}", ["<b>"], [1], INDIGO)
    assert (line["name"], line["x"]) == ("&lt;a href='x'&gt;&#37;{y}", ["&lt;b&gt;"])
