"""Videos from wherever a real Label Studio has them, without a worker."""

import os
import time
from contextlib import closing

import av
import pytest

from fewframes.errors import VideoError
from fewframes.video.video import Video
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.media import download
from fewframes_studio.settings import ServerSettings
from tests.support import clips
from tests.support.file_server import CONTENT, server
from tests.support.relay import relay
from tests.support.s3 import LOGIN, run_s3
from tests.support.studio import WATCHED, config, run_studio

LARGE = 20 * 2**20
"""Over twice the storage proxy's cap on a range."""
KEY = "my clips/día 1+2 (take #3).mp4"


@pytest.fixture
def fetch(tmp_path):
    def fetch(client, task):
        settings = ServerSettings(_env_file=None, allowed_hosts="127.0.0.1")
        [address] = task["data"].values()
        download(client, settings, task["id"], address, tmp_path / "download")
        return tmp_path / "download"

    return fetch


def tasks_of(user, project, addresses=()):
    """After adding these, as a round reads them."""
    if addresses:
        user.add_tasks(project, [{"data": {"clip": address}} for address in addresses])
    return list(user.tasks(project["id"], [task["id"] for task in user.all_tasks(project)]))


def sync(user, project, kind, **storage):
    storage = user.post(f"/api/storages/{kind}", {"project": project["id"], "use_blob_urls": True, **storage})
    user.post(f"/api/storages/{kind}/{storage['id']}/sync", {})


def upload_and_local_file(studio):
    """Two tasks as Label Studio itself makes them, each with CONTENT."""
    project = studio.admin.create_project("Downloads", config())
    folder = studio.local_files / f"clips of {project['id']}"
    folder.mkdir()
    (folder / "día 1+2 & #3.mp4").write_bytes(CONTENT)
    studio.admin.call("POST", f"/api/projects/{project['id']}/import", files={"file": ("día 1.mp4", CONTENT)})
    sync(studio.admin, project, "localfiles", path=str(folder))
    upload, local_file = tasks_of(studio.admin, project)
    return upload, local_file


def test_uploads_local_files_and_plain_urls_arrive_whole(studio, admin, fetch):
    with server() as (host, _), closing(Client(studio.url + "/", studio.token)) as client:
        [plain] = tasks_of(admin, admin.create_project("Plain URL", config()), [f"{host}/a clip.mp4?v=1"])
        for task in (*upload_and_local_file(studio), plain):
            assert fetch(client, task).read_bytes() == CONTENT


def test_each_bad_file_gives_its_cause(admin, fetch, scene, tmp_path):
    with av.open(str(tmp_path / "sound.mp3"), "w") as container:
        clips.add_silence(container, "mp3")
    files = {
        "cut short": ("cut.mp4", scene.path.read_bytes()[:9000]),
        "only sound": ("a song.mp3", (tmp_path / "sound.mp3").read_bytes()),
        "a web page": ("page.mp4", b"<html>Sign in</html>"),
        "empty": ("nothing.mp4", b""),
    }
    project = admin.create_project("Bad files", config())
    addresses = dict(zip(files, admin.upload(project["id"], list(files.values())), strict=True))
    addresses["404 Not Found"] = "/data/local-files/?d=no/such.mp4"
    addresses["has been deleted"] = f"/data/upload/{project['id']}/gone.mp4"
    for cause, task in zip(addresses, tasks_of(admin, project, addresses.values()), strict=True):
        with pytest.raises(VideoError, match=cause):
            Video.open(fetch(admin, task))


def test_uploads_are_told_apart_whatever_their_names(admin):
    project = admin.create_project("Still a draft", config(), is_draft=True)
    files = [("a b.mp4", b"first"), ("a b.mp4", b"second"), ("a_b.mp4", b"third")]
    paths = admin.upload(project["id"], files)
    assert [admin.send("GET", path).content for path in paths] == [content for _, content in files]


def test_a_listing_survives_the_deletion_of_its_last_page(admin):
    project = admin.create_project("Shrinking", config())
    ids = admin.add_tasks(project, [{"data": {"clip": "a.mp4"}}] * 3)
    listing = admin.pages("/api/tasks", "tasks", 2, project=project["id"])
    first = next(listing)
    admin.delete(f"/api/tasks/{ids[2]}")
    assert [task["id"] for task in (first, *listing)] == ids[:2]


@pytest.fixture(scope="module")
def distant(tmp_path_factory):
    """Under a sub-path. Its access tokens last 2 s, and its storage proxy stops after 2 s."""
    switches = {**WATCHED, "DJANGO_SETTINGS_MODULE": "brief_tokens", "RESOLVER_PROXY_TIMEOUT": "2"}
    with run_studio(tmp_path_factory.mktemp("distant"), sub_path="/tools/studio", **switches) as studio:
        yield studio


@pytest.fixture(scope="module", params=["legacy", "personal"])
def client(request, distant):
    token = distant.token if request.param == "legacy" else distant.admin.post("/api/token/", {})["token"]
    with closing(Client(distant.url + "/", token)) as client:
        yield client


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """The server's port, and the content of KEY."""
    folder, content = tmp_path_factory.mktemp("s3") / "videos", os.urandom(LARGE)
    (folder / KEY).parent.mkdir(parents=True)
    (folder / KEY).write_bytes(content)
    with run_s3(folder) as port:
        yield port, content


@pytest.fixture
def endpoint(bucket):
    """It stalls once, for longer than the proxy waits. The rest is then asked for by range, which the proxy caps."""
    with relay(bucket[0], stall=(2**21, 2.5)) as url:
        yield url


@pytest.mark.slow
def test_media_arrive_under_a_sub_path_and_past_the_tokens_expiry(distant, client, fetch):
    for task in upload_and_local_file(distant):
        sent = client.send("GET", "/api/current-user/whoami").request.headers["Authorization"]
        time.sleep(2.5)
        assert fetch(client, task).read_bytes() == CONTENT
        now = client.send("GET", "/api/current-user/whoami").request.headers["Authorization"]
        assert (now != sent) == sent.startswith("Bearer")


@pytest.mark.slow
@pytest.mark.parametrize(("presign", "absent"), [(True, "40[34]"), (False, "from its storage")])
def test_a_large_file_arrives_whole_from_s3(distant, client, bucket, endpoint, fetch, presign, absent):
    project = distant.admin.create_project("From S3", config())
    storage = {"bucket": "videos", "prefix": "my clips", "s3_endpoint": endpoint, "presign": presign, **LOGIN}
    sync(distant.admin, project, "s3", **storage)
    synced, missing = tasks_of(distant.admin, project, ["s3://videos/no such.mp4"])
    assert list(synced["data"].values()) == [f"s3://videos/{KEY}"]
    started = time.monotonic()
    assert fetch(client, synced).read_bytes() == bucket[1]
    assert time.monotonic() - started < 60  # A stop of the proxy must not cost a read time-out.
    with pytest.raises(VideoError, match=absent):
        fetch(client, missing)
