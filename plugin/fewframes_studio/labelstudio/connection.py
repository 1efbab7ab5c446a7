"""What connecting changes in a project, and how that is undone. The command and the rounds share these steps."""

import base64
import json
from contextlib import suppress

from fewframes.errors import InputError
from fewframes_studio.labelstudio import polling
from fewframes_studio.labelstudio.client import ApiError, BlockedAddressError, Client, UnreachableError
from fewframes_studio.labelstudio.companion import CONCEPTS, FRAMES, find_companion, source_id_of
from fewframes_studio.labelstudio.extra_params import ProjectSettings, check_setup, read_extra_params
from fewframes_studio.labelstudio.protocol import MODEL_VERSION, Json
from fewframes_studio.settings import ServerSettings

OUR_SETTINGS = {"sampling": "Uncertainty sampling", "model_version": MODEL_VERSION, "show_collab_predictions": True}
USER_NAME = "fewframes"
_OWN_SETTINGS_HEADER = "X-Fewframes"
"""Marks a webhook as ours, and keeps the settings to restore where they survive the loss of our store."""


def connect(
    client: Client, project: Json, settings: ServerSettings, extra_params: str | None
) -> tuple[Json, ProjectSettings]:
    """What Settings > Model does, and then what the first round would. Returns the project's own settings, and ours."""
    existing, params, chosen = _prepare_connection(client, project, extra_params)
    if polling.is_polled(existing):
        existing = None
    body = {"project": project["id"], "url": settings.backend_url, "extra_params": params, **backend_login(settings)}
    try:
        if existing is None:
            backend = client.post("/api/ml/", {**body, "title": USER_NAME})
            # When its SQLite is locked, Label Studio replays the request, and may save the backend twice.
            _remove_backends_at(client, project["id"], settings.backend_url, but=backend["id"])
        else:
            backend = client.patch(f"/api/ml/{existing['id']}", body)
    except ApiError as error:
        if error.status == 403:
            # With ML_BLOCK_LOCAL_IP=false, Label Studio refuses the webhook but keeps the backend.
            if existing is None:
                _remove_backends_at(client, project["id"], settings.backend_url)
            raise BlockedAddressError(f"Label Studio refuses the private address {settings.backend_url}") from error
        if "health check failed" in str(error):
            advice = (
                "start `fewframes serve`, and give the address at which Label Studio reaches it with --url. "
                "If there is none, connect with --poll"
            )
            raise UnreachableError(f"Label Studio cannot reach {settings.backend_url}: {advice}") from error
        raise
    own = own_settings(client, project, backend, {})
    ensure_webhook(client, project["id"], backend, own, settings)
    polling.write_record(client, project, None)
    ensure_ordering(client, project, has_predictions=False)
    return own, chosen


def connect_by_polling(
    client: Client, project: Json, settings: ServerSettings, extra_params: str | None
) -> tuple[Json, ProjectSettings]:
    """Like `connect`, for a Label Studio that cannot call us. An existing backend and its webhooks are removed."""
    existing, params, chosen = _prepare_connection(client, project, extra_params)
    original = own_settings(client, project, existing, {})
    record = polling.PollingRecord(
        url=settings.backend_url, original_settings=original, extra_params=read_extra_params(params)
    )
    # The backend goes first, because a round that finds both deletes the record.
    if existing is not None and not polling.is_polled(existing):
        _remove_all_webhooks(client, project, existing)
        client.delete(f"/api/ml/{existing['id']}")
    polling.write_record(client, project, record)
    ensure_ordering(client, project, has_predictions=False)
    return original, chosen


def _prepare_connection(
    client: Client, project: Json, extra_params: str | None
) -> tuple[Json | None, object, ProjectSettings]:
    """Validate the request. Return the existing backend, the extra params to save, and the resulting settings."""
    if source_id_of(project) is not None:
        raise InputError(f"that is the companion of project {source_id_of(project)}: connect that one instead")
    existing = find_backend(client, project["id"])
    params = extra_params if extra_params is not None else existing and existing["extra_params"]
    return existing, params, check_setup(project["label_config"], params)


def backend_login(settings: ServerSettings) -> Json:
    secret = settings.secret.get_secret_value()
    return {"auth_method": "BASIC_AUTH", "basic_auth_user": USER_NAME, "basic_auth_pass": secret} if secret else {}


def _remove_backends_at(client: Client, project_id: int, url: str, but: int | None = None) -> None:
    for backend in client.get("/api/ml", project=project_id):
        if backend["url"] == url and backend["id"] != but:
            client.delete(f"/api/ml/{backend['id']}")


def find_backend(client: Client, project_id: int) -> Json | None:
    """Return our backend in Label Studio, or else the equivalent record of a polled project.

    Listing makes Label Studio call /setup, and so record the version by which we know ourselves.
    """
    for backend in client.get("/api/ml", project=project_id):
        if backend["model_version"] == MODEL_VERSION:
            return dict(backend)
    project = client.find(f"/api/projects/{project_id}", include="id,created_at,description")
    return polling.read_polled_backend(project) if project else None


