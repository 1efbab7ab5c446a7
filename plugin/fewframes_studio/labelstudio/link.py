"""What a round of either mode starts from: a connected project, its settings, its webhooks and its companion."""

from collections.abc import Callable
from functools import partial

from fewframes.errors import InputError
from fewframes.memo import Memo
from fewframes.store.database import Database
from fewframes.store.incidents import Incidents
from fewframes.store.journal import Journal
from fewframes.store.lease import Lease
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio import companion, connection
from fewframes_studio.labelstudio.client import ApiError, Client
from fewframes_studio.labelstudio.extra_params import ProjectSettings, project_settings, setup_digest
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.tasks import TaskList
from fewframes_studio.labelstudio.video_files import VideoFiles
from fewframes_studio.settings import ServerSettings


class Link:
    """`report` takes what a problem concerns, and its cause."""

    def __init__(
        self,
        client: Client,
        database: Database,
        server: ServerSettings,
        lease: Lease,
        source: Json,
        backend: Json,
        report: Callable[[str, str], None],
        memo: Memo,
    ) -> None:
        self.client, self.database, self.server, self.lease = client, database, server, lease
        client.before_write = lease.renew
        self.source, self._backend, self.report = source, backend, report
        self.schedule, self.memo = Schedule(database), memo
        self.settings = self._read_settings()
        own = connection.own_settings(client, source, backend, lease.project.own_settings)
        self.schedule.update(source["id"], own_settings=own)
        self._ensure_webhook(source, own)

    def task_list(self, project: Json) -> TaskList:
        return TaskList(self.client, self.database, self.source["id"], project["id"], self.memo)

    def note(self, subject: str, cause: str) -> None:
        """For the dashboard: something that happened, and needs no more attention."""
        Incidents(self.database, self.source["id"]).note(subject, cause)

    def journal(self, kind: companion.Kind) -> Journal:
        identity = companion.identity_of(self.source) + " concepts" * (kind is companion.CONCEPTS)
        journal = self.memo.get("journal", identity, partial(Journal, self.database, identity))
        journal.catch_up()
        return journal

    def is_hinted(self) -> bool:
        """Whether answers have come since the round began, or something else is more urgent."""
        hints = self.schedule.get(self.source["id"])
        return hints is None or hints.urgent or hints.answers > 0 or self.schedule.others_wait()

    def files(self) -> VideoFiles:
        return VideoFiles(self.client, self.database, self.server, self.source["id"], memo=self.memo)

    def companion(self, kind: companion.Kind, label_config: str | None) -> Json | None:
        """With `label_config`, a missing one is made."""
        found = companion.find_companion(self.client, self.source, kind, self.lease.project.companion_id)
        is_first_round = not self.lease.project.own_settings
        if found is not None and is_first_round and not self.journal(kind).standing(companion.identity_of(found)):
            self.note("store", "nothing was stored for the project, so its answers are read again from Label Studio")
        if found is None and label_config is not None:
            found = companion.create_companion(self.client, self.source, kind, label_config)
        self.schedule.update(self.source["id"], companion_id=found and found["id"])
        if found is not None:
            companion.keep_marked(self.client, found, self.source, kind)
            page = self.server.public_url and f"{self.server.dashboard_url}/projects/{self.source['id']}"
            companion.keep_linked(self.client, found, page)
            self._ensure_webhook(found, {})
        return found

    def _read_settings(self) -> ProjectSettings:
        label_config, params = self.source["label_config"], self._backend["extra_params"]
        self.schedule.update(self.source["id"], setup_digest=setup_digest(label_config, params))
        try:
            settings = project_settings(label_config, params)
        except InputError as error:
            settings = project_settings(label_config, self.lease.project.last_good_settings)
            self.report("extra params", f"{error}; the last good settings stay in use")
        else:
            self.schedule.update(self.source["id"], last_good_settings=settings.model_dump(exclude_defaults=True))
        self.schedule.update(self.source["id"], mode=settings.mode)
        return settings

    def _ensure_webhook(self, project: Json, own: Json) -> None:
        try:
            connection.ensure_webhook(self.client, project["id"], self._backend, own, self.server)
        except ApiError as error:
            self.report("webhook", f"{error}; until then changes are noticed only every {self.server.poll_s:g} s")
