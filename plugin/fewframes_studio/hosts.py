"""Resolving host names, and telling the addresses that only this machine can reach."""

import ipaddress
import socket
from urllib.parse import urlsplit


def resolve_host(host: str) -> list[str]:
    """Return the IP addresses of `host`. Raises OSError if it has none."""
    return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_loopback_url(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
