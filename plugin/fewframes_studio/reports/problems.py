"""A problem in plain words: what it means for the project, and what to do about it."""

import re
from dataclasses import dataclass

from fewframes.store.tables import IncidentRow
from fewframes_studio.labelstudio.instance import InstanceMismatchError

_HEADINGS = {
    "round": "The project cannot be updated",
    "worker": "A round was cut off",
    "server": "The server was away",
    "jobs": "Jobs could not be started",
    "store": "The store was lost or out of reach",
    "damaged file": "A cached file was damaged",
    "companion": "The project where people answer was missing",
    "missed webhook": "Webhooks went missing",
    "label": "A label was renamed",
    "removed labels": "Some answers use a removed label",
    "import": "Imported answers were adopted",
    "model": "The model could not be used",
    "webhook": "Label Studio cannot tell fewframes about new answers",
    "extra params": "The settings are not valid",
    "task": "The file of {subject} cannot be used",
    "transcript of task": "The {subject} is left out",
    "indexing": "A file cannot be indexed",
    "scoring": "A worker could not score frames",
    "start_from": "There are no labels to start from",
    "annotation": "The answer in {subject} is left out",
}
# The first that is found in "subject: cause" applies.
_FIXES = {
    InstanceMismatchError.SIGNATURE: InstanceMismatchError.FIX,
    "^removed labels": "If it was renamed, confirm that on the dashboard's Settings page, or run `fewframes connect ID "
    """--extra-params '{"renamed_labels": {"OLD": "NEW"}}'`. With "" as NEW, those answers stay unused.""",
    "cannot reach Label Studio|without JSON": "Check that Label Studio is running, and that LABEL_STUDIO_URL is its "
    "address as the worker sees it. fewframes keeps trying.",
    "refused LABEL_STUDIO_API_KEY": "Put a valid token from Label Studio's Account & Settings page in "
    "LABEL_STUDIO_API_KEY, and restart the server and the workers.",
    r"Label Studio answered 5\d\d": "Label Studio's own log has the cause. fewframes keeps trying.",
    "No space left|disk is full|disk I/O error|File too large|quota": "Free some disk in the data folder, or lower "
    "FEWFRAMES_CACHE_GB.",
    "out of memory|MemoryError": "Lower FEWFRAMES_PIXELS, or give the worker more memory.",
    r"\(FEWFRAMES_(STALL|JOB)_TIMEOUT_S\)": "The worker's log shows where the job was. If it was still working, raise "
    "that setting, and restart the server and the workers. fewframes keeps trying.",
    "took this project over": "If this recurs, the worker is stalling: raise FEWFRAMES_LEASE_S.",
    "^round: .*(labeling config|VideoRectangle)": "Correct the config in Label Studio, under Settings > Labeling "
    "Interface.",
    r"^round: \w+\(": "This was not foreseen, and the worker's log has the details. fewframes keeps trying.",
    "^worker": "Nothing is lost, and after a restart this is normal. Otherwise the worker may be short of memory: "
    "lower FEWFRAMES_PIXELS, or give it more.",
    "^(server|companion|import|store: nothing)": "Nothing is lost, and nothing needs doing.",
    "^damaged file": "Nothing is lost. If this recurs, check the disk of the data folder.",
    "^missed webhook": "Nothing is lost, and after an import this is normal. Otherwise run `fewframes doctor`.",
    "^jobs": "Nothing is lost. Check that Redis is running at REDIS_URL.",
    "^label": "If it is another kind of object, put the old label back beside it.",
    "^extra params": "Save the Settings page, or correct the extra params in Label Studio under Settings > Model.",
    "^model": "Label a few more frames, or press Retrain now.",
    "^task.*FEWFRAMES_": "Change that setting, and restart the server and the workers.",
    "^task.*frame rate": "Correct frameRate in the labeling config, or the task's value for it.",
    "^task.*images may be": "Save the picture as JPEG or PNG, and give the task the new file.",
    "^transcript": "Give the task a corrected transcript: SRT, WebVTT or plain text, in UTF-8.",
    "^start_from": "Connect that project to this server, or clear the setting.",
    "CONCEPT_MODEL": "Check that the worker reaches huggingface.co, or set FEWFRAMES_CONCEPT_MODEL to a folder.",
    "^task.*the file": "Encode the video again as H.264 in MP4, and give the task the new file.",
    "^task": "Check that the video plays in Label Studio, and correct the task's address if not. It is tried again at "
    "growing intervals.",
    "^annotation": "Open it in Label Studio, correct it and press Update.",
    "": "Remove the cause named above; `fewframes doctor` checks the set-up. fewframes keeps trying.",
}


@dataclass(frozen=True)
class Problem:
    heading: str
    cause: str
    fix: str
    began_at: float
    ended_at: float | None

    @classmethod
    def of(cls, row: IncidentRow) -> Problem:
        heading = _HEADINGS.get(row.subject.rstrip("0123456789 "), "A problem with {subject}")
        fix = next(fix for sign, fix in _FIXES.items() if re.search(sign, f"{row.subject}: {row.cause}"))
        return cls(heading.format(subject=row.subject), row.cause, fix, row.began_at, row.ended_at)
