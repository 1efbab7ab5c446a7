"""Label Studio's HTTP API, with either kind of token."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import requests

from fewframes.errors import FewframesError, InputError
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.retrying import with_retries
from fewframes_studio.settings import ServerSettings

TIMEOUT_S = (5, 120)
_IMPORT_ATTEMPTS = 3
_ACCESS_TOKEN_USE_S = 120
"""Access tokens last 300 s."""
_TOKEN_EXCHANGE = "/api/token/refresh/"
_ADVICE = {
    413: "raise the limit on a request's size in the proxy before it",
    429: "raise the rate limit in the proxy before it",
}
"""For refusals that Label Studio itself never gives."""
_NO_PLAIN_PROXY = {"http": ""}
"""A proxy from the environment could read the token in plain HTTP. HTTPS passes through it in a tunnel."""


class ApiError(FewframesError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnreachableError(ApiError):
    """Label Studio cannot reach our server."""


class Client:
    """Sends the token to the configured address only, and never follows a redirect."""

    def __init__(self, url: str, token: str) -> None:
        if not token:
            raise InputError("set LABEL_STUDIO_API_KEY to a token from Label Studio's Account & Settings page")
        self.url, self._token = url.rstrip("/"), token.strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError("LABEL_STUDIO_API_KEY has characters that no token has: copy it again, whole")
        self._access, self._access_until = "", 0.0
        self._session = requests.Session()
        self.before_write: Callable[[], None] = lambda: None

    @classmethod
    def of(cls, settings: ServerSettings) -> Client:
        return cls(settings.label_studio_url, settings.label_studio_api_key.get_secret_value())

    def close(self) -> None:
        self._session.close()

    def get(self, path: str, **params: Any) -> Any:
        return self.call("GET", path, params=params)

    def find(self, path: str, **params: Any) -> Any:
        """Like `get`, but None when there is no such thing."""
        return self._unless_absent("GET", path, params=params)

    def post(self, path: str, body: object, **params: Any) -> Any:
        return self.call("POST", path, json=body, params=params)

    def patch(self, path: str, body: Json) -> Any:
        return self.call("PATCH", path, json=body)

    def delete(self, path: str) -> None:
        """What is gone already is no error: a first try whose reply was lost may have deleted it."""
        self._unless_absent("DELETE", path)

    def call(self, method: str, path: str, **options: Any) -> Any:
        return self._parse(self.send(method, path, **options), f"{method} {path}")

    def send(self, method: str, path: str, **options: Any) -> requests.Response:
        if method not in ("GET", "HEAD"):
            self.before_write()
        response = self._request(method, path, auth=self._authorize, **options)
        if response.status_code == 401 and self._access:
            response.close()
            self._access_until = 0
            response = self._request(method, path, auth=self._authorize, **options)
        return response

    def pages(self, path: str, key: str, page_size: int, **params: Any) -> Iterator[Json]:
        for page in count(1):
            # Deletions can take away the last pages while the first are read.
            reply = (self.get if page == 1 else self.find)(path, page=page, page_size=page_size, **params)
            if reply is None:
                return
            yield from reply[key]
            page_size = len(reply[key]) if page == 1 else page_size  # The server may cap it.
            if page * page_size >= reply.get("total", reply.get("count")) or not reply[key]:
                return

    def tasks(self, project_id: int, ids: Sequence[int]) -> Iterator[Json]:
        """With annotations and predictions. Asking for one task by its id would make Label Studio call /predict."""
        for start in range(0, len(ids), 100):
            query = json.dumps({"selectedItems": {"all": False, "included": ids[start : start + 100]}})
            yield from self.pages(
                "/api/tasks", "tasks", 100, project=project_id, fields="all", resolve_uri=False, query=query
            )

    def import_tasks(self, project_id: int, tasks: Sequence[Json]) -> list[int]:
        """Returns their ids. When its SQLite is locked, Label Studio replays an import without the annotations."""
        for _ in range(_IMPORT_ATTEMPTS):
            reply = self.post(f"/api/projects/{project_id}/import", tasks, return_task_ids=True)
            if reply["annotation_count"] or not any(task.get("annotations") for task in tasks):
                return list(reply["task_ids"])
            for task in list(self.tasks(project_id, reply["task_ids"])):
                if not task["annotations"]:
                    self.delete(f"/api/tasks/{task['id']}")
        raise ApiError("Label Studio keeps dropping the annotations of an import, as it does when it is overloaded")

    def upload(self, project_id: int, files: Sequence[tuple[str, bytes]]) -> list[str]:
        """Store files behind Label Studio's login, without making tasks. Returns their paths, in order."""
        paths = []
        for start in range(0, len(files), 50):
            parts = [(f"file{index}", file) for index, file in enumerate(files[start : start + 50])]
            reply = self.call("POST", f"/api/projects/{project_id}/import?commit_to_project=false", files=parts)
            stored = self.get(f"/api/projects/{project_id}/file-uploads", ids=json.dumps(reply["file_upload_ids"]))
            by_id = {upload["id"]: upload["file"] for upload in stored}
            paths += [f"/data/{by_id[upload_id]}" for upload_id in reply["file_upload_ids"]]
        return paths

    def _unless_absent(self, method: str, path: str, **options: Any) -> Any:
        try:
            return self.call(method, path, **options)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        is_personal = self._token.count(".") == 2
        if is_personal and time.monotonic() >= self._access_until:
            reply = self._request("POST", _TOKEN_EXCHANGE, json={"refresh": self._token})
            self._access = self._parse(reply, "the token exchange")["access"]
            self._access_until = time.monotonic() + _ACCESS_TOKEN_USE_S
        request.headers["Authorization"] = f"Bearer {self._access}" if is_personal else f"Token {self._token}"
        return request

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        def send() -> requests.Response:
            if self.url.lower().startswith("http://"):
                # On a reused connection, Label Studio's built-in server waits 40 ms in each reply.
                self._session.close()
            url, proxies = self.url + path, dict(_NO_PLAIN_PROXY)
            return self._session.request(
                method, url, timeout=TIMEOUT_S, allow_redirects=False, proxies=proxies, **options
            )

        try:
            # Label Studio may have taken an import whose reply was lost.
            return with_retries(send, is_repeatable=method != "POST" or path == _TOKEN_EXCHANGE)
        except requests.RequestException as error:
            raise ApiError(f"cannot reach Label Studio at {self.url} ({type(error).__name__})") from error

    def _parse(self, response: requests.Response, what: str) -> Any:
        status = response.status_code
        if status == 401:
            advice = "use a personal access token, or turn legacy tokens on under Organization > API Tokens Settings"
            raise ApiError(f"Label Studio refused LABEL_STUDIO_API_KEY: {advice}", status)
        if status in _ADVICE:
            raise ApiError(f"Label Studio answered {status} to {what}: {_ADVICE[status]}", status)
        try:
            body = response.json() if status != 204 else None
        except ValueError:
            advice = "" if status >= 500 else f": is Label Studio at {self.url}?"
            # No status: a web page that says 404 does not show that a project is gone.
            raise ApiError(f"{what} got {status} without JSON{advice}") from None
        if status >= 300:
            detail = (body.get("validation_errors") or body.get("detail")) if isinstance(body, dict) else None
            raise ApiError(f"Label Studio answered {status} to {what}: {str(detail or body)[:600]}", status)
        return body
