"""The example detector of docs/detectors.md, as an installed distribution."""

import re

from tests.support.environments import ROOT


def install_example(folder, entry="usual-place = usual_place:UsualPlace"):
    """`folder` has to be put on sys.path."""
    [source] = re.findall(r"```python\n(# usual_place\.py\n.*?)```", (ROOT / "docs/detectors.md").read_text(), re.S)
    (folder / "usual_place.py").write_text(source)
    about = folder / "usual_place-1.0.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: usual-place\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(f"[fewframes.detectors]\n{entry}\n")
    return folder
