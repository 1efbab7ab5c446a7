"""A concept project's results as CSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import repeat
from pathlib import Path
from typing import TextIO

import numpy as np

from fewframes.boxes import Integers
from fewframes.concepts.presence import presence
from fewframes.concepts.results import Results
from fewframes.concepts.tally import OVERRULE, Tag

TOP_SHOTS = 2000
ENCODING = "utf-8-sig"
"""Without the byte-order mark, Excel misreads names that are not ASCII."""
_PLACE = ("concept", "task", "file", "start_s", "end_s")
_WORDS = np.array([tag.word for tag in sorted(Tag)])
_Rows = Iterator[Sequence[object]]


def merged_labels(results: Results) -> _Rows:
    yield *_PLACE, "key_frame_s", "label"
    for concept in results.summary.concepts:
        tally = results.tally(concept.name)
        units = np.sort(tally.order)
        yield from _rows(results, concept.name, units, units, units, _WORDS[tally.tags[units]].tolist())


def top_shots(results: Results) -> _Rows:
    """A shot is as good as its best subshot."""
    yield *_PLACE, "key_frame_s", "rank", "score", "label"
    shots = results.catalogue.shots
    for concept in results.summary.concepts:
        tags, scores = results.tally(concept.name).tags, results.scores(concept.name)
        logits = np.full(len(tags), np.nan) if scores is None else scores.logits
        chances = presence(tags, logits)
        units = np.lexsort((-logits, -chances))[: np.isfinite(chances).sum()]
        best = units[np.sort(np.unique(shots[units], return_index=True)[1])][:TOP_SHOTS]
        firsts, stops = (np.searchsorted(shots, shots[best], side) for side in ("left", "right"))
        ranks, shares = range(1, len(best) + 1), chances[best].astype(float).round(4).tolist()
        best_tags = tags[best]
        words = _WORDS[best_tags]
        labels = np.where(best_tags == Tag.UNASKED, "", words).tolist()
        yield from _rows(results, concept.name, best, firsts, stops - 1, ranks, shares, labels)


def all_answers(results: Results) -> _Rows:
    yield *_PLACE, "key_frame_s", "answer", "author", "pass", "counts", "time"
    for concept in results.summary.concepts:
        tally = results.tally(concept.name)
        units = np.array([answer.unit for answer in tally.answers], int)
        said = (
            _WORDS[[answer.tag for answer in tally.answers]].tolist(),
            [results.summary.name_of(answer.author) for answer in tally.answers],
            ["overrule" if number == OVERRULE else number for number in tally.passes],
            map(int, tally.counts),
            [datetime.fromtimestamp(answer.at, UTC).isoformat(timespec="seconds") for answer in tally.answers],
        )
        yield from _rows(results, concept.name, units, units, units, *said)


TABLES = {"labels.csv": merged_labels, "top-shots.csv": top_shots, "answers.csv": all_answers}


def write_tables(results: Results, folder: Path) -> None:
    for name, table in TABLES.items():
        with (folder / name).open("w", encoding=ENCODING, newline="") as file:
            write_rows(file, table(results))


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """A spreadsheet would run text that starts like a formula."""
    csv.writer(file).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
            for cell in row
        ]
        for row in rows
    )


def _rows(
    results: Results, concept: str, units: Integers, firsts: Integers, lasts: Integers, *columns: Iterable[object]
) -> _Rows:
    """The place from each first unit to its last, the time of each of `units`, and then the `columns`."""
    catalogue = results.catalogue
    media = catalogue.media[firsts]
    times = [catalogue.starts[firsts], catalogue.ends[lasts], catalogue.key_times[units]]
    place = catalogue.tasks[media].tolist(), catalogue.titles[media].tolist(), *np.array(times, float).round(3).tolist()
    return zip(repeat(concept, len(units)), *place, *columns, strict=True)
