"""Each broken set-up must give one failure, with the right cause. Faults are put into a sound, real one."""

import os
import re
import shutil
import socket
import time
from contextlib import closing

import cv2
import pytest
import requests
import torch
from redis import Redis
from safetensors.torch import save_file

from fewframes_studio.demo.processes import HOST, free_port, running
from fewframes_studio.doctor import access
from fewframes_studio.doctor.examination import examine
from fewframes_studio.jobs.heartbeat import live_workers
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.settings import ServerSettings
from tests.support import clips
from tests.support.backend import run_backend, run_command
from tests.support.file_server import replying, server
from tests.support.studio import FEWFRAMES, config, run_redis, run_studio, wait_for

PICTURES = '<View><Image name="i" value="$clip"/><Choices name="c" toName="i"><Choice value="dog"/></Choices></View>'


@pytest.fixture(scope="module")
def connected(studio, shared_backend, scene):
    """Its polls are put off, as a round would repair what a test breaks."""
    project = studio.admin.create_project("Doctor", config(), [scene.path])
    shared_backend.connect(project, batch_size=1)
    wait_for(lambda: studio.admin.frames_project(project))
    shared_backend.settle(project)
    shared_backend.schedule.update(project["id"], due_at=time.time() + 3600)
    yield project
    shared_backend.command("disconnect", project["id"])


@pytest.fixture
def doctor(shared_backend, connected, monkeypatch, tmp_path):
    """Takes changes to the server's environment, and returns the findings."""
    monkeypatch.chdir(tmp_path)

    def doctor(project=connected, **changes):
        with monkeypatch.context() as patch:
            for name, value in (shared_backend.environment | {"FEWFRAMES_CONCEPT_MODEL": tmp_path} | changes).items():
                patch.setenv(name, str(value))
            return list(examine(ServerSettings.load(), project and project["id"]))

    return doctor


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind((HOST, 0))
        yield holder.getsockname()[1]


def assert_fails(findings, check, cause, fix):
    failures = [finding for finding in findings if finding.level == "failed"]
    assert len(failures) == 1, failures
    assert failures[0].check.endswith(check), failures
    assert cause in failures[0].detail
    assert fix in failures[0].fix
    assert "sesame" not in repr(findings)


def assert_sound(findings):
    assert [finding for finding in findings if finding.level == "failed"] == []


def everything_in(admin, projects):
    state = [
        admin.get("/api/projects", include="id,label_config,model_version,sampling,show_collab_predictions"),
        admin.get("/api/webhooks/"),
    ]
    for project in projects:
        state += admin.get("/api/webhooks/", project=project["id"])
        for path, clock in (("/api/predictions", "created_ago"), ("/api/ml", "updated_at")):
            state += [item | {clock: None} for item in admin.get(path, project=project["id"])]
    return state


def test_a_sound_set_up_passes_and_is_left_as_it_was(shared_backend, connected, admin):
    projects = [connected, min(admin.pages("/api/projects", "results", 100), key=lambda project: project["id"])]
    before = everything_in(admin, projects)
    done = shared_backend.command("doctor", connected["id"])
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    passed = " ".join(line for line in done.stdout.splitlines() if line.startswith("ok"))
    checks = (
        "Disk Store Redis Workers GPU To Token Release ML_BLOCK_LOCAL_IP SSRF_ From config media webhook rounds Weights"
    )
    assert [check for check in checks.split() if f" {check}" not in passed] == []
    assert everything_in(admin, projects) == before