def own_settings(client: Client, project: Json, backend: Json | None, remembered: Json) -> Json:
    """The project's settings from before we changed them. `project` must have been read before this is called."""
    for webhook in _our_webhooks(client, project["id"], backend):
        with suppress(KeyError, ValueError, TypeError):
            saved = json.loads(webhook["headers"][_OWN_SETTINGS_HEADER])
            return {key: saved[key] for key in OUR_SETTINGS}
    if record := polling.read_polled_backend(project):
        with suppress(KeyError):
            return {key: record["original_settings"][key] for key in OUR_SETTINGS}
    settings = {key: project[key] for key in OUR_SETTINGS}
    # Label Studio itself fills an empty version with the title of a new backend.
    if settings["model_version"] in (None, MODEL_VERSION, backend and backend["title"]):
        settings["model_version"] = ""
    return remembered or settings


def ensure_webhook(client: Client, project_id: int, backend: Json, own: Json, settings: ServerSettings) -> None:
    """Label Studio's own attempt fails silently for some hosts, and never carries the backend's password."""
    if polling.is_polled(backend):
        return
    existing = _our_webhooks(client, project_id, backend)
    wanted = _wanted_webhook(backend, existing[0]["headers"] if existing else {}, settings)
    wanted["headers"][_OWN_SETTINGS_HEADER] = json.dumps(own, sort_keys=True)
    try:
        if not existing:
            client.post("/api/webhooks/", {**wanted, "project": project_id})
        elif any(existing[0][key] != value for key, value in wanted.items()):
            client.patch(f"/api/webhooks/{existing[0]['id']}/", wanted)
    except ApiError as error:
        advice = {
            400: "its host name needs a dot and no underscore, such as fewframes.internal",
            403: "`fewframes doctor` prints the variables with which it accepts that address",
        }
        if error.status not in advice:
            raise
        raise ApiError(
            f"Label Studio refuses the webhook {wanted['url']}: {advice[error.status]}", error.status
        ) from error
    # Label Studio may have been making its own at the same moment.
    for extra in existing[1:]:
        client.delete(f"/api/webhooks/{extra['id']}/")


def has_sound_webhook(client: Client, project_id: int, backend: Json, settings: ServerSettings) -> bool:
    webhooks = _our_webhooks(client, project_id, backend)
    return any(hook == hook | _wanted_webhook(backend, hook["headers"], settings) for hook in webhooks)


def _wanted_webhook(backend: Json, other_headers: Json, settings: ServerSettings) -> Json:
    headers = dict(other_headers)
    if secret := settings.secret.get_secret_value():
        headers["Authorization"] = "Basic " + base64.b64encode(f"{USER_NAME}:{secret}".encode()).decode()
    switches = {"is_active": True, "send_payload": True, "send_for_all_actions": True}
    return {"url": _webhook_url(backend), "headers": headers, **switches}


def ensure_ordering(client: Client, project: Json, has_predictions: bool) -> None:
    """Label Studio takes our version only once a prediction has it."""
    wanted = {key: value for key, value in OUR_SETTINGS.items() if has_predictions or key != "model_version"}
    if any(project[key] != value for key, value in wanted.items()):
        project |= client.patch(f"/api/projects/{project['id']}", wanted)


def disconnect(client: Client, project: Json, backend: Json | None, remembered: Json) -> None:
    """Restore the settings that still have our values, and remove our webhooks. Predictions and annotations stay."""
    own, path = own_settings(client, project, backend, remembered), f"/api/projects/{project['id']}"
    if backend is not None and not polling.is_polled(backend):
        client.delete(f"/api/ml/{backend['id']}")
    polling.write_record(client, project, None)
    restored = {key: own[key] for key, ours in OUR_SETTINGS.items() if project[key] == ours != own[key]}
    # Before our first prediction the version is the backend's title, which Label Studio leaves behind.
    if project["model_version"] in (USER_NAME, backend and backend["title"]):
        restored["model_version"] = own["model_version"]
    if restored:
        try:
            client.patch(path, restored)
        except ApiError as error:
            if error.status != 400:
                raise
            client.patch(path, restored | {"model_version": ""})  # The earlier model's predictions are gone.
    _remove_all_webhooks(client, project, backend)


def _remove_all_webhooks(client: Client, project: Json, backend: Json | None) -> None:
    for kind in (FRAMES, CONCEPTS):
        if (companion := find_companion(client, project, kind)) is not None:
            _remove_webhooks(client, companion["id"], backend)
    _remove_webhooks(client, project["id"], backend)


def _remove_webhooks(client: Client, project_id: int, backend: Json | None) -> None:
    for webhook in _our_webhooks(client, project_id, backend):
        client.delete(f"/api/webhooks/{webhook['id']}/")


def is_marked(client: Client, project_id: int) -> bool:
    """Whether the project still has a webhook of ours."""
    return bool(_our_webhooks(client, project_id, None))


def _our_webhooks(client: Client, project_id: int, backend: Json | None) -> list[Json]:
    url = backend and _webhook_url(backend)
    webhooks = client.get("/api/webhooks/", project=project_id)
    ours = [webhook for webhook in webhooks if _OWN_SETTINGS_HEADER in webhook["headers"] or webhook["url"] == url]
    return sorted(ours, key=lambda webhook: (_OWN_SETTINGS_HEADER not in webhook["headers"], webhook["id"]))


def _webhook_url(backend: Json) -> str:
    return f"{backend['url'].rstrip('/')}/webhook"
