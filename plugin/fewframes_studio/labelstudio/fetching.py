"""Fetching a URL that anyone who can add a task may have chosen."""

from contextlib import closing, suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_PORTS, default_headers, select_proxy

from fewframes.errors import VideoError
from fewframes_studio.hosts import resolve_host
from fewframes_studio.labelstudio.client import TIMEOUT_S

_MOST_REDIRECTS = 5
_NAT64, _GLOBAL_UNICAST = IPv6Network("64:ff9b::/96"), IPv6Network("2000::/3")


def fetch(url: str, headers: dict[str, str], allowed_hosts: frozenset[str]) -> requests.Response:
    """With none of our credentials. Messages leave the URL out, as it may be signed.

    allowed_hosts: the only ones that may be private. An entry is `host`, or `host:port` for one port.
    """
    try:
        for _ in range(_MOST_REDIRECTS):
            response = _get(url, headers, allowed_hosts)
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
    except (OSError, ValueError) as error:
        raise VideoError(f"the video's server cannot be reached ({type(error).__name__})") from None
    raise VideoError("the download is redirected too often")


def may_connect(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = ip.ipv4_mapped or ip.sixtofour or (IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip)
    return ip.is_global and not ip.is_multicast and (ip.version == 4 or ip in _GLOBAL_UNICAST)


def _get(url: str, headers: dict[str, str], allowed_hosts: frozenset[str]) -> requests.Response:
    # Prepared and sent without a session, which would add passwords from .netrc.
    request = requests.Request("GET", url, {**default_headers(), **headers}).prepare()
    parts = urlsplit(request.url or "")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise VideoError("the download is redirected to something other than an http(s) URL")
    with requests.Session() as session:
        options: Any = session.merge_environment_settings(parts.geturl(), {}, True, None, None)
    proxy = select_proxy(parts.geturl(), options["proxies"])
    endpoint = parts.netloc.rpartition("@")[2]
    endpoint_with_port = endpoint if parts.port else f"{endpoint}:{DEFAULT_PORTS[parts.scheme]}"
    # A proxy looks the name up for itself, so it is used only where we need not check the answer.
    if parts.hostname in allowed_hosts or endpoint_with_port in allowed_hosts:
        with closing(HTTPAdapter()) as adapter:
            return adapter.send(request, timeout=TIMEOUT_S, **options)
    request.headers["Host"] = endpoint

    def send_to(address: str) -> requests.Response:
        with closing(_PinnedAdapter(address)) as adapter:
            return adapter.send(request, stream=True, timeout=TIMEOUT_S, verify=options["verify"])

    try:
        *others, last = _checked_addresses(parts.hostname, endpoint_with_port)
        for address in others:
            with suppress(requests.ConnectionError):
                return send_to(address)
        return send_to(last)
    except OSError:
        if not proxy:
            raise
        advice = "to fetch from it through the proxy, add it to FEWFRAMES_ALLOWED_HOSTS"
        raise VideoError(f"{parts.hostname} cannot be reached directly: {advice}") from None


def _checked_addresses(host: str, endpoint: str) -> list[str]:
    addresses = resolve_host(host)
    if not all(may_connect(address) for address in addresses):
        raise VideoError(f"{endpoint} is a private address: to fetch videos from it, add it to FEWFRAMES_ALLOWED_HOSTS")
    return addresses


class _PinnedAdapter(HTTPAdapter):
    """Connects to the address that was checked: a second look-up of the name could give another."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return {**host, "host": self._address}, {**pool, "server_hostname": host["host"]}