def test_a_failure_gives_its_fix_and_exit_status_1(shared_backend, connected, tmp_path):
    wrong = {"LABEL_STUDIO_API_KEY": "sesame", "FEWFRAMES_CONCEPT_MODEL": str(tmp_path)}
    done = run_command("doctor", folder=tmp_path, environment=shared_backend.environment | wrong)
    assert done.returncode == 1
    assert "→ Set it to a personal access token" in done.stdout
    assert "sesame" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("reply", "level"), [(b'{"release": "1.9.2"}', "warning"), (b'{"release": "1.20.0"}', "ok"), (b"{}", "skipped")]
)
def test_an_old_release_gets_a_warning(reply, level):
    with replying((200, {}, b'{"email": "a"}'), (200, {}, reply)) as (url, _), closing(Client(url, "token")) as client:
        *_, finding = access.check_access(client)
    assert (finding.check, finding.level) == ("Release", level)


@pytest.mark.slow
def test_connected_projects_and_their_backend_are_found(doctor, connected, shared_backend):
    assert f"Project {connected['id']} webhook" in [finding.check for finding in doctor(None) if finding.level == "ok"]
    findings = doctor(FEWFRAMES_BACKEND_URL="")
    assert_sound(findings)
    assert f"it reaches fewframes at {shared_backend.url}" in [finding.detail for finding in findings]


@pytest.mark.parametrize(
    ("variable", "value", "check", "cause", "fix"),
    [
        ("LABEL_STUDIO_API_KEY", "", "Token", "missing", "Account & Settings"),
        ("LABEL_STUDIO_API_KEY", "open.sesame.now", "Token", "refuses", "personal access token"),
        ("LABEL_STUDIO_URL", "{studio}/projects/1", "To Label Studio", "not Label Studio's API", "before /projects"),
        ("FEWFRAMES_BACKEND_URL", "http://{closed}", "From Label Studio", "no server", "Start `fewframes serve`"),
        ("FEWFRAMES_BACKEND_URL", "{studio}", "From Label Studio", "not fewframes", "Another program"),
        ("FEWFRAMES_SECRET", "sesame", "From Label Studio", "refuses this FEWFRAMES_SECRET", "the same"),
        ("REDIS_URL", "redis://:sesame@{closed}", "Redis", "refused", "Start Redis"),
        ("REDIS_URL", "redis://:sesame/@{closed}", "Redis", "must look like", "correct REDIS_URL"),
        ("REDIS_URL", "{redis}1", "Workers", "no worker", "Start `fewframes worker`"),
        ("DATABASE_URL", "postgresql://a:sesame@{closed}/b", "Store", "refused", "Start the database"),
        ("DATABASE_URL", "postgresql://a:open@sesame@{closed}/b", "Store", "cannot be read", "percent-encoded"),
        ("FEWFRAMES_DATA_DIR", "{file}/data", "Disk", "cannot write", "FEWFRAMES_DATA_DIR"),
        ("FEWFRAMES_WEIGHTS", "{file}-absent", "Weights", "no folder", "FEWFRAMES_WEIGHTS"),
    ],
)
def test_a_wrong_setting_is_named(doctor, studio, redis_url, scene, closed_port, variable, value, check, cause, fix):
    value = value.format(
        studio=studio.url,
        redis=redis_url,
        closed=f"{HOST}:{closed_port}",
        file=scene.path,
    )
    assert_fails(doctor(**{variable: value}), check, cause, fix)


def test_localhost_inside_a_container(doctor, closed_port):
    findings = doctor(LABEL_STUDIO_URL=f"http://localhost:{closed_port}", container="podman")
    assert_fails(findings, "To Label Studio", "the container itself", "host.docker.internal")


@pytest.mark.slow
def test_https_for_a_label_studio_without_it(doctor, studio):
    assert_fails(doctor(LABEL_STUDIO_URL=studio.url.replace("http", "https")), "To Label Studio", "TLS", "use http://")


@pytest.mark.slow
def test_label_studio_is_down(doctor, closed_port, monkeypatch):
    monkeypatch.setattr(access, "in_container", lambda: False)
    findings = doctor(LABEL_STUDIO_URL=f"http://{HOST}:{closed_port}")
    assert_fails(findings, "To Label Studio", "nothing answers", "Start Label Studio")


