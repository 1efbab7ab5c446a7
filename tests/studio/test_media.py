"""Downloads, against servers that the tests start on loopback. The stand-in for Label Studio injects storage faults."""

import base64
from contextlib import closing

import pytest

from fewframes.errors import VideoError
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.media import browser_address, download
from fewframes_studio.settings import ServerSettings
from tests.support.file_server import CONTENT, replying, server


@pytest.fixture
def fetch(tmp_path):
    def fetch(studio_url, address, **settings):
        with closing(Client(studio_url, "token")) as client:
            download(client, ServerSettings(_env_file=None, **settings), 7, address, tmp_path / "video")
        return (tmp_path / "video").read_bytes()

    return fetch


@pytest.mark.parametrize("uri", ["s3://bucket/my clip.mp4", "gs://b/c.mp4", "azure-blob://b/c.mp4"])
def test_storage_redirects_are_followed_without_the_token(fetch, uri):
    with server() as (storage, stored), server(redirect_to=f"{storage}/signed") as (studio, asked):
        assert fetch(studio + "/sub/", uri, allowed_hosts="127.0.0.1") == CONTENT
    assert asked == [
        (f"/sub/tasks/7/resolve/?fileuri={base64.urlsafe_b64encode(uri.encode()).decode()}", "Token token")
    ]
    assert stored == [("/signed", None)]


def test_a_storage_redirect_reaches_only_an_allowed_private_host(fetch):
    with server() as (storage, storage_requests), server(redirect_to=f"{storage}/a?signature=sesame") as (studio, _):
        endpoint = storage.removeprefix("http://")
        for allowed_hosts in ("", studio.removeprefix("http://")):
            with pytest.raises(VideoError, match=f"^{endpoint} is a private.*FEWFRAMES_ALLOWED_HOSTS$"):
                fetch(studio, "s3://bucket/a.mp4", allowed_hosts=allowed_hosts)
        assert storage_requests == []
        assert fetch(studio, "s3://bucket/a.mp4", allowed_hosts=endpoint) == CONTENT


def test_a_download_that_is_cut_off_is_completed(fetch):
    with server(most_bytes=200_000) as (studio, asked):
        assert fetch(studio, "s3://bucket/long.mp4") == CONTENT
    assert len(asked) > 1
    with server(most_bytes=0) as (studio, _), pytest.raises(VideoError, match="broke off"):
        fetch(studio, "s3://bucket/long.mp4")


def test_a_break_is_noticed_where_only_a_range_tells_the_size(fetch):
    def like_an_upload(handler):
        start = int((handler.headers["Range"] or "=0-").split("=")[1][:-1])
        handler.send_response(206 if handler.headers["Range"] else 200)
        if handler.headers["Range"]:
            handler.send_header("Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}")
        handler.end_headers()
        handler.wfile.write(CONTENT[start : start + 200_000])

    with server(instead=like_an_upload) as (studio, _):
        assert fetch(studio, "/data/upload/1/a.mp4") == CONTENT


FIRST_HALF = (206, {"Content-Range": "bytes 0-3/8", "ETag": "a"}, b"abcd")


@pytest.mark.parametrize(
    "rest", [(206, {"Content-Range": "bytes 2-7/8", "ETag": "a"}, b"cdefgh"), (200, {}, b"abcdefgh")]
)
def test_the_rest_is_put_where_the_server_says_that_it_starts(fetch, rest):
    with replying(FIRST_HALF, rest) as (studio, _):
        assert fetch(studio, "s3://bucket/a.mp4") == b"abcdefgh"


@pytest.mark.parametrize(("part", "tag"), [("4-7/8", "b"), ("4-7/9", "a"), ("5-7/8", "a")])
def test_pieces_of_different_files_are_not_joined(fetch, part, tag):
    rest = (206, {"Content-Range": f"bytes {part}", "ETag": tag}, b"EFGH")
    with replying(FIRST_HALF, rest) as (studio, _), pytest.raises(VideoError, match="changed"):
        fetch(studio, "s3://bucket/a.mp4")


def test_private_hosts_need_the_operators_consent_and_never_get_the_token(fetch):
    with server() as (studio, _), server() as (host, asked):
        with pytest.raises(VideoError, match="FEWFRAMES_ALLOWED_HOSTS"):
            fetch(studio, f"{host}/a.mp4")
        assert asked == []
        assert fetch(studio, f"{host}/a.mp4", allowed_hosts="nas, 127.0.0.1") == CONTENT
        assert asked == [("/a.mp4", None)]
        with server(redirect_to=f"{host}/a.mp4") as (detour, _), pytest.raises(VideoError, match="private"):
            fetch(studio, detour.replace("127.0.0.1", "localhost"), allowed_hosts="localhost")


def test_media_under_label_studios_public_name_come_from_the_configured_address(fetch):
    with server() as (studio, asked), server() as (public_name, not_asked):
        assert fetch(studio, f"{public_name}/data/local-files/?d=a.mp4") == CONTENT
    assert (asked, not_asked) == ([("/data/local-files/?d=a.mp4", "Token token")], [])


def test_local_files_and_oversized_videos_are_refused(fetch, scene):
    with server() as (studio, asked):
        for address in (scene.path.as_uri(), str(scene.path), "", "/api/current-user/token"):
            with pytest.raises(VideoError, match="not an upload"):
                fetch(studio, address)
        assert asked == []
        with pytest.raises(VideoError, match="larger than"):
            fetch(studio, "/data/upload/1/a.mp4", max_video_gb=0.0001)


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("/data/upload/1/a b.mp4", "/sub/data/upload/1/a%20b.mp4"),
        ("/sub/data/upload/1/a%20b.mp4", "/sub/data/upload/1/a%20b.mp4"),
        ("http://studio.invalid/sub/data/upload/1/a.mp4", "/sub/data/upload/1/a.mp4"),
        ("/data/local-files?d=my clips/a.mp4", "/sub/data/local-files/?d=my%20clips/a.mp4"),
        ("upload/1/a.mp4", "/sub/storage-data/uploaded/?filepath=upload/1/a.mp4"),
        ("s3://b/c.mp4", "/sub/tasks/7/resolve/?fileuri=czM6Ly9iL2MubXA0"),
        ("https://public.invalid/data/upload/1/a.mp4", "https://public.invalid/data/upload/1/a.mp4"),
        ("https://cdn.invalid/a%20b.mp4?sig=x%2By&t='\"<", "https://cdn.invalid/a%20b.mp4?sig=x%2By&t=%27%22%3C"),
        ("javascript:alert(1)//data/upload/1/a.mp4", ""),
        ("file:///data/upload/1/a.mp4", ""),
        ("//elsewhere.invalid/a.mp4", ""),
        ("/api/current-user/token", ""),
        ("http://[", ""),
        ("", ""),
    ],
)
def test_a_browser_gets_media_and_nothing_else(address, expected):
    with closing(Client("http://studio.invalid/sub/", "token")) as client:
        assert browser_address(client, 7, address) == expected


@pytest.mark.parametrize("name", ["..", "%2e%2E", "..;", "..%2F..%2F..%2Fapi%2Fusers", "..\\..\\api", "../../../api"])
def test_task_data_cannot_steer_the_token_to_another_path(fetch, name):
    with server() as (studio, asked), pytest.raises(VideoError, match="not an upload"):
        fetch(studio, f"/data/upload/1/{name}")
    assert asked == []
