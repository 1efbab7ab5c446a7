"""Downloading a task's video, from wherever Label Studio has it."""

import base64
import re
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote, urljoin, urlsplit

import requests

from fewframes.errors import VideoError
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.fetching import fetch
from fewframes_studio.settings import ServerSettings

_STORAGE_SCHEMES = ("s3", "gs", "azure-blob", "azure-spi")
# Label Studio may know itself by another host name than we do, so its media are recognised by their paths.
_UPLOAD = re.compile(r"(/data/upload/[0-9]+/)([^/]+)\Z")
_BY_QUERY = re.compile(r"(/data/local-files|/storage-data/uploaded|/(tasks|projects)/[0-9]+/(resolve|presign))/?\Z")
_KEPT_IN_URLS = "%/:=&?#@!$()*+,;[]"
# When the storage proxy stops, Label Studio's built-in server would leave a reusable connection open and silent.
_HEADERS = {"Accept-Encoding": "identity", "Connection": "close"}
_RANGE = re.compile(r"bytes (?P<start>[0-9]+)-[0-9]+/(?P<size>[0-9]+|\*)")
_COMPARED_BYTES = 1 << 16
_LIKELY_CAUSES = {
    416: ", as it is for an empty file",
    424: ": Label Studio cannot get it from its storage",
}


def browser_address(client: Client, task_id: int, address: str) -> str:
    """Where a logged-in annotator's browser gets a task's file, or "". Quotes and angle brackets are escaped.

    Label Studio's own media get a path without a host, as browsers may know it by another name than we do.
    """
    try:
        own_path = _own_path(task_id, address)
        if _is_elsewhere(client, address) or (_is_web(address) and not own_path):
            return quote(address, _KEPT_IN_URLS)
    except ValueError:
        return ""
    return own_path and urlsplit(client.url).path + own_path


def download(client: Client, settings: ServerSettings, task_id: int, address: str, target: Path) -> None:
    """Whole, or not at all. Label Studio's storage proxy stops after 20 s, so the rest is asked for by range."""
    version = None
    with target.open("wb") as file:
        while True:
            before = file.tell()
            # Without a range, it does not tell the size of an upload or a local file, and a break would go unnoticed.
            with _open(client, settings, task_id, address, _HEADERS | {"Range": f"bytes={before}-"}) as response:
                start, total = _extent(response)
                earlier, version = version, (total, response.headers.get("ETag"))
                if start and (start > before or version != earlier):
                    raise VideoError("the video changed while it was downloaded")
                file.seek(start)
                file.truncate()
                if _save(response, file, total, settings.max_video_gb):
                    return
            if file.tell() <= before or "Content-Encoding" in response.headers:
                raise VideoError(f"the download broke off after {file.tell()} bytes")


def has_changed(client: Client, settings: ServerSettings, task_id: int, address: str, copy: Path) -> bool:
    """Told by its size and its beginning. An upload never changes."""
    if _UPLOAD.match(_own_path(task_id, address)):
        return False
    with _open(client, settings, task_id, address, _HEADERS | {"Range": f"bytes=0-{_COMPARED_BYTES - 1}"}) as response:
        (_, size), beginning = _extent(response), next(response.iter_content(_COMPARED_BYTES), b"")
    with copy.open("rb") as file:
        return size not in (None, copy.stat().st_size) or file.read(len(beginning)) != beginning


def _extent(response: requests.Response) -> tuple[int, int | None]:
    """Where in the file the reply starts, and the file's size if it is told."""
    status, start, size = response.status_code, 0, response.headers.get("Content-Length", "")
    if status == 206 and (part := _RANGE.match(response.headers.get("Content-Range", ""))):
        start, size = int(part["start"]), part["size"]
    elif status != 200:
        raise VideoError(f"the download was answered with {status} {response.reason}{_LIKELY_CAUSES.get(status, '')}")
    return start, int(size) if size.isdigit() and "Content-Encoding" not in response.headers else None


def _save(response: requests.Response, file: BinaryIO, total: int | None, limit_gb: float) -> bool:
    """Return whether the file is now complete."""
    try:
        for chunk in response.iter_content(1 << 16):
            if max(total or 0, file.tell()) > limit_gb * 1e9:
                raise VideoError(f"the video is larger than FEWFRAMES_MAX_VIDEO_GB ({limit_gb:g})")
            file.write(chunk)
    except requests.RequestException:
        return False
    return total is None or file.tell() >= total


def _open(
    client: Client, settings: ServerSettings, task_id: int, address: str, headers: dict[str, str]
) -> requests.Response:
    try:
        own_path = _own_path(task_id, address)
    except ValueError as error:
        raise VideoError("the video's address is not a URL") from error
    if own_path:
        response = client.send("GET", own_path, headers=headers, stream=True)
        if response.is_redirect:
            response.close()
            # Any user can add a storage with any endpoint, so its URL is checked like that of a task.
            storage = urljoin(response.url, response.headers["Location"])
            return fetch(storage, headers, settings.allowed_hosts)
        if response.ok:
            return response
        response.close()
        if not _is_elsewhere(client, address):
            if response.status_code == 500 and _UPLOAD.match(own_path):
                raise VideoError("the download was answered with 500, as it is when the upload has been deleted")
            return response
    if not _is_web(address):
        raise VideoError("the task's video is not an upload, a local file, a storage URI or an http(s) URL")
    return fetch(address, headers, settings.allowed_hosts)


def _own_path(task_id: int, address: str) -> str:
    """Where Label Studio would serve the file, or "". It gets our token, so it is built anew from checked parts."""
    parts = urlsplit(address)
    if parts.scheme in _STORAGE_SCHEMES:
        return f"/tasks/{task_id}/resolve/?fileuri={base64.urlsafe_b64encode(address.encode()).decode()}"
    if address.startswith("upload/"):
        return f"/storage-data/uploaded/?filepath={quote(address)}"
    if parts.scheme and not _is_web(address):
        return ""
    if upload := _UPLOAD.search(parts.path):
        # A proxy before Label Studio may decode a slash, and then resolve dot segments.
        name = unquote(upload[2])
        return "" if re.search(r"[/\\]|\A\.*(;|\Z)", name) else upload[1] + quote(name)
    route = _BY_QUERY.search(parts.path)
    return f"{route[1]}/?{quote(parts.query, _KEPT_IN_URLS)}" if route and parts.query else ""


def _is_web(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def _is_elsewhere(client: Client, address: str) -> bool:
    return _is_web(address) and not address.startswith(client.url + "/")
