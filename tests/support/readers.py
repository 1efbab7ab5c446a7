"""Exports as other people's libraries read them."""

import json
import subprocess

import pytest

from tests.support.environments import install_datumaro

_SCRIPT = """
import json, sys
from datumaro import AnnotationType, Dataset

def read(path, format_name):
    dataset = Dataset.import_from(path, format_name)
    labels = dataset.categories()[AnnotationType.label]
    return [
        {"item": item.id, "label": labels[box.label].name, "xyxy": list(map(float, box.points)), **box.attributes}
        for item in dataset
        for box in item.annotations
    ]

print(json.dumps({format_name: read(path, format_name) for format_name, path in json.loads(sys.argv[1]).items()}))
"""


def read_with_datumaro(**paths):
    """Takes a path for each of Datumaro's format names, and returns the boxes for each."""
    python = install_datumaro() or pytest.skip("Datumaro requires Python 3.14, which uv could not find or download.")
    command = [python, "-c", _SCRIPT, json.dumps(paths, default=str)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
