"""When stored data is removed and when it is kept, against a stub of Label Studio's project routes."""

import json
import os
import re
import stat
from contextlib import closing, contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from fewframes.files import make_private_directory
from fewframes.memo import Memo
from fewframes.store.chores import Chores, key_of
from fewframes.store.database import open_database
from fewframes.store.inbox import Inbox
from fewframes.store.incidents import Incidents
from fewframes.store.journal import Answer, Journal
from fewframes.store.schedule import Schedule
from fewframes.store.tables import DownloadRow
from fewframes_studio.cli.purge import run_purge
from fewframes_studio.doctor.instance import check_instance
from fewframes_studio.jobs.rounds import run_round
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.companion import identity_of
from fewframes_studio.labelstudio.instance import Instance, InstanceMismatchError
from fewframes_studio.labelstudio.manifests import Manifest, list_stored_identities
from fewframes_studio.labelstudio.purging import purge_deleted_disconnected_projects
from fewframes_studio.labelstudio.redaction import redact_task_data
from fewframes_studio.labelstudio.shared_media import remove_orphaned_media
from fewframes_studio.labelstudio.video_files import VideoFiles
from fewframes_studio.reports.problems import Problem
from fewframes_studio.server.webhooks import keep_answers
from fewframes_studio.settings import ServerSettings
from tests.support.file_server import server

FIRST, SECOND, SHARED = "a" * 32, "b" * 32, "c" * 32


def make_project(project_id, created_at="2026-01-01"):
    return {"id": project_id, "created_at": created_at, "description": "", "title": "Title"}


class StubStudio:
    """Has projects 1 and 2. `blocked_routes` matches the requests that a proxy answers with a JSON 404."""

    def __init__(self):
        self.projects = [make_project(1), make_project(2)]
        self.organizations = [{"id": 1, "created_at": "2025-01-01"}, {"id": 2, "created_at": "2025-02-02"}]
        self.organization_id = 1
        self.blocked_routes = "^$"
        self.methods = set()

    def switch_instance(self, projects=()):
        self.organizations = [{"id": 1, "created_at": "2025-12-12"}]
        self.projects = list(projects)

    def handle_request(self, handler):
        self.methods.add(handler.command)
        url = urlsplit(handler.path)
        page_number = int(parse_qs(url.query).get("page", [1])[0])
        routes = {
            "/api/current-user/whoami": {"active_organization": self.organization_id},
            "/api/organizations/": self.organizations,
            "/api/projects": {"count": len(self.projects), "results": self.projects[page_number - 1 : page_number]},
            **{f"/api/projects/{project['id']}": project for project in self.projects},
        }
        is_found = url.path in routes and not re.search(self.blocked_routes, handler.path)
        handler.send_response(200 if is_found else 404)
        handler.end_headers()
        handler.wfile.write(json.dumps(routes[url.path] if is_found else {"detail": "Not found."}).encode())


class Deployment:
    """A data directory as release 0.1.0 leaves it, with two projects that share one video."""

    def __init__(self, data_directory, url):
        self.settings = ServerSettings(
            data_dir=data_directory, LABEL_STUDIO_URL=url, LABEL_STUDIO_API_KEY="token", _env_file=None
        )
        self.database = open_database(None, data_directory)
        self.schedule = Schedule(self.database)
        self.identities = {project_id: identity_of(make_project(project_id)) for project_id in (1, 2)}
        for project_id, fingerprint in ((1, FIRST), (2, SECOND)):
            self._store_project(project_id, [fingerprint, SHARED])

    def _store_project(self, project_id, fingerprints):
        identity = self.identities[project_id]
        self.schedule.hint(project_id)
        self.schedule.update(project_id, identity=identity)
        names = [f"projects/{identity}/model-1/head.safetensors", f"projects/{identity}/downloads/coco.zip"]
        for key in fingerprints:
            names += [f"videos/{key}", f"indexes/{key}.shots.npz", f"features/runs/prefix-{key}-0"]
            names += [f"embeddings/v/{key}.zip", f"embeddings/v/{key}.npz"]
            names += [f"projects/{identity}/findings-1/detections/{key}-0.npz"]
            with self.database.begin() as session:
                session.add(DownloadRow(project_id=project_id, address_digest=key, fingerprint=key))
        for path in map(self.settings.data_dir.joinpath, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"data")
        for journal_identity in (identity, f"{identity} concepts"):
            answer = Answer({"fingerprint": fingerprints[0]}, {"id": 1})
            Journal(self.database, journal_identity).record({("companion", 1): answer})

    @contextmanager
    def open_client(self):
        with closing(Client.of(self.settings)) as client:
            yield client

    def record_instance(self):
        with self.open_client() as client:
            Instance(client, self.database, self.settings).record_projects({self.identities[2]})

    def run_round(self, project_id):
        run_round(self.settings, self.database, project_id, Memo())
        return self.schedule.get(project_id)

    def purge_disconnected_projects(self):
        with self.open_client() as client:
            return purge_deleted_disconnected_projects(self.settings, self.database, client)

    def list_data(self):
        """Return the paths of the files, and a name for each answer in a journal."""
        directory = self.settings.data_dir
        paths = {str(path.relative_to(directory)) for path in directory.glob("*/**/*") if path.is_file()}
        journals = [identity + suffix for identity in self.identities.values() for suffix in ("", " concepts")]
        answers = {f"journal {name}" for name in journals if Journal(self.database, name).standing("companion")}
        return {path for path in paths if not path.startswith("manifests/")} | answers

    def list_data_without_first_project(self):
        return {name for name in self.list_data() if FIRST not in name and self.identities[1] not in name}