def test_a_server_that_only_label_studio_cannot_reach(doctor, shared_backend):
    def firewall(request):
        if not request.headers["User-Agent"].startswith("heartex"):
            request.send_error(requests.get(shared_backend.url + request.path).status_code)

    with server(instead=firewall) as (url, _):
        assert_fails(doctor(FEWFRAMES_BACKEND_URL=url), "From Label Studio", "cannot reach it", "--host 0.0.0.0")


@pytest.mark.slow
def test_a_server_that_agrees_to_everything_leaves_nothing_behind(doctor, admin):
    def agree(request):
        request.rfile.read(int(request.headers["Content-Length"] or 0))
        request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n{}")

    first = min(admin.pages("/api/projects", "results", 100), key=lambda project: project["id"])
    before = everything_in(admin, [first])
    with server(instead=agree) as (url, _):
        assert_fails(doctor(FEWFRAMES_BACKEND_URL=url), "From Label Studio", "not fewframes", "Another program")
    assert everything_in(admin, [first]) == before


@pytest.mark.slow
def test_a_server_restarted_with_other_settings(studio, admin, small_model, tmp_path):
    """Label Studio still has the old secret, and a detector that is no longer allowed."""
    project, port = admin.create_project("Restarted", config()), free_port()
    with run_redis(tmp_path) as url:
        environment = small_model | {"REDIS_URL": url}
        with run_backend(tmp_path, studio, environment | {"FEWFRAMES_MODELS": str(tmp_path)}, port) as first:
            first.connect(project, detector=str(tmp_path))
        with run_backend(tmp_path, studio, environment | {"FEWFRAMES_SECRET": "sesame"}, port) as second:
            assert re.search(
                r"failed +Project \d+ settings .*FEWFRAMES_MODELS", second.command("doctor", project["id"]).stdout
            )
            second.environment["FEWFRAMES_MODELS"] = str(tmp_path)
            assert re.search(r"failed +Project \d+ connection .*401", second.command("doctor", project["id"]).stdout)
            second.command("disconnect", project["id"])


def test_a_host_name_without_a_dot(doctor, shared_backend):
    loopback_as_one_word = shared_backend.url.replace(HOST, "2130706433")
    assert_fails(doctor(FEWFRAMES_BACKEND_URL=loopback_as_one_word), "Webhook", "no webhooks", "with a dot")


@pytest.mark.parametrize("damage", [{"is_active": False}, {"headers": {"X-Fewframes": "{}"}}])
def test_a_broken_webhook(doctor, admin, connected, damage):
    [webhook] = admin.get("/api/webhooks/", project=connected["id"])
    admin.patch(f"/api/webhooks/{webhook['id']}/", damage)
    findings = doctor()
    admin.patch(f"/api/webhooks/{webhook['id']}/", {key: webhook[key] for key in damage})
    assert_fails(findings, "webhook", "turned off", f"fewframes connect {connected['id']}")


def test_a_config_without_boxes_or_concepts(doctor, admin):
    project = admin.create_project("No boxes", '<View><Video name="v" value="$v"/></View>')
    assert_fails(doctor(project), "config", "VideoRectangle", "Labeling Interface")


@pytest.mark.parametrize(
    ("address", "cause", "fix"),
    [
        ("/data/local-files/?d=absent.mp4", "404", "LOCAL_FILES_SERVING_ENABLED"),
        ("s3://bucket/clip.mp4", "404", "Add the bucket"),
        ("http://{closed}/clip.mp4?key=sesame", "FEWFRAMES_ALLOWED_HOSTS", "what the cause names"),
    ],
)
def test_media_that_do_not_download(doctor, admin, closed_port, address, cause, fix):
    project = admin.create_project("No media", config())
    admin.add_tasks(project, [{"clip": address.format(closed=f"{HOST}:{closed_port}")}])
    assert_fails(doctor(project), "media", cause, fix)


