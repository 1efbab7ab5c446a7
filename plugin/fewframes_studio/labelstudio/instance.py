"""Distinguishing Label Studio instances, and deciding whether a missing project was deleted."""

from fewframes.digest import digest
from fewframes.errors import FewframesError
from fewframes.store.database import Database
from fewframes.store.schedule import Schedule
from fewframes_studio.labelstudio.client import ApiError, Client
from fewframes_studio.labelstudio.companion import identity_of
from fewframes_studio.labelstudio.manifests import (
    list_stored_identities,
    parse_project_id,
    read_manifest,
    write_manifest,
)
from fewframes_studio.labelstudio.protocol import Json
from fewframes_studio.settings import ServerSettings

_IDENTITY_FIELDS = "id,created_at"
_MAX_LISTED_IDS = 10


class InstanceMismatchError(FewframesError):
    """Label Studio lacks stored projects, and is not known to be the instance that they came from."""

    SIGNATURE = "does not have the stored project"
    FIX = (
        "Nothing was deleted. Set LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY back and restart, or give this Label "
        "Studio its own FEWFRAMES_DATA_DIR. If a project is gone for good, run `fewframes purge ID`."
    )

    def __init__(self, url: str, project_ids: list[int], recorded_url: str = "") -> None:
        listed = ", ".join(map(str, project_ids[:_MAX_LISTED_IDS])) + ", ..." * (len(project_ids) > _MAX_LISTED_IDS)
        origin = f" (last seen at {recorded_url})" if recorded_url else ""
        super().__init__(
            f"Label Studio at {url} {self.SIGNATURE}{'s' * (len(project_ids) > 1)} {listed}{origin}: "
            "LABEL_STUDIO_URL may name another instance, or LABEL_STUDIO_API_KEY another organization"
        )


def fetch_instance_id(client: Client) -> str:
    """Identify the token's organization by its id and creation time, which no new URL or token changes."""
    organization_id = client.get("/api/current-user/whoami")["active_organization"]
    for organization in client.get("/api/organizations/"):
        if organization["id"] == organization_id:
            return digest(organization_id, organization["created_at"])
    raise ApiError("the user of LABEL_STUDIO_API_KEY is not a member of any organization")


def fetch_project_identities(client: Client) -> set[str]:
    """List every project. Raises ApiError if the listing is incomplete."""
    identities = set(map(identity_of, client.pages("/api/projects", "results", 100, include=_IDENTITY_FIELDS)))
    expected_count = client.get("/api/projects", page_size=1, include="id")["count"]
    if len(identities) != expected_count:
        raise ApiError(f"Label Studio listed {len(identities)} projects, expected {expected_count}")
    return identities


def is_project_present(client: Client, identity: str) -> bool:
    project = client.find(f"/api/projects/{parse_project_id(identity)}", include=_IDENTITY_FIELDS)
    return project is not None and identity_of(project) == identity


def check_project_identity(client: Client, database: Database, project: Json) -> None:
    """Raise InstanceMismatchError if the database has another project under the id of `project`."""
    row = Schedule(database).get(project["id"])
    if row is not None and row.identity not in ("", identity_of(project)):
        raise InstanceMismatchError(client.url, [row.id])


class Instance:
    """The Label Studio that a client reaches, compared with the stored projects."""

    def __init__(self, client: Client, database: Database, settings: ServerSettings) -> None:
        self._client = client
        self._database = database
        self._settings = settings

    def verify(self) -> None:
        """Raise InstanceMismatchError if the connected projects are in another instance. Writes nothing."""
        rows = [row for row in Schedule(self._database).all() if row.identity]
        if not rows:
            return
        instance_id = fetch_instance_id(self._client)
        if any(read_manifest(self._settings, row.identity).instance_id == instance_id for row in rows):
            return
        if fetch_project_identities(self._client).isdisjoint(row.identity for row in rows):
            recorded_url = read_manifest(self._settings, rows[0].identity).instance_url
            raise InstanceMismatchError(self._client.url, [row.id for row in rows], recorded_url)

    def record_projects(self, identities: set[str]) -> str:
        """Record that these projects were seen in this instance, and return its id.

        Projects that were stored without an instance share one, so finding one of them locates them all.
        """
        instance_id = fetch_instance_id(self._client)
        manifests = {identity: read_manifest(self._settings, identity) for identity in identities}
        if unrecorded := {identity for identity, manifest in manifests.items() if not manifest.instance_id}:
            stored = list_stored_identities(self._settings, self._database)
            for identity in stored - identities if unrecorded & stored else ():
                if not (manifest := read_manifest(self._settings, identity)).instance_id:
                    manifests[identity] = manifest
        for identity, manifest in manifests.items():
            if (manifest.instance_id, manifest.instance_url) != (instance_id, self._client.url):
                manifest.instance_id = instance_id
                manifest.instance_url = self._client.url
                write_manifest(self._settings, identity, manifest)
        return instance_id

    def find_deleted_projects(self, identities: set[str]) -> set[str]:
        """Return those of `identities` that are certainly deleted.

        The instance and its URL must be the ones last seen with the project, as a copy of an instance has the same id.
        Both the listing and the project's own route must lack it, as a proxy may answer 404 for either.
        """
        listed = fetch_project_identities(self._client)
        instance_id = self.record_projects(listed & list_stored_identities(self._settings, self._database))
        manifests = {identity: read_manifest(self._settings, identity) for identity in identities - listed}
        return {
            identity
            for identity, manifest in manifests.items()
            if (manifest.instance_id, manifest.instance_url) == (instance_id, self._client.url)
            and not is_project_present(self._client, identity)
        }

    def confirm_deletion(self, identity: str) -> None:
        """Raise an error with the cause unless this project, which was not found, is certainly deleted."""
        if self.find_deleted_projects({identity}):
            return
        project_id = parse_project_id(identity)
        if identity in fetch_project_identities(self._client):
            raise ApiError(f"GET /api/projects/{project_id} got 404 for a project that is listed: check the proxy")
        recorded_url = read_manifest(self._settings, identity).instance_url
        raise InstanceMismatchError(self._client.url, [project_id], recorded_url)
