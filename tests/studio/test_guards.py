"""What task data cannot make us do. Every connection here goes to a server that the test starts on loopback."""

import socket
import ssl
from contextlib import closing

import pytest
import trustme

from fewframes.errors import InputError, VideoError
from fewframes.video.video import Video
from fewframes_studio.labelstudio import fetching
from fewframes_studio.labelstudio.client import ApiError, Client
from fewframes_studio.labelstudio.fetching import fetch, may_connect
from tests.support.file_server import CONTENT, server

PUBLIC = "127.0.0.2"
NAME = "videos.invalid"


def get(url, allowed=()):
    with fetch(url, {}, frozenset(allowed)) as response:
        return response.content


def port_of(url):
    return int(url.rpartition(":")[2])


@pytest.fixture
def answers(monkeypatch):
    """PUBLIC counts as public, and NAME resolves to each list of addresses in turn, then to the last for good."""
    answers, look_up = [], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        hosts = [host] if host != NAME else answers.pop(0) if len(answers) > 1 else answers[0]
        return [entry for host in hosts for entry in look_up(host, *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(fetching, "may_connect", lambda ip: ip == PUBLIC or may_connect(ip))
    return answers


@pytest.fixture
def proxy(monkeypatch):
    with server() as (url, asked):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(name, url)
        yield asked


@pytest.mark.parametrize(
    ("addresses", "is_public"),
    [
        ("8.8.8.8 2600::1 ::ffff:8.8.8.8 64:ff9b::808:808", True),
        ("127.0.0.1 10.1.2.3 192.168.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fd00::1 fec0::1 ff0e::1", False),
        ("::ffff:127.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 2002:a00:1::", False),
        ("169.254.1.1 ::ffff:169.254.1.1 fe80::1", False),
    ],
)
def test_addresses_are_judged_in_every_form(addresses, is_public):
    """Only the rule: nothing is connected to."""
    for address in addresses.split():
        assert may_connect(address) == is_public, address


@pytest.mark.parametrize(
    "host", ["localhost", "127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]", "a@127.0.0.1"]
)
def test_loopback_is_refused_however_it_is_spelt(host):
    with server() as (url, asked), pytest.raises(VideoError, match="private"):
        get(f"http://{host}:{port_of(url)}/a.mp4")
    assert asked == []


def test_the_address_that_was_checked_is_the_one_connected_to(answers):
    with server() as (private, not_asked), server(address=(PUBLIC, port_of(private))) as (_, asked):
        answers += [[PUBLIC], ["127.0.0.1"]]
        assert get(f"http://{NAME}:{port_of(private)}/a.mp4") == CONTENT
        answers[:] = [[PUBLIC, "127.0.0.1"]]
        with pytest.raises(VideoError, match="private"):
            get(f"http://{NAME}:{port_of(private)}/b.mp4")
    assert (asked, not_asked) == ([("/a.mp4", None)], [])


def test_a_certificate_is_still_checked_against_the_name(answers, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(NAME).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    answers.append([PUBLIC])
    with server(address=(PUBLIC, 0), tls=tls) as (url, _):
        assert get(url.replace(PUBLIC, NAME)) == CONTENT
        with pytest.raises(VideoError, match="SSLError"):
            get(url)


def test_each_redirect_of_a_public_host_is_checked(answers, scene):
    with server() as (private, asked):
        for target, refusal in ((private, "private"), (scene.path.as_uri(), "other than"), ("/again", "too often")):
            with server(target, address=(PUBLIC, 0)) as (detour, _), pytest.raises(VideoError, match=refusal):
                get(detour)
    assert asked == []


def test_a_proxy_gets_neither_the_token_nor_an_unchecked_host(answers, proxy):
    answers.append([PUBLIC])
    with server(address=(PUBLIC, 0)) as (url, asked), closing(Client(url, "token")) as client:
        client.send("GET", "/api")
        named = url.replace(PUBLIC, NAME)
        get(f"{named}/direct")
        get(f"{named}/allowed", allowed=[NAME])
    assert (asked, proxy) == ([("/api", "Token token"), ("/direct", None)], [(f"{named}/allowed", None)])
    with socket.socket() as closed, pytest.raises(VideoError, match="through the proxy"):
        closed.bind((PUBLIC, 0))
        get(f"http://{NAME}:{closed.getsockname()[1]}/")


def test_passwords_in_netrc_are_not_sent(answers, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login operator password sesame\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with server(address=(PUBLIC, 0)) as (url, asked):
        get(url)
        get(url, allowed=[PUBLIC])
    assert asked == [("/", None)] * 2


@pytest.mark.parametrize("token", ["legacy", "a.personal.token"])
def test_the_token_does_not_follow_a_redirect(token):
    with (
        server() as (elsewhere, not_asked),
        server(redirect_to=elsewhere) as (studio, asked),
        closing(Client(studio, token)) as client,
        pytest.raises(ApiError, match="303"),
    ):
        client.get("/api/projects")
    assert (len(asked), not_asked) == (1, [])


def test_a_mangled_token_is_refused_without_being_quoted():
    with pytest.raises(InputError, match="copy it again") as refusal:
        Client("http://studio.invalid", "sesame…")
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("suffix", ["", ".mp4", ".m3u8"])
def test_a_playlist_is_not_followed(scene, tmp_path, suffix):
    with server() as (url, asked):
        for entry in (f"{url}/a.mp4", scene.path):
            playlist = tmp_path / f"list{suffix}"
            playlist.write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2.4,\n{entry}\n#EXT-X-ENDLIST\n")
            with pytest.raises(VideoError, match="not a video"):
                Video.open(playlist)
    assert asked == []
