from contextlib import closing
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import pytest
import requests

from fewframes_studio.demo.label_studio import REQUIREMENT
from fewframes_studio.demo.processes import HOST
from fewframes_studio.labelstudio.ssrf_guard import build_guard_environment
from tests.support import compose
from tests.support.studio import User, config, wait_for

BESIDE, FULL, GPU = "compose.yaml", "compose.full.yaml", "compose.gpu.yaml"


@pytest.mark.parametrize("file", [BESIDE, FULL])
def test_each_file_is_valid_and_closed_to_other_machines(tmp_path, file):
    services = compose.config(tmp_path, [file], FEWFRAMES_POLL_S="7")["services"]
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {HOST}
    assert list(services["redis"]["networks"]) == ["queue"]
    assert [name for name in services if "queue" in services[name]["networks"]] == ["redis", "server", "worker"]
    server, worker = services["server"], services["worker"]
    assert (server["environment"], server["volumes"]) == (worker["environment"], worker["volumes"])
    assert server["environment"]["FEWFRAMES_POLL_S"] == "7"
    webhook_host = urlsplit(server["environment"]["FEWFRAMES_BACKEND_URL"]).hostname
    assert "." in webhook_host
    assert webhook_host in compose.names_of(services, "server")


@pytest.mark.parametrize("file", [BESIDE, FULL])
def test_the_override_gives_only_the_worker_a_gpu(tmp_path, file):
    services = compose.config(tmp_path, [file, GPU])["services"]
    assert services["worker"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert [services[name]["build"].get("args") for name in ("server", "worker")] == [None, {"VARIANT": "cuda"}]


@pytest.mark.parametrize("secret", compose.SECRETS)
def test_no_secret_has_a_default(tmp_path, secret):
    with pytest.raises(ValueError, match=f"{secret} is missing"):
        compose.config(tmp_path, [FULL], **{secret: ""})


def test_the_image_of_label_studio_is_the_tested_version(tmp_path):
    image = compose.config(tmp_path, [FULL])["services"]["label-studio"]["image"]
    assert image.split(":")[1] == REQUIREMENT.split("==")[1]


def test_label_studio_may_call_only_the_fixed_address_of_the_server(tmp_path):
    model = compose.config(tmp_path, [FULL])
    address = model["services"]["server"]["networks"]["default"]["ipv4_address"]
    assert model["services"]["label-studio"]["environment"].items() >= build_guard_environment([address]).items()
    [ipam] = model["networks"]["default"]["ipam"]["config"]
    assert [ip_address(address) in ip_network(ipam[key]) for key in ("subnet", "ip_range")] == [True, False]


def check_first_tasks_and_health(stack, admin, scene):
    project = admin.create_project("Composed", config(), [scene.path])
    done = stack.exec("server", "fewframes", "connect", project["id"])
    assert done.returncode == 0, done.stderr
    assert admin.next_task(wait_for(lambda: admin.frames_project(project)))["data"]["image"]
    done = stack.exec("server", "fewframes", "doctor", project["id"])
    assert done.returncode == 0, done.stdout
    assert requests.post(f"http://{HOST}:{stack.ports['9090']}/webhook", json={}).status_code == 401
    assert stack.exec("server", "fewframes", "disconnect", project["id"]).returncode == 0

    logs = "".join((stack.folder / f"{name}.log").read_text() for name in ("server", "worker"))
    assert [name for name in compose.SECRETS if stack.environment("server")[name] in logs + done.stdout] == []
    for name in ("worker", "server", "redis"):
        assert stack.is_healthy(name)
        stack.processes[name].kill()
        wait_for(lambda name=name: not stack.is_healthy(name), 30)


@pytest.mark.slow
def test_the_services_beside_a_label_studio_run_as_processes(tmp_path, studio, scene, small_model):
    values = {"LABEL_STUDIO_URL": studio.url, "LABEL_STUDIO_API_KEY": studio.token, "FEWFRAMES_LEASE_S": "8"}
    with compose.Stack(compose.config(tmp_path, [BESIDE], **values, **small_model), tmp_path).up() as stack:
        check_first_tasks_and_health(stack, studio.admin, scene)


@pytest.mark.slow
def test_the_whole_stack_runs_as_processes(tmp_path, scene, small_model):
    model = compose.config(tmp_path, [FULL], FEWFRAMES_LEASE_S="8", **small_model)
    with compose.Stack(model, tmp_path).up() as stack:
        environment = stack.environment("server")
        with closing(User(environment["LABEL_STUDIO_URL"], environment["LABEL_STUDIO_API_KEY"])) as admin:
            check_first_tasks_and_health(stack, admin, scene)
    assert list(tmp_path.rglob("*.sqlite3")) == []
