"""What rounds leave on disk for exports, the dashboard and other projects. Each file stands by itself."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fewframes.arrays import read_arrays, write_arrays
from fewframes.boxes import Floats, Integers
from fewframes.concepts.catalogue import Catalogue
from fewframes.concepts.reports import Summary
from fewframes.concepts.tally import Answer, Tag, Tally
from fewframes.digest import digest
from fewframes.errors import FewframesError
from fewframes.files import read_record, write_record

_NOT_YET = "the project's shots have not been indexed yet, or their record is being rebuilt"


@dataclass(frozen=True, eq=False)
class Scores:
    """logits: (units,), NaN for those that came later. stamp: of what they were learned from. answers: how many.

    suspects: the units whose label the classifier contradicts, worst first. accuracy: rows of share answered and AP.
    """

    logits: Floats
    suspects: Integers
    stamp: str
    answers: int
    sources: list[str]
    unfound: float
    accuracy: Floats


class Results:
    """Reads the catalogue that is saved, unless it is given one."""

    def __init__(self, project_folder: Path, catalogue: Catalogue | None = None) -> None:
        self.folder = project_folder / "concepts"
        self.catalogue_path = self.folder / "catalogue.npz"
        if catalogue is not None:
            self.catalogue = catalogue

    @cached_property
    def catalogue(self) -> Catalogue:
        if (saved := read_arrays(self.catalogue_path)) is None:
            raise FewframesError(_NOT_YET)
        return Catalogue(**saved)

    @cached_property
    def summary(self) -> Summary:
        return read_record(self.folder / "summary.json", Summary)

    def tally(self, concept: str) -> Tally:
        if (saved := read_arrays(self.path("answers", concept))) is None:
            raise FewframesError(_NOT_YET)
        units = self.catalogue.units_of(saved["keys"]).tolist()
        answers = [
            Answer(at, unit, Tag(int(tag)), int(author), bool(is_overrule))
            for unit, (at, tag, author, is_overrule) in zip(units, saved["rows"].tolist(), strict=True)
            if unit >= 0
        ]
        return Tally(answers, len(self.catalogue))

    def scores(self, concept: str) -> Scores | None:
        if (saved := read_arrays(self.path("scores", concept))) is None:
            return None
        units, logits = self.catalogue.units_of(saved["keys"]), np.full(len(self.catalogue), np.nan, np.float32)
        logits[units[units >= 0]] = saved["logits"][units >= 0]
        suspects = units[saved["suspects"]]
        plain = {name: saved[name].tolist() for name in ("stamp", "answers", "sources", "unfound")}
        return Scores(logits, suspects[suspects >= 0], accuracy=saved["accuracy"], **plain)

    def save_catalogue(self) -> None:
        write_arrays(self.catalogue_path, self.catalogue.arrays())

    def save_summary(self, summary: Summary) -> None:
        write_record(self.folder / "summary.json", summary)

    def save_tally(self, concept: str, tally: Tally) -> None:
        rows = np.array(tally.answers, float).reshape(-1, 5)
        keys = self.catalogue.keys[rows[:, 1].astype(int)]
        write_arrays(self.path("answers", concept), {"keys": keys, "rows": np.delete(rows, 1, axis=1)})

    def save_scores(self, concept: str, scores: Scores) -> None:
        write_arrays(self.path("scores", concept), {"keys": self.catalogue.keys, **vars(scores)})

    def path(self, kind: str, concept: str) -> Path:
        return self.folder / f"{kind}-{digest(concept.casefold())}.npz"
