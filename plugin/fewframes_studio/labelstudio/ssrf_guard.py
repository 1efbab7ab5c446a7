"""The environment with which Label Studio may call our server, and no other private address.

Its SSRF guard has a list of banned subnets and no exceptions, so the list is replaced by one with a gap.
"""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from urllib.parse import urlsplit

from fewframes_studio.hosts import resolve_host

DEFAULT_BANNED_SUBNETS = (
    "0.0.0.0/8,10.0.0.0/8,100.64.0.0/10,127.0.0.0/8,169.254.0.0/16,172.16.0.0/12,192.0.0.0/24,192.0.2.0/24,"
    "192.88.99.0/24,192.168.0.0/16,198.18.0.0/15,198.51.100.0/24,203.0.113.0/24,224.0.0.0/3,"
    "::/128,::1/128,::ffff:0:0/96,::ffff:0:0:0/96,64:ff9b::/96,64:ff9b:1::/48,100::/64,2001::/32,2001:20::/28,"
    "2001:db8::/32,2002::/16,fc00::/7,fe80::/10,ff00::/8"
)
"""The addresses that `validate_ip` bans in Label Studio 1.20 to 1.23."""


def build_guard_environment(exempt_addresses: Iterable[str]) -> dict[str, str]:
    """Return Label Studio's environment variables that ban its default subnets except `exempt_addresses`."""
    subnets = [ip_network(subnet) for subnet in DEFAULT_BANNED_SUBNETS.split(",")]
    for address in exempt_addresses:
        subnets = [remainder for subnet in subnets for remainder in _exclude_address(subnet, address)]
    return {
        # These two are off by default in 1.20.
        "SSRF_PROTECTION_ENABLED": "true",
        "ML_BLOCK_LOCAL_IP": "true",
        "USE_DEFAULT_BANNED_SUBNETS": "false",
        "USER_ADDITIONAL_BANNED_SUBNETS": ",".join(map(str, subnets)),
    }


def build_guard_advice(backend_url: str, allowed_hosts: Iterable[str]) -> tuple[str, dict[str, str]]:
    """Return an instruction for the operator, and the environment variables that it refers to.

    `allowed_hosts` are exempt too, because the guard also applies to the endpoint of a private storage.
    """
    addresses = _resolve_url(backend_url)
    if not addresses:
        command = "fewframes doctor --label-studio-env --url http://IP_ADDRESS"
        return f"The host of {backend_url} does not resolve here. Get Label Studio's variables from `{command}`", {}
    addresses |= {address for host in allowed_hosts for address in _resolve_url(f"//{host}")}
    instruction = (
        "Restart Label Studio with these variables. It then refuses every private address except "
        f"{', '.join(sorted(addresses))}, where its users can reach any port"
    )
    return instruction, build_guard_environment(sorted(addresses))


def format_environment(environment: dict[str, str]) -> str:
    return "\n".join(f"{name}={value}" for name, value in environment.items())


def _resolve_url(url: str) -> set[str]:
    with suppress(OSError, ValueError):
        return set(resolve_host(urlsplit(url).hostname or ""))
    return set()


def _exclude_address(subnet: IPv4Network | IPv6Network, address: str) -> list[IPv4Network | IPv6Network]:
    exempt = ip_network(address)
    if exempt.network_address not in subnet:
        return [subnet]
    return sorted(subnet.address_exclude(exempt))  # type: ignore[arg-type]  # Containment implies one IP version.
