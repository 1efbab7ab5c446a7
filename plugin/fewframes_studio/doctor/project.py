"""Checks of one project: its config, its media, its connection and its rounds."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fewframes.errors import InputError, VideoError
from fewframes.store.tables import ProjectRow
from fewframes.video.images import read_image
from fewframes.video.video import Video
from fewframes_studio.doctor.finding import Finding
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.concepts.config import parse_concept_config
from fewframes_studio.labelstudio.config import address_in, parse_video_config
from fewframes_studio.labelstudio.connection import has_sound_webhook
from fewframes_studio.labelstudio.extra_params import (
    ConceptProjectSettings,
    ProjectSettings,
    check_setup,
    project_settings,
)
from fewframes_studio.labelstudio.media import browser_address, download
from fewframes_studio.labelstudio.polling import POLLED_STATE, is_polled
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.settings import ServerSettings

_MOST_PROBLEMS = 5
_MAX_OVERDUE_S = 120
_MEDIA_FIXES = {
    "/data/local-files/": "Start Label Studio with LOCAL_FILES_SERVING_ENABLED=true and LOCAL_FILES_DOCUMENT_ROOT, "
    "and add a folder below that root under Settings > Cloud Storage",
    "/resolve/": "Add the bucket under Settings > Cloud Storage, and let this machine reach its endpoint",
    "": "Correct the task's data, or what the cause names. Videos that Label Studio plays are MP4 or WebM",
}


@dataclass(frozen=True)
class ProjectChecks:
    """backend: ours, if the project is connected."""

    client: Client
    settings: ServerSettings
    project: Json
    backend: Json | None

    def content(self) -> Generator[Finding, None, ProjectSettings | None]:
        """Returns the project's settings, if they can be used."""
        xml, params = self.project["label_config"], self.backend and self.backend["extra_params"]
        try:
            chosen = check_setup(xml, params)
        except InputError as error:
            yield self._wrong_setup(xml, params, error)
            return None
        if isinstance(chosen, ConceptProjectSettings):
            concepts = parse_concept_config(xml, chosen.concepts)
            source, is_video, what = concepts.source, concepts.is_video, "concepts"
        else:
            source, is_video, what = parse_video_config(xml).source, True, "boxes"
        yield Finding("ok", self._name("config"), f"“{self.project['title']}” asks for {what}")
        yield self._media(source, is_video)
        return chosen

    def connection(self, server_is_reached: bool, row: ProjectRow | None) -> Iterator[Finding]:
        connect = f"Run `fewframes connect {self.project['id']}`"
        if self.backend is None:
            yield Finding("warning", self._name("connection"), "it is not connected", connect)
            return
        if is_polled(self.backend):
            yield Finding("ok", self._name("connection"), "connected by polling")
            return
        if self.backend["state"] == "CO":
            yield Finding("ok", self._name("connection"), f"connected to {self.backend['url']}")
        elif server_is_reached:
            cause = self.backend["error_message"] if self.backend["state"] == "ER" else "nothing answers there"
            detail = f"Label Studio cannot use the saved backend {self.backend['url']}: {cause}"
            yield Finding("failed", self._name("connection"), detail, f"{connect}, which saves the URL and the secret")
        else:
            fix = f"Remove the cause above, or run `fewframes connect {self.project['id']} --poll`"
            yield Finding("warning", self._name("connection"), "Label Studio cannot call the saved backend", fix)
        if not server_is_reached:
            return  # Its URL or our secret is in doubt, and the webhook is judged by both.
        project_ids = [self.project["id"], *([row.companion_id] if row and row.companion_id else [])]
        for project_id in project_ids:
            if not has_sound_webhook(self.client, project_id, self.backend, self.settings):
                cause = f"that of project {project_id} is missing, turned off, or has an old URL or secret"
                fix = f"{connect}. Each round repairs it too; until then answers are noticed late"
                yield Finding("failed", self._name("webhook"), cause, fix)
                return
        yield Finding("ok", self._name("webhook"), "active, for every action")

    def rounds(self, row: ProjectRow | None) -> Iterator[Finding]:
        """Reading the backend made Label Studio call the server, which has noted the project by now."""
        name = self._name("rounds")
        if self.backend is None or self.backend["state"] not in ("CO", POLLED_STATE):
            return
        # No call from Label Studio shows that the server of a polled project is running.
        if is_polled(self.backend) and (row is None or max(row.due_at, row.lease_until) < time.time() - _MAX_OVERDUE_S):
            fix = "Start `fewframes serve`, and run this command with its FEWFRAMES_DATA_DIR and DATABASE_URL"
            yield Finding("failed", name, "this store has no recent round of the project", fix)
            return
        if row is None:
            fix = "Run this command with the server's FEWFRAMES_DATA_DIR and DATABASE_URL"
            yield Finding("failed", name, "the server knows this project, but this store does not", fix)
            return
        if row.failures:
            cause = row.problems.get("round", "the last one failed")
            yield Finding("failed", name, cause, "See the worker's log. A round is tried again within a minute")
        else:
            yield Finding("ok", name, "not failing")
        problems = [f"{subject}: {cause}" for subject, cause in row.problems.items() if subject != "round"]
        for problem in problems[:_MOST_PROBLEMS]:
            yield Finding("warning", name, problem)
        if len(problems) > _MOST_PROBLEMS:
            yield Finding("warning", name, f"{len(problems) - _MOST_PROBLEMS} more", "See `fewframes status`")

    def _wrong_setup(self, xml: str, params: object, error: InputError) -> Finding:
        try:
            project_settings(xml, params)
        except InputError:
            if params:
                page = "on the dashboard's Settings page" if is_polled(self.backend) else "under Settings > Model"
                return Finding("failed", self._name("settings"), str(error), f"Correct them {page}")
        return Finding("failed", self._name("config"), str(error), "Correct it under Settings > Labeling Interface")

    def _media(self, source: str, is_video: bool) -> Finding:
        name = self._name("media")
        tasks = self.client.get("/api/tasks", project=self.project["id"], page_size=1, resolve_uri=False)["tasks"]
        if not tasks:
            return Finding("skipped", name, "it has no tasks", "Import some")
        task_id, address = tasks[0]["id"], address_in(source, tasks[0]["data"])
        try:
            with TemporaryDirectory(prefix="fewframes-") as scratch:
                download(self.client, self.settings, task_id, address, Path(scratch, "media"))
                return Finding("ok", name, f"task {task_id} downloads, as {_read(Path(scratch, 'media'), is_video)}")
        except VideoError as error:
            path = browser_address(self.client, task_id, address)
            fix = next(fix for piece, fix in _MEDIA_FIXES.items() if piece in path)
            return Finding("failed", name, f"task {task_id}: {error}", fix)

    def _name(self, check: str) -> str:
        return f"Project {self.project['id']} {check}"


def _read(path: Path, is_video: bool) -> str:
    if is_video:
        video = Video.open(path)
        return f"a video of {len(video)} frames, {video.width}×{video.height}"
    read_image(path, longest_side=64)
    return "a picture"
