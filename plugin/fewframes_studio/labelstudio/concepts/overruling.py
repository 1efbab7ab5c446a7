"""An admin's ruling. It is one more answered task in the concepts project, so Label Studio keeps it with the rest."""

from urllib.parse import urlsplit

from fewframes.concepts.catalogue import Catalogue
from fewframes.concepts.tally import Tag
from fewframes_studio.labelstudio.client import Client
from fewframes_studio.labelstudio.concepts.ballots import OVERRULE, task_place
from fewframes_studio.labelstudio.concepts.layout import Shown, single_result, task_display


def overrule(
    client: Client, companion_id: int, concept: str, catalogue: Catalogue, unit: int, tag: Tag, jpeg: bytes | None
) -> None:
    paths = client.upload(companion_id, [("shot.jpg", jpeg)] if jpeg else [])
    shown = Shown(urlsplit(client.url).path + paths[0] if paths else "")
    data = task_display(concept, "", 0, [shown], is_grid=False) | task_place(catalogue, (unit,), OVERRULE)
    annotation = {"result": single_result(tag), "ground_truth": False}
    client.import_tasks(companion_id, [{"data": data, "annotations": [annotation]}])
