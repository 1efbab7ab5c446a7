"""Keeping the journal of a companion's answers, for the length of one round."""

from collections.abc import Sequence

from fewframes.store.inbox import Inbox
from fewframes.store.journal import Answer
from fewframes_studio.labelstudio import companion
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.manifests import read_manifest
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.labelstudio.redaction import redact_task_data
from fewframes_studio.labelstudio.tasks import Task
from fewframes_studio.reports.wording import counted


class Safekeeping:
    """Build it before the companion's tasks are read. The journal then holds all that earlier companions had."""

    def __init__(self, link: Link, kind: companion.Kind, project: Json) -> None:
        self._link, self._with_skips = link, kind is companion.CONCEPTS
        self.companion = companion.identity_of(project)
        self.journal = link.journal(kind)
        self._inbox = Inbox(link.database, link.source["id"])
        self._heard = self._inbox.read()
        self._deleted = read_manifest(link.server, companion.identity_of(link.source)).deleted
        self._take_in_last_words()
        self._lost = len(self.journal.lost(self.companion))
        self._unheard: set[int] = set()

    def record(self, tasks: Sequence[Task]) -> None:
        """Once what was lost has been restored."""
        standing, restored = self.journal.standing(self.companion), self._lost - len(self.journal.lost(self.companion))
        present = {
            annotation["id"]: (task_data, annotation)
            for task in tasks
            if task.annotations and (task_data := redact_task_data(task.data, self._deleted)) is not None
            for annotation in task.annotations
            if self._counts(annotation)
        }
        if restored:
            self._link.note("companion", f"it was deleted, and is made anew with {counted(restored, 'answer')}")
        elif standing:
            self._unheard = present.keys() - standing.keys() - {row.annotation_id for row in self._heard}
        changes: dict[int, Answer | None] = dict.fromkeys(standing.keys() - present.keys())
        changes |= {key: Answer(*answer) for key, answer in present.items() if standing.get(key) != answer}
        self.journal.record({(self.companion, key): change for key, change in changes.items()})
        self._inbox.drop(self._heard)

    def note_missed_webhooks(self) -> None:
        """At the end of the round, as a webhook comes a moment after its answer."""
        if self._unheard and self._unheard - {row.annotation_id for row in self._inbox.read()}:
            self._link.note("missed webhook", "answers came without a webhook, and were found later")

    def _counts(self, annotation: Json) -> bool:
        return self._with_skips or not annotation["was_cancelled"]

    def _take_in_last_words(self) -> None:
        """Webhooks may be late or repeated, so the latest version of an answer stands, and a deletion is final."""
        changes: dict[tuple[str, int], Answer | None] = {}
        for row in (row for row in self._heard if row.companion != self.companion):
            key = (row.companion, row.annotation_id)
            known = changes.get(key, self.journal.standing(row.companion).get(row.annotation_id))
            if row.annotation is None or (task_data := redact_task_data(row.task_data, self._deleted)) is None:
                changes[key] = None
            elif self._counts(row.annotation) and changes.get(key, True) is not None:  # noqa: SIM102
                if known is None or known.annotation["updated_at"] < row.annotation["updated_at"]:
                    changes[key] = Answer(task_data, row.annotation)
        self.journal.record(changes)
