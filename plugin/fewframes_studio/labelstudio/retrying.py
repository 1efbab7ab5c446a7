"""Sending a request again after a passing fault, where that can do no harm.

urllib3's own retries end before the body is read, never repeat a POST, and wait as long as Retry-After says.
"""

from collections.abc import Callable
from contextlib import suppress
from time import sleep

import requests
from urllib3.exceptions import ConnectTimeoutError, InvalidHeader
from urllib3.util import Retry

_PAUSES_S = (0, 0.6, 1.2)
_LONGEST_PAUSE_S = 20
"""Beyond that, it is better that the round fails and says why."""
_TOO_MANY_REQUESTS = 429
_SERVER_FAULTS = (500, 502, 503, 504)


def with_retries(send: Callable[[], requests.Response], is_repeatable: bool) -> requests.Response:
    """Any request is sent again if it was turned away, but only a repeatable one if it may have been carried out."""
    for pause_s in _PAUSES_S:
        try:
            response = send()
        except requests.ReadTimeout:
            raise  # Label Studio is still at work on it, and a second one would slow it further.
        except requests.RequestException as error:
            if not (is_repeatable or _never_connected(error)):
                raise
            sleep(pause_s)
            continue
        if response.status_code not in (_TOO_MANY_REQUESTS, *(_SERVER_FAULTS if is_repeatable else ())):
            return response
        asked_s = _retry_after(response)
        if asked_s > _LONGEST_PAUSE_S:
            return response
        response.close()
        sleep(max(pause_s, asked_s))
    return send()


def _never_connected(error: requests.RequestException) -> bool:
    """urllib3 counts a refused connection as a ConnectTimeoutError too."""
    return any(isinstance(getattr(cause, "reason", None), ConnectTimeoutError) for cause in error.args)


def _retry_after(response: requests.Response) -> float:
    with suppress(InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0
