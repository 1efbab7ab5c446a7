"""Each team's progress towards its share of the work."""

import math
from collections.abc import Mapping, Sequence

from fewframes.concepts.reports import Summary, TeamReport


def team_reports(teams: Mapping[str, Sequence[str]], share: float, summary: Summary) -> list[TeamReport]:
    """Someone who is in two teams works for both."""
    ids = {name.casefold(): author for author, name in summary.people.items()}
    total = summary.units * len(summary.concepts)
    needed = None if share and summary.to_index else math.ceil(round(share * total, 6))
    by_author, reports = summary.by_author, []
    for name, members in teams.items():
        authors = {ids[member.casefold()] for member in members if member.casefold() in ids}
        answers = sum(by_author[author] for author in authors)
        unknown = [member for member in members if member.casefold() not in ids]
        reports.append(TeamReport(name=name, members=list(members), unknown=unknown, answers=answers, needed=needed))
    return reports