@pytest.fixture
def stub():
    return StubStudio()


@pytest.fixture
def deployment(tmp_path, stub):
    with server(instead=stub.handle_request) as (url, _):
        deployment = Deployment(tmp_path / "data", url)
        yield deployment
        deployment.database.kw["bind"].dispose()


@pytest.mark.parametrize("is_recorded", [True, False], ids=["recorded", "release"])
@pytest.mark.parametrize("projects", [[], [make_project(1, "2026-06-06")]], ids=["no projects", "same id"])
def test_another_instance_deletes_nothing_and_is_reported(deployment, stub, is_recorded, projects):
    if is_recorded:
        deployment.record_instance()
    deployment.schedule.update(2, changed=False)
    deployment.schedule.forget(2)
    expected = deployment.list_data()
    stub.switch_instance(projects)
    row = deployment.run_round(1)
    assert deployment.list_data() == expected
    assert deployment.purge_disconnected_projects() == []
    assert (row.identity, stub.methods) == (deployment.identities[1], {"GET"})
    [problem] = map(Problem.of, Incidents(deployment.database, 1).latest(9))
    assert "LABEL_STUDIO_URL may name another instance" in problem.cause
    assert problem.fix.startswith("Nothing was deleted")
    with deployment.open_client() as client:
        [finding] = check_instance(client, deployment.settings)
    assert (finding.level, finding.fix) == ("failed", problem.fix)


def test_doctor_accepts_the_instance_of_a_release_data_directory(deployment):
    with deployment.open_client() as client:
        assert list(check_instance(client, deployment.settings)) == []


def test_a_project_of_another_instance_is_not_taken_over(deployment, stub):
    stub.switch_instance([make_project(3)])
    deployment.schedule.hint(3)
    row = deployment.run_round(3)
    assert row.identity == ""
    assert "does not have the stored projects 1, 2" in row.problems["round"]


def test_nothing_is_downloaded_from_another_instance(deployment, stub):
    stub.switch_instance()
    with deployment.open_client() as client, pytest.raises(InstanceMismatchError):
        VideoFiles(client, deployment.database, deployment.settings, 1).fetch(1, "/data/local-files/?d=a.mp4")


def test_a_token_of_another_organization_deletes_nothing(deployment, stub):
    deployment.record_instance()
    expected = deployment.list_data()
    stub.organization_id = 2
    stub.projects = []
    assert "another organization" in deployment.run_round(1).problems["round"]
    assert deployment.list_data() == expected


@pytest.mark.parametrize("routes", ["/", "/api/projects", "/api/projects/2", "/api/projects/2|page=2"])
def test_a_404_from_a_proxy_deletes_nothing(deployment, stub, routes):
    deployment.record_instance()
    expected = deployment.list_data()
    stub.blocked_routes = routes
    assert deployment.run_round(2).failures == 1
    assert deployment.list_data() == expected


def test_a_copy_of_the_instance_at_another_url_deletes_nothing(deployment):
    deployment.record_instance()
    expected = deployment.list_data()
    older_copy = StubStudio()
    del older_copy.projects[0]
    with server(instead=older_copy.handle_request) as (url, _):
        deployment.settings.label_studio_url = url
        assert deployment.run_round(1).failures == 1
    assert deployment.list_data() == expected


@pytest.mark.parametrize("is_recorded", [True, False], ids=["recorded", "release"])
def test_a_deleted_project_is_removed_except_for_shared_media(deployment, stub, is_recorded):
    if is_recorded:
        deployment.record_instance()
    expected = deployment.list_data_without_first_project()
    del stub.projects[0]
    deployment.run_round(1)
    assert deployment.list_data() == expected
    assert list_stored_identities(deployment.settings, deployment.database) == {deployment.identities[2]}


def test_a_deleted_project_is_removed_only_after_its_running_job(deployment, stub):
    del stub.projects[0]
    jobs = Chores(deployment.database)
    jobs.post(1, "index", [{"number": 1}, {"number": 2}])
    with jobs.taken(1, key_of({"number": 1}), 60):
        assert deployment.run_round(1).identity == deployment.identities[1]
        assert len(jobs.of(1)) == 1
    deployment.run_round(1)
    assert deployment.list_data() == deployment.list_data_without_first_project()


