"""Answers that use a removed label or concept. They count for another one only after an admin has confirmed that."""

from collections.abc import Collection, Iterable, Mapping

from pydantic import BaseModel

from fewframes.store.reports import Reports
lazy from fewframes_studio.labelstudio.link import Link  # Keeps PyAV and OpenCV out of the server.

_MAX_REPORTED_NAMES = 10


class RemovedLabels(BaseModel):
    """The question that the dashboard asks. names: the removed labels. candidates: the project's current labels."""

    names: list[str] = []
    candidates: list[str] = []


def resolve_renames(renames: Mapping[str, str], current_names: Collection[str]) -> dict[str, str]:
    """Follow each chain of `renames` to its first current name.

    Returns:
        That name by removed name, or "" where the chain ends in "". A current name, and a chain that is cyclic or ends
        at an unknown name, have no entry.
    """
    resolved = {}
    for removed_name in renames.keys() - current_names:
        name = removed_name
        visited: set[str] = set()
        while name in renames and name not in current_names and name not in visited:
            visited.add(name)
            name = renames[name]
        if not name or name in current_names:
            resolved[removed_name] = name
    return resolved


def report_removed_labels(link: Link, names: Iterable[str], candidates: Iterable[str]) -> None:
    """Report `names`, which answers use, as a problem, and store them for the dashboard's confirmation form."""
    removed = RemovedLabels(names=sorted(names))
    if removed.names:
        removed.candidates = list(candidates)
        listed = ", ".join(f"“{name}”" for name in removed.names[:_MAX_REPORTED_NAMES])
        suffix = " and others" if len(removed.names) > _MAX_REPORTED_NAMES else ""
        cause = f"answers use {listed}{suffix}, which the project no longer has; they are kept, but count for no label"
        link.report("removed labels", cause)
    reports = Reports(link.database, link.source["id"])
    if removed != reports.read(RemovedLabels):
        reports.write(removed)
