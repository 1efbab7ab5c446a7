"""Local copies of the projects' videos, images and transcripts, named by content."""

import math
import time
import uuid
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from sqlalchemy import delete, select

from fewframes.damage import discard_damaged
from fewframes.digest import digest
from fewframes.errors import VideoError
from fewframes.memo import Memo
from fewframes.store.database import Database
from fewframes.store.schedule import Schedule
from fewframes.store.tables import DownloadRow
from fewframes.video.library import Indexed, Library
from fewframes.video.video import fingerprint_of
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.instance import InstanceMismatchError, is_project_present
from fewframes_studio.labelstudio.manifests import read_manifest, write_manifest
from fewframes_studio.labelstudio.media import download
from fewframes_studio.settings import ServerSettings

_FIRST_RETRY_S, _LONGEST_RETRY_S = 15, 3600
_INSTANCE_CHECK_INTERVAL_S = 10
_instance_checked_at: dict[tuple[str, str], float] = {}
"""By Label Studio's URL and project identity."""


def copy_of(settings: ServerSettings, fingerprint: str) -> Path:
    return settings.data_dir / "videos" / fingerprint


class VideoFiles:
    def __init__(
        self,
        client: Client,
        database: Database,
        settings: ServerSettings,
        project_id: int,
        only: Collection[str] | None = None,
        memo: Memo | None = None,
    ) -> None:
        """`only` are the addresses that will be asked for, if not all."""
        self._client, self._database, self._settings, self._project_id = client, database, settings, project_id
        self._folder, self._library = copy_of(settings, ""), Library(settings.data_dir)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._memo = memo or Memo()
        self._indexed: dict[str, Indexed] = self._memo.get("indexed", None, dict)
        with database() as session:
            rows = select(DownloadRow).filter_by(project_id=project_id)
            if only is not None:
                rows = rows.where(DownloadRow.address_digest.in_(map(digest, only)))
            self._rows = {row.address_digest: row for row in session.scalars(rows)}

    def needs_download(self, address: str) -> bool:
        row = self._rows.get(digest(address))
        if row is None or row.error:
            return row is None or row.retry_at <= time.time()
        return self.copy_for(address) is None

    def next_retry_at(self, after: float) -> float:
        """When the next failed download is to be tried again."""
        return min(
            (row.retry_at for row in self._rows.values() if row.error and row.retry_at > after), default=math.inf
        )

    def at_hand(self, task_id: int, address: str) -> Indexed | None:
        """Without any slow work: None if it has yet to be opened. Raises the last failure, until a retry succeeds."""
        row = self._rows.get(digest(address))
        if row and row.error:
            raise VideoError(row.error)
        if (path := self.copy_for(address)) is None:
            return None
        if path.name not in self._indexed and (found := self._library.find(path, path.name)):
            self._indexed[path.name] = found
        return self._indexed.get(path.name)

    def copy_for(self, address: str) -> Path | None:
        row = self._rows.get(digest(address))
        return (
            self._folder / row.fingerprint
            if row and row.fingerprint and (self._folder / row.fingerprint).exists()
            else None
        )

    def forget(self, address: str) -> None:
        """It is then fetched again."""
        with self._database.begin() as session:
            session.execute(delete(DownloadRow).filter_by(project_id=self._project_id, address_digest=digest(address)))

    def drop_if_damaged(self, copy: Path) -> bool:
        """Return whether it is gone. A video that was damaged when it came stays."""
        if (
            copy.exists()
            and self._memo.get(("hash", copy), copy.stat().st_mtime_ns, partial(fingerprint_of, copy)) != copy.name
        ):
            discard_damaged(copy)
        return not copy.exists()

    def open(self, task_id: int, address: str, scan: bool) -> Indexed:
        path = self.fetch(task_id, address, check=self._library.open)
        return (self._library.index if scan else self._library.open)(path, path.name)

    def fetch(self, task_id: int, address: str, check: Callable[[Path, str], object] | None = None) -> Path:
        """A failure is remembered, and raised again without a new attempt for longer each time.

        `check` takes a new file and its fingerprint, and may refuse it.
        """
        key = digest(address)
        if self.needs_download(address):
            blank = DownloadRow(project_id=self._project_id, address_digest=key, fingerprint="", failures=0)
            row = self._rows.setdefault(key, blank)
            try:
                fingerprint = self._download(task_id, address, check)
            except VideoError as error:
                self._record_failure(row, error)
            else:
                row.fingerprint, row.error = fingerprint, ""
                self._save(row)
        row = self._rows[key]
        if row.error:
            raise VideoError(row.error)
        return self._folder / row.fingerprint

    def refuse(self, address: str, error: VideoError) -> None:
        """For a file that came whole and is of no use: it then counts as a failed download."""
        if not (row := self._rows[digest(address)]).error:
            self._record_failure(row, error)

    def keep_only(self, addresses: Collection[str]) -> None:
        """Record that the tasks refer to these files only. `remove_deleted_media` removes the others."""
        url_digests = set(map(digest, filter(None, addresses)))
        if identity := self._get_project_identity():
            manifest = read_manifest(self._settings, identity)
            downloads = {key: row.fingerprint for key, row in self._rows.items() if row.fingerprint}
            if (updated := manifest.with_media(url_digests, downloads)) != manifest:
                write_manifest(self._settings, identity, updated)
            for fingerprint in updated.released:
                self._indexed.pop(fingerprint, None)
        with self._database.begin() as session:
            for unused in self._rows.keys() - set(map(digest, addresses)):
                session.execute(delete(DownloadRow).filter_by(project_id=self._project_id, address_digest=unused))

    def _get_project_identity(self) -> str:
        row = Schedule(self._database).get(self._project_id)
        return row.identity if row else ""

    def _check_instance(self) -> None:
        """Another Label Studio may have another file at the same path."""
        key = (self._client.url, self._get_project_identity())
        if _instance_checked_at.get(key, -math.inf) + _INSTANCE_CHECK_INTERVAL_S < time.monotonic():
            if key[1] and not is_project_present(self._client, key[1]):
                raise InstanceMismatchError(self._client.url, [self._project_id])
            _instance_checked_at[key] = time.monotonic()

    def _record_failure(self, row: DownloadRow, error: VideoError) -> None:
        row.retry_at = time.time() + min(_LONGEST_RETRY_S, _FIRST_RETRY_S * 2 ** min(row.failures, 10))
        row.fingerprint, row.error, row.failures = "", str(error), row.failures + 1
        self._save(row)

    def _save(self, row: DownloadRow) -> None:
        with self._database.begin() as session:
            session.merge(row)

    def _download(self, task_id: int, address: str, check: Callable[[Path, str], object] | None) -> str:
        self._check_instance()
        part = self._folder / f".{uuid.uuid4().hex}"
        try:
            download(self._client, self._settings, task_id, address, part)
            fingerprint = fingerprint_of(part)
            if check is not None:
                check(part, fingerprint)
            part.replace(self._folder / fingerprint)
        finally:
            part.unlink(missing_ok=True)
        return fingerprint