def test_a_disconnected_project_is_kept_until_it_is_deleted(deployment, stub):
    expected = deployment.list_data_without_first_project()
    deployment.schedule.forget(1)
    assert deployment.purge_disconnected_projects() == []
    del stub.projects[0]
    assert deployment.purge_disconnected_projects() == [deployment.identities[1]]
    assert deployment.list_data() == expected


@pytest.mark.parametrize("is_connected", [True, False])
def test_purge_works_without_label_studio_and_lists_what_it_removed(deployment, capsys, is_connected):
    expected = deployment.list_data_without_first_project()
    deployment.settings.label_studio_api_key = SecretStr("")
    if not is_connected:
        deployment.schedule.forget(1)
    run_purge(deployment.settings, 1)
    assert deployment.list_data() == expected
    output = capsys.readouterr()
    nouns = ["media file", "index file", "thumbnail archive", "embedding file", "model file", "prepared download"]
    assert {f"  1 {noun}" for noun in nouns} | {"  2 journal records"} <= set(output.out.splitlines())
    assert "Kept 1 media file that another project uses" in output.out
    assert "could not be disconnected" in output.err
    run_purge(deployment.settings, 1)
    assert "Nothing is stored for project 1" in capsys.readouterr().out


def test_only_old_orphaned_files_are_removed(deployment):
    directory = deployment.settings.data_dir
    deployment.schedule.forget(1)
    expected = deployment.list_data() - {f"videos/{FIRST}", f"indexes/{FIRST}.shots.npz"}
    for name in (f"embeddings/v/{'d' * 32}.zip", f"features/runs/prefix-{'d' * 32}-0"):
        (directory / name).touch()
    for path in directory.rglob("*"):
        os.utime(path, (0, 0))
    (directory / "videos" / ("e" * 32)).touch()
    remove_orphaned_media(deployment.settings, deployment.database)
    assert deployment.list_data() == expected | {f"videos/{'e' * 32}"}


def test_answers_from_a_companion_of_another_project_are_ignored(deployment):
    annotation = {"id": 1, "result": [], "completed_by": 1, "was_cancelled": False, "created_at": "", "updated_at": ""}
    for identity, expected_count in (("1-000000000000", 0), (deployment.identities[1], 1)):
        project = make_project(3) | {"description": f"[fewframes frames of {identity}]"}
        body = {"action": "ANNOTATION_CREATED", "project": project, "task": {"data": {}}, "annotation": annotation}
        keep_answers(deployment.database, 1, body)
        assert len(Inbox(deployment.database, 1).read()) == expected_count


def test_redaction_erases_a_video_from_the_journal_of_every_worker(deployment):
    shots = [{"fingerprint": fingerprint, "timestamp": 1.0} for fingerprint in (SHARED, SECOND)]
    writer = Journal(deployment.database, "journal")
    writer.record({("c", 1): Answer({"fingerprint": SHARED}, {"version": 1})})
    writer.record({("c", 1): Answer({"fingerprint": SHARED}, {"version": 2})})
    writer.record({("c", 2): Answer({"shots": shots, "cells": [SHARED, "kept"]}, {"version": 1})})
    reader = Journal(deployment.database, "journal")
    writer.redact(lambda task_data: redact_task_data(task_data, {SHARED}))
    reader.catch_up()
    [answer] = reader.list_answers()
    assert (answer.task_data["shots"][1], answer.task_data["cells"]) == (shots[1], ["", "kept"])
    assert Journal(deployment.database, "journal").list_answers() == [answer]
    with deployment.database() as session:
        assert SHARED not in str(session.connection().exec_driver_sql("SELECT * FROM answers").all())


URL_DIGESTS = st.sampled_from("uvwx")


@given(st.lists(st.tuples(st.sets(URL_DIGESTS), st.dictionaries(URL_DIGESTS, st.sampled_from("abc")))))
def test_a_manifest_releases_exactly_the_fingerprints_that_no_task_uses(updates):
    manifest = Manifest()
    downloaded = set()
    for url_digests, downloads in updates:
        manifest = manifest.with_media(url_digests, downloads)
        downloaded.update(downloads.values())
        assert manifest.released == downloaded - set(manifest.media.values())
        assert {downloads[key] for key in url_digests & downloads.keys()} <= manifest.referenced_fingerprints


@pytest.mark.parametrize(("mode", "expected"), [(0o755, 0o700), (0o777, 0o700), (0o2775, 0o2770), (0o1777, 0o1777)])
def test_an_existing_data_directory_is_made_private(tmp_path, mode, expected):
    directory = tmp_path / "data"
    directory.mkdir()
    directory.chmod(mode)
    make_private_directory(directory)
    assert stat.S_IMODE(directory.stat().st_mode) == expected


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can create another user's files")
def test_a_worker_of_another_user_is_not_locked_out(tmp_path, caplog):
    (tmp_path / "videos").mkdir()
    os.chown(tmp_path / "videos", 10001, 0)
    tmp_path.chmod(0o775)
    make_private_directory(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o775
    assert "2770 for a group" in caplog.text


def test_a_new_data_directory_is_private(deployment):
    assert stat.S_IMODE(deployment.settings.data_dir.stat().st_mode) == 0o700
