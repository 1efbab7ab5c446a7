"""Label Studio's side of the ML-backend protocol."""

from urllib.parse import urlsplit

import requests

from fewframes.errors import FewframesError
from fewframes_studio.labelstudio.protocol import Json

_TIMEOUT_S = (5, 300)
_MOST_QUOTED = 200


class BackendClient:
    """A user name and password in the URL are sent as basic authentication, and never shown."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        parts = urlsplit(self._url)
        self.name = f"the ML backend at {parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def post(self, route: str, body: Json) -> Json:
        try:
            response = requests.post(self._url + route, json=body, timeout=_TIMEOUT_S, allow_redirects=False)
        except requests.RequestException as error:
            # The error's own text may quote the URL.
            fix = "start it, or correct the URL (FEWFRAMES_DETECTOR_URL on a server)"
            raise FewframesError(f"cannot reach {self.name} ({type(error).__name__}): {fix}") from None
        try:
            reply = response.json()
        except ValueError:
            reply = None
        if response.status_code >= 300:
            detail = str(reply.get("detail", "") if isinstance(reply, dict) else "") or response.reason
            fix = "See its log, and check that it can fetch frames from FEWFRAMES_DETECTOR_FRAMES_HOST"
            if response.status_code < 500:
                fix = "Check the URL, and the user name and password in it"
            raise FewframesError(
                f"{self.name} answered {route} with {response.status_code} ({detail[:_MOST_QUOTED]}). {fix}"
            )
        if not isinstance(reply, dict):
            raise FewframesError(f"{self.name} did not answer {route} with a JSON object: check the URL")
        return reply
