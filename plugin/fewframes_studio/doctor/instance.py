"""Whether Label Studio is the instance that the stored projects came from."""

from collections.abc import Generator

from fewframes_studio.database import connect_database
from fewframes_studio.doctor.finding import Finding
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.instance import Instance, InstanceMismatchError
from fewframes_studio.settings import ServerSettings


def check_instance(client: Client, settings: ServerSettings) -> Generator[Finding, None, bool]:
    """Return whether the data directory can be used with this Label Studio."""
    try:
        with connect_database(settings) as database:
            Instance(client, database, settings).verify()
    except InstanceMismatchError as error:
        yield Finding("failed", "Instance", str(error), error.FIX)
        return False
    return True
