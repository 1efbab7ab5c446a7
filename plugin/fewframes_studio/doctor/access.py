"""Whether we reach Label Studio, and whether it takes our token."""

import os
import re
from collections.abc import Generator
from pathlib import Path

import requests

from fewframes_studio.doctor.finding import Finding
from fewframes_studio.hosts import is_loopback_url
from fewframes_studio.labelstudio.client import ApiError, Client

_CHECK = "To Label Studio"
OLDEST_RELEASE = "1.20.0"


def check_access(client: Client) -> Generator[Finding, None, bool]:
    """Returns whether the API can be used."""
    try:
        user = client.get("/api/current-user/whoami")
    except ApiError as error:
        if error.status not in (400, 401, 403):
            yield _unreachable(client.url, error)
            return False
        yield Finding("ok", _CHECK, f"{client.url} answers")
        fix = (
            "Set it to a personal access token from Account & Settings. A legacy token works only once those are "
            "turned on, under Organization > API Tokens Settings"
        )
        yield Finding("failed", "Token", "Label Studio refuses LABEL_STUDIO_API_KEY", fix)
        return False
    if not isinstance(user, dict) or "email" not in user:
        yield _unreachable(client.url, ApiError("it names no user"))
        return False
    yield Finding("ok", _CHECK, f"{client.url} answers")
    yield Finding("ok", "Token", f"belongs to {user['email']}")
    yield _check_release(client)
    return True


def in_container() -> bool:
    by_file = any(Path(mark).exists() for mark in ("/.dockerenv", "/run/.containerenv"))
    return by_file or any(name in os.environ for name in ("container", "KUBERNETES_SERVICE_HOST"))


def _check_release(client: Client) -> Finding:
    def numbers(release: str) -> list[int]:
        return [int(number) for number in re.findall("[0-9]+", release)]

    try:
        release = str(client.get("/api/version/")["release"])
    except ApiError, KeyError:
        return Finding("skipped", "Release", "Label Studio does not tell it")
    if numbers(release) < numbers(OLDEST_RELEASE):
        return Finding("warning", "Release", f"Label Studio {release} is untested", f"Use {OLDEST_RELEASE} or later")
    return Finding("ok", "Release", f"Label Studio {release}")


def _unreachable(url: str, error: ApiError) -> Finding:
    if isinstance(error.__cause__, requests.exceptions.SSLError):
        cause = f"no trusted TLS connection can be made to {url}"
        fix = "Set REQUESTS_CA_BUNDLE to its authority's certificate, or use http:// if it has no TLS"
    elif not isinstance(error.__cause__, requests.RequestException):
        cause = f"what answers at {url} is not Label Studio's API: {error}"
        fix = "Set LABEL_STUDIO_URL to what a browser shows before /projects, with its scheme and any sub-path"
    elif is_loopback_url(url) and in_container():
        cause = f"nothing answers at {url}: inside a container, that address is the container itself"
        fix = (
            "Set LABEL_STUDIO_URL to the name of Label Studio's container, or to host.docker.internal for the host. "
            "If it should run in this container, start it"
        )
    else:
        cause, fix = f"nothing answers at {url}", "Start Label Studio, or correct LABEL_STUDIO_URL"
    return Finding("failed", _CHECK, cause, fix)