def test_a_concept_project_of_pictures_needs_the_concept_model(doctor, admin, tmp_path):
    cv2.imwrite(str(tmp_path / "dog.png"), clips.backdrop(1))
    project = admin.create_project("Pictures", PICTURES, [tmp_path / "dog.png"])
    findings = doctor(project)
    assert_fails(findings, "Weights", "no .safetensors", "FEWFRAMES_CONCEPT_MODEL")
    assert any("downloads, as a picture" in finding.detail for finding in findings)
    (tmp_path / "config.json").write_text("{}")
    save_file({"weight": torch.ones(99)}, tmp_path / "model.safetensors")
    assert_sound(doctor(project, FEWFRAMES_WEIGHTS=tmp_path / "not needed"))
    os.truncate(tmp_path / "model.safetensors", 200)
    assert_fails(doctor(project), "Weights", "cut short", "FEWFRAMES_CONCEPT_MODEL")


def test_another_data_folder_than_the_servers(doctor, tmp_path):
    findings = doctor(FEWFRAMES_DATA_DIR=tmp_path)
    failures = [finding for finding in findings if finding.level == "failed"]
    assert [finding.check.split()[-1] for finding in failures] == ["Workers", "rounds"]
    assert all("FEWFRAMES_DATA_DIR" in finding.fix for finding in failures)


def test_a_full_disk(doctor, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=2e8))
    assert_fails(doctor(), "Disk", "only 0.2 GB", "Free some space")


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
def test_a_gpu_that_torch_cannot_use(doctor, tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA T4'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert_fails(doctor(REDIS_URL="", PATH=tmp_path), "GPU", "cannot use it", "build of torch")
    assert_sound(doctor(REDIS_URL="", PATH=tmp_path, CUDA_VISIBLE_DEVICES="-1"))


def test_redis_wants_a_password(doctor, tmp_path):
    with run_redis(tmp_path) as url, closing(Redis.from_url(url)) as redis:
        redis.config_set("requirepass", "sesame")
        assert_fails(doctor(REDIS_URL=url), "Redis", "uthenticat", "its password")


@pytest.mark.slow
def test_a_worker_is_noticed_when_it_differs_or_dies(doctor, shared_backend, tmp_path):
    with run_redis(tmp_path) as url, closing(Redis.from_url(url)) as redis:
        environment = shared_backend.environment | {"REDIS_URL": url, "FEWFRAMES_LEASE_S": "5"}
        with running([*FEWFRAMES, "worker"], tmp_path / "worker.log", environment) as worker:
            wait_for(lambda: any(beat.device for beat in live_workers(redis)), 120)
            assert_sound(doctor(REDIS_URL=url))
            findings = doctor(**environment | {"FEWFRAMES_PIXELS": 5000})
            assert [(found.level, found.detail) for found in findings if found.check == "Workers"] == [
                ("warning", f"worker {worker.pid} on {socket.gethostname()} has another FEWFRAMES_PIXELS")
            ]
            worker.kill()
            wait_for(lambda: not live_workers(redis), 6)
            assert_fails(doctor(REDIS_URL=url), "Workers", "no worker", "Start `fewframes worker`")


@pytest.mark.slow
@pytest.mark.parametrize("switch", ["ML_BLOCK_LOCAL_IP", "SSRF_PROTECTION_ENABLED"])
def test_each_private_address_switch_is_named_before_any_project_exists(doctor, tmp_path, switch):
    with run_studio(tmp_path, **{switch: "true"}) as strict:
        own_store = {"FEWFRAMES_DATA_DIR": tmp_path / "store", "REDIS_URL": ""}
        findings = doctor(None, LABEL_STUDIO_URL=strict.url, LABEL_STUDIO_API_KEY=strict.token, **own_store)
        assert_fails(findings, "Private addresses", "refuses", f"{switch}=false")
        assert strict.admin.get("/api/projects")["results"] == strict.admin.get("/api/webhooks/") == []
