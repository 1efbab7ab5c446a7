import pytest

from fewframes_studio.demo.processes import HOST, free_port
from fewframes_studio.server.password import password_path
from tests.support.backend import run_backend
from tests.support.browser import logged_in_page
from tests.support.dashboard import shoot


@pytest.fixture(scope="session")
def shared_backend(tmp_path_factory, studio, redis_url, stub_model):
    """One server and one RQ worker, with the stub detector, a personal access token, a password and a sub-path."""
    port = free_port()
    environment = {
        **stub_model,
        "REDIS_URL": redis_url,
        "LABEL_STUDIO_API_KEY": studio.admin.post("/api/token/", {})["token"],
        "FEWFRAMES_SECRET": "a secret",
        "FEWFRAMES_LEASE_S": "10",
        "FEWFRAMES_PUBLIC_URL": f"http://{HOST}:{port}/sub/path",
    }
    with run_backend(tmp_path_factory.mktemp("backend"), studio, environment, port) as backend:
        yield backend


@pytest.fixture
def backend(shared_backend, studio):
    yield shared_backend
    _disconnect_projects(shared_backend, studio)


@pytest.fixture(scope="session")
def shared_real_backend(tmp_path_factory, studio, small_model):
    with run_backend(tmp_path_factory.mktemp("real-backend"), studio, small_model) as backend:
        yield backend


@pytest.fixture
def real_backend(shared_real_backend, studio):
    """A server with its local worker and the real detector."""
    yield shared_real_backend
    _disconnect_projects(shared_real_backend, studio)


def _disconnect_projects(backend, studio):
    """So that no test pays for the polls of earlier ones."""
    for row in backend.schedule.all():
        for model in studio.admin.find("/api/ml", project=row.id) or []:
            studio.admin.delete(f"/api/ml/{model['id']}")
        backend.schedule.hint(row.id)
    assert "Traceback" not in "".join(map(backend.log, backend.processes))


@pytest.fixture
def admin(studio):
    return studio.admin


@pytest.fixture(scope="module")
def browser_page(studio):
    with logged_in_page(studio.url) as page:
        yield page


@pytest.fixture
def home(backend):
    return backend.environment["FEWFRAMES_PUBLIC_URL"] + "/dashboard"


@pytest.fixture
def page(browser_page, backend, home):
    """Logged in. No page of the dashboard may raise, open a dialog, break its policy or ask another host."""
    page, faults = browser_page, []

    def note(fault):
        if page.url.startswith(backend.url):
            faults.append(fault)

    listeners = {
        "pageerror": note,
        "dialog": lambda dialog: (note(dialog.message), dialog.dismiss()),
        "console": lambda message: "Content Security Policy" in message.text and note(message.text),
        "request": lambda sent: sent.is_navigation_request() or sent.url.startswith(backend.url) or note(sent.url),
    }
    page.context.clear_cookies(name="fewframes")
    page.goto(backend.url)
    for event, listener in listeners.items():
        page.on(event, listener)
    shoot(page, "login")
    page.get_by_label("Dashboard password").fill(password_path(backend.folder / "data").read_text().strip())
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(home + "/")
    yield page
    page.goto("about:blank")
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert faults == []
