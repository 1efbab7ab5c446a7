"""Each team's download link. Its token is its secret."""

import hmac
import io

from flask import Blueprint, Response, abort, send_file

from fewframes.concepts.results import Results
from fewframes.errors import FewframesError
from fewframes.export.concept_tables import ENCODING, merged_labels, write_rows
from fewframes.store.schedule import Schedule
from fewframes.store.tables import ProjectRow
from fewframes_studio.server.access import guards_itself
from fewframes_studio.settings import ServerSettings

_PLAIN = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def team_link(settings: ServerSettings, project: ProjectRow, team: str) -> str:
    return f"{settings.public_url or settings.backend_url}/teams/{project.id}/{_token(settings, project, team)}"


def team_downloads(schedule: Schedule, settings: ServerSettings) -> Blueprint:
    routes = guards_itself(Blueprint("teams", __name__))

    @routes.get("/teams/<int(max=1000000000000000):project_id>/<token>")
    def download(project_id: int, token: str) -> Response:
        project = schedule.get(project_id)
        if project is None or not project.identity:
            abort(404, "there is no such link")
        results = Results(settings.project_folder(project.identity))
        tokens = [(team, _token(settings, project, team.name).encode()) for team in results.summary.teams]
        team = next((team for team, own in tokens if hmac.compare_digest(own, token.encode())), None)
        if team is None:
            abort(404, "there is no such link")
        if not team.is_done:
            cause = f"{team.name} has given {team.answers:,} answers." + (
                f" The labels are here once it has given {team.needed:,}.\n"
                if team.needed is not None
                else " Its share is not known until all the videos are indexed.\n"
            )
            return Response(cause, 403, _PLAIN, mimetype="text/plain")
        text = io.StringIO()
        try:
            write_rows(text, merged_labels(results))
        except FewframesError as error:
            abort(503, str(error))
        response = send_file(io.BytesIO(text.getvalue().encode(ENCODING)), "text/csv", True, "labels.csv")
        response.headers.update(_PLAIN)
        return response

    return routes


def _token(settings: ServerSettings, project: ProjectRow, team: str) -> str:
    """Keyed by the API token, which annotators cannot read and which outlives the data folder."""
    key = settings.label_studio_api_key.get_secret_value().strip().encode()
    return hmac.new(key, f"team {project.identity} {team}".encode(errors="replace"), "sha256").hexdigest()[:32]
