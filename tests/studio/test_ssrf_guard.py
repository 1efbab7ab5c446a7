"""Only address arithmetic: nothing is connected to."""

import re
from ipaddress import collapse_addresses, ip_network

from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from fewframes_studio.cli.doctor import app
from fewframes_studio.labelstudio.ssrf_guard import DEFAULT_BANNED_SUBNETS, build_guard_environment
from tests.support.environments import install_label_studio


def collapse_subnets(subnets):
    networks = [ip_network(subnet) for subnet in subnets]
    return [list(collapse_addresses(item for item in networks if item.version == version)) for version in (4, 6)]


def test_the_default_subnets_are_those_of_label_studio():
    [source_path] = install_label_studio().parents[1].glob("lib/*/site-packages/label_studio/core/utils/io.py")
    expected = re.findall(r"'([0-9a-f.:]+/[0-9]+)',", source_path.read_text())
    assert collapse_subnets(DEFAULT_BANNED_SUBNETS.split(",")) == collapse_subnets(expected)


@given(
    st.lists(
        st.sampled_from(DEFAULT_BANNED_SUBNETS.split(",")).flatmap(lambda n: st.ip_addresses(network=n)), max_size=3
    )
)
def test_exactly_the_given_addresses_are_exempt(addresses):
    subnets = build_guard_environment(map(str, addresses))["USER_ADDITIONAL_BANNED_SUBNETS"].split(",")
    assert not any(address in ip_network(subnet) for address in addresses for subnet in subnets)
    assert collapse_subnets([*subnets, *addresses]) == collapse_subnets(DEFAULT_BANNED_SUBNETS.split(","))


def test_doctor_prints_variables_that_exempt_the_server_and_the_allowed_hosts(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEWFRAMES_ALLOWED_HOSTS", "127.0.0.3:9000")
    result = CliRunner().invoke(app, ["--label-studio-env", "--url", "http://127.0.0.2:9090"])
    environment = dict(line.split("=") for line in result.stdout.splitlines())
    assert environment == build_guard_environment(["127.0.0.2", "127.0.0.3"])
