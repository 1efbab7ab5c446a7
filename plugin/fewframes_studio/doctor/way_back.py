"""Whether Label Studio may call us, and can.

It tries an address only while it validates a backend or a webhook. Each request here is invalid on purpose, so that
nothing is saved, and the way in which it is refused gives the answer.
"""

import re
from collections.abc import Generator
from http import HTTPStatus

import requests

from fewframes_studio.doctor.finding import Finding
from fewframes_studio.hosts import is_loopback_url
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.connection import backend_login
from fewframes_studio.labelstudio.protocol import PROBE_PATH, PROBE_STATUS, Json
from fewframes_studio.labelstudio.ssrf_guard import build_guard_advice
from fewframes_studio.settings import ServerSettings

_CHECK = "From Label Studio"
_GUARD_CHECK = "Private addresses"
_OTHER_PRIVATE_URL = "http://127.255.255.254"
_GIVE_URL = "Give the address at which Label Studio reaches `fewframes serve`, as FEWFRAMES_BACKEND_URL or --url"


def check_way_back(
    client: Client, settings: ServerSettings, url: str, project_id: int | None
) -> Generator[Finding, None, bool]:
    """Any project will do, as it is not touched. Returns whether Label Studio reaches the server."""
    as_backend, as_webhook = _validate_url(client, url)
    is_unknown = "resolve hostname" in as_backend.text
    if not is_unknown:
        is_blocked = HTTPStatus.FORBIDDEN in (as_backend.status_code, as_webhook.status_code)
        yield _check_guard(client, settings, url, is_blocked)
    if '"url":' in as_webhook.text:
        fix = "Use an IP address, or a name with a dot and no underscore, such as the Compose alias fewframes.internal"
        yield Finding("failed", "Webhook", f"Label Studio sends no webhooks to the host name in {url}", fix)
    if is_unknown:
        fix = f"In Docker, put both on one network. {_GIVE_URL}"
        finding = Finding("failed", _CHECK, f"Label Studio cannot resolve the host name in {url}", fix)
    elif as_backend.status_code == HTTPStatus.FORBIDDEN:
        finding = Finding("skipped", _CHECK, "Label Studio does not try a blocked address")
    elif project_id is None:
        finding = Finding("skipped", _CHECK, "Label Studio calls a backend only for a project", "Create a project")
    else:
        finding = _check_call(client, settings, url, project_id)
    yield finding
    return finding.level == "ok"


def _validate_url(client: Client, url: str) -> tuple[requests.Response, requests.Response]:
    """Return Label Studio's replies to a backend and a webhook at `url`. It makes no connection for either."""
    return (
        client.send("POST", "/api/ml/", json={"url": url}),
        client.send("POST", "/api/webhooks/", json={"url": f"{url}/webhook", "actions": ["NO_SUCH_ACTION"]}),
    )


def _check_guard(client: Client, settings: ServerSettings, url: str, is_blocked: bool) -> Finding:
    if is_blocked:
        detail = f"Label Studio refuses the private address {url}, so `fewframes connect` uses polling, not webhooks"
    else:
        replies = zip(("backends", "webhooks"), _validate_url(client, _OTHER_PRIVATE_URL), strict=True)
        unguarded = [name for name, reply in replies if reply.status_code != HTTPStatus.FORBIDDEN]
        if not unguarded:
            return Finding("ok", _GUARD_CHECK, f"Label Studio accepts {url}, and its SSRF guard is on")
        detail = f"Label Studio's users can point {' and '.join(unguarded)} at other private addresses than {url}"
    fix, environment = build_guard_advice(url, settings.allowed_hosts)
    if not is_blocked:
        fix += ". Label Studio 1.20 never checks webhooks, and needs an upgrade too"
    return Finding("warning", _GUARD_CHECK, detail, fix, environment)


def _check_call(client: Client, settings: ServerSettings, url: str, project_id: int) -> Finding:
    status = _status_for_label_studio(
        client, {"project": project_id, "url": url + PROBE_PATH} | backend_login(settings)
    )
    if status == PROBE_STATUS:
        return Finding("ok", _CHECK, f"it reaches fewframes at {url}")
    if status == HTTPStatus.UNAUTHORIZED:
        fix = "Give this command and the server the same FEWFRAMES_SECRET, then run `fewframes connect` again"
        return Finding("failed", _CHECK, f"the server at {url} refuses this FEWFRAMES_SECRET", fix)
    if status is not None:
        fix = f"Another program may have the port. {_GIVE_URL}"
        return Finding("failed", _CHECK, f"what answers at {url} is not fewframes ({status})", fix)
    # An address from a project's settings is any user's choice, so only the operator's is tried from here.
    if url != settings.backend_url or not _answers_here(url):
        fix = f"Start `fewframes serve`. Beyond loopback it needs --host 0.0.0.0. {_GIVE_URL}"
        return Finding("failed", _CHECK, f"no server answers Label Studio at {url}", fix)
    cause = f"the server runs at {url}, but Label Studio cannot reach it"
    if not is_loopback_url(url):
        return Finding("failed", _CHECK, cause, f"Open the port in the firewall between them. {_GIVE_URL}")
    fix = (
        "In a container or on another machine, that address is Label Studio's own. Serve with --host 0.0.0.0 and "
        f"FEWFRAMES_SECRET. {_GIVE_URL}; from Docker, the host is host.docker.internal"
    )
    return Finding("failed", _CHECK, cause, fix)


def _status_for_label_studio(client: Client, backend: Json) -> int | None:
    """Of its health check, or None if nothing answered. Our server fails that at the probe's path, in its own way."""
    project = client.get(f"/api/projects/{backend['project']}")
    reply = client.send("POST", "/api/ml/", json=backend)
    if reply.ok:  # Some other server agrees to everything.
        _undo(client, reply.json(), project)
    if reply.ok or "valid ML backend" in reply.text or "Expecting value" in reply.text:
        return HTTPStatus.OK
    if "authentication parameters" in reply.text:
        return HTTPStatus.UNAUTHORIZED
    status = re.search(r"\b(\d{3}) (Client|Server) Error", reply.text)
    return int(status[1]) if status else None


def _undo(client: Client, backend: Json, project: Json) -> None:
    """`project` is as it was before. Label Studio fills an empty version with the backend's title, and leaves it."""
    client.delete(f"/api/ml/{backend['id']}")
    path = f"/api/projects/{project['id']}"
    if client.get(path)["model_version"] != project["model_version"]:
        client.patch(path, {key: project[key] for key in ("model_version", "show_collab_predictions")})
    for webhook in client.get("/api/webhooks/", project=backend["project"]):
        if webhook["url"].startswith(backend["url"]):
            client.delete(f"/api/webhooks/{webhook['id']}/")


def _answers_here(url: str) -> bool:
    """Without the secret: being asked for it is answer enough."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            reply = session.get(f"{url}{PROBE_PATH}/health", timeout=5, allow_redirects=False)
        except requests.RequestException:
            return False
    return reply.status_code in (PROBE_STATUS, HTTPStatus.UNAUTHORIZED)
