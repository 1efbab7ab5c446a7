"""A project's settings where they are kept: in the extra params of its backend or of its polling record."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from fewframes.errors import FewframesError, InputError
from fewframes_studio.labelstudio import companion, connection, polling
from fewframes_studio.labelstudio.client import BlockedAddressError, Client
from fewframes_studio.labelstudio.extra_params import check_setup, project_settings
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.server.dashboard.context import context, project

_ATTEMPTS = 3


class SavedSettings:
    """current: as in a round, the last good ones where those in Label Studio are not valid."""

    def __init__(self, client: Client) -> None:
        self._client, self._source = client, client.find(f"/api/projects/{project().id}")
        is_there = self._source is not None and companion.identity_of(self._source) == project().identity
        backend = connection.find_backend(client, project().id) if is_there else None
        if backend is None:
            raise FewframesError(f"Project {project().id} is no longer connected in Label Studio.")
        self._backend = backend
        try:
            self.current = project_settings(self._source["label_config"], backend["extra_params"])
        except InputError:
            self.current = project_settings(self._source["label_config"], project().last_good_settings)

    def change(self, changes: Json) -> None:
        """Raises InputError if the result would not be valid. Only what differs from the defaults is written."""
        wanted = check_setup(self._source["label_config"], self.current.model_dump(exclude_defaults=True) | changes)
        params, schedule = wanted.model_dump(exclude_defaults=True), context().schedule
        text = json.dumps(params, ensure_ascii=False)
        # Label Studio saves a backend whenever it is read, so a round's read at the same moment can undo this.
        for _ in range(_ATTEMPTS):
            self._save_extra_params(text)
            if (connection.find_backend(self._client, project().id) or {}).get("extra_params") == text:
                break
        else:
            raise FewframesError("Label Studio did not keep the settings. Try again.")
        schedule.update(project().id, last_good_settings=params)
        # Label Studio's own call to /setup comes before it has saved.
        schedule.hint(project().id, urgent=True)

    def _save_extra_params(self, text: str) -> None:
        if not polling.is_polled(self._backend):
            server = context().settings.model_copy(update={"backend_url": self._backend["url"]})
            # Label Studio may have been restarted with its guard on, and then refuses to save the backend.
            with suppress(BlockedAddressError):
                connection.connect(self._client, self._source, server, text)
                return
        connection.connect_by_polling(self._client, self._source, context().settings, text)


@contextmanager
def saved_settings() -> Iterator[SavedSettings]:
    with closing(Client.of(context().settings)) as client:
        yield SavedSettings(client)
