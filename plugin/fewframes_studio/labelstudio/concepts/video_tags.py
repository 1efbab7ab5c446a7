"""Concepts on the tasks of the video or image project: our predictions, and the examples in people's annotations."""

import random
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime

import numpy as np

from fewframes.boxes import Floats, Mask
from fewframes.concepts.catalogue import Catalogue
from fewframes.concepts.tally import Answer, Tag
from fewframes.digest import digest
from fewframes.errors import InputError, VideoError
from fewframes_studio.labelstudio.concepts.config import ConceptConfig, Control
from fewframes_studio.labelstudio.concepts.provenance import is_predicted_region
from fewframes_studio.labelstudio.concepts.sources import Sources
from fewframes_studio.labelstudio.config import editor_rate, substitute
from fewframes_studio.labelstudio.protocol import LAST_IN_LINE, MALFORMED, Json
from fewframes_studio.labelstudio.slots import Slots
from fewframes_studio.labelstudio.tasks import Published, Task, TaskList

_PRESENT = 0.5
_SCORE_DRIFT = 0.1
"""A smaller change of priority is not worth a request."""
_IMPORT_BATCH = 200


class VideoTags:
    def __init__(
        self, tasks: TaskList, sources: Sources, config: ConceptConfig, report: Callable[[str, str], None]
    ) -> None:
        self._list, self._sources, self._config, self._report = tasks, sources, config, report

    def examples(self, task: Task, catalogue: Catalogue) -> list[tuple[str, Answer]]:
        """What a person has marked is a Positive. What they have not may only be something they did not look for."""
        units, found = catalogue.units_in(self._sources.fingerprints.get(task.id, "")), []
        for annotation in task.answers if units else ():
            at, author = datetime.fromisoformat(annotation["created_at"]).timestamp(), annotation["completed_by"] or 0
            try:
                regions = [one for one in annotation["result"] if not is_predicted_region(one, task.predictions)]
                marked = {pair for region in regions for pair in self._marked(task, region, units, catalogue)}
            except (InputError, *MALFORMED) as error:
                self._report(f"annotation {annotation['id']}", f"its result cannot be read ({error})")
            else:
                found += [(concept, Answer(at, unit, Tag.POSITIVE, author)) for concept, unit in sorted(marked)]
        return found

    def publish(self, presence: Mapping[str, Floats], catalogue: Catalogue, should_stop: Callable[[], bool]) -> bool:
        """The least certain tasks get the lowest scores, and so come first. Return whether all are up to date."""
        table, concepts = np.column_stack(list(presence.values())), list(presence)
        sureness = np.abs(2 * table - 1).min(axis=1)
        scores = 0.99 * LAST_IN_LINE * np.add.reduceat(sureness, catalogue.bounds[:-1]) / np.diff(catalogue.bounds)
        is_present, config, new = table >= _PRESENT, digest(self._config), []
        # In another order each time, as new answers keep interrupting.
        for task in random.sample(list(self._sources.tasks.values()), len(self._sources.tasks)):
            units = catalogue.units_in(fingerprint := self._sources.fingerprints.get(task.id, ""))
            rows, score = slice(units.start, units.stop), scores[catalogue.media[units[0]]] if units else LAST_IN_LINE
            rate = self._config.frame_rate and substitute(self._config.frame_rate, task.data)
            best = table[rows].max(axis=0).argsort()[-1] if units and is_present[rows].sum() > 1 else None
            stamp = digest(config, fingerprint, rate, is_present[rows].tobytes(), best)
            before = task.our_predictions[0]["score"] if task.our_predictions else None
            if task.published.stamp == stamp and before is not None and abs(before - score) < _SCORE_DRIFT:
                continue
            try:
                result = [
                    r for c in self._config.controls for r in self._regions(task, c, concepts, table[rows], units)
                ]
            except (InputError, VideoError) as error:
                self._report(f"task {task.id}", str(error))
                continue
            published = Published(context=config, stamp=stamp)
            if task.our_predictions:
                self._list.write_prediction(task, result, float(score), published)
            else:
                new.append((task, result, float(score), published))
            if len(new) >= _IMPORT_BATCH or should_stop():
                self._list.add_predictions(new)
                return False
        self._list.add_predictions(new)
        return True

    def _marked(self, task: Task, region: Json, units: range, catalogue: Catalogue) -> Iterator[tuple[str, int]]:
        for control in (control for control in self._config.controls if control.tag == region.get("from_name")):
            if control.kind == "timelinelabels":
                marked = [
                    u for span in region["value"]["ranges"] for u in self._units_under(task, span, units, catalogue)
                ]
            else:  # A choice does not say where in the video.
                marked = list(units) if len(units) == 1 else []
            named = [name for name, stored in control.stored.items() if stored in region["value"][control.kind]]
            yield from ((name, unit) for name in named for unit in marked)

    def _units_under(self, task: Task, span: Json, units: range, catalogue: Catalogue) -> list[int]:
        """Those whose key frame is in the range, or else the one that holds its middle."""
        slots = self._slots(task)
        first, last = slots.frame_of(sorted((span["start"], span["end"])))
        inside = [unit for unit in units if first <= catalogue.key_frames[unit] <= last]
        middle = catalogue.unit_at(slots.video.fingerprint, slots.video.timestamps[(first + last) // 2])
        return inside or ([] if middle is None else [middle])

    def _regions(self, task: Task, control: Control, concepts: list[str], table: Floats, units: range) -> list[Json]:
        highest = table.max(axis=0, initial=0)
        found = [c for c in np.argsort(-highest) if highest[c] >= _PRESENT and concepts[c] in control.stored]
        region = {"from_name": control.tag, "to_name": self._config.media_tag, "type": control.kind}
        if control.kind == "choices":
            chosen = [control.stored[concepts[c]] for c in (sorted(found) if control.takes_many else found[:1])]
            return [{**region, "id": digest(control.tag), "value": {"choices": chosen}}] if chosen else []
        spans = self._spans(task, table[:, sorted(found)] >= _PRESENT) if found and self._config.is_video else []
        return [
            {
                **region,
                "id": digest(control.tag, concepts[column], span),
                "value": {"ranges": [span], "timelinelabels": [control.stored[concepts[column]]]},
            }
            for column, its_spans in zip(sorted(found), spans, strict=False)
            for span in its_spans
        ]

    def _spans(self, task: Task, is_present: Mask) -> list[list[Json]]:
        """For each column, in the editor's frame numbers. Units that follow each other make one range."""
        slots, edges = self._slots(task), self._sources.edges_of(task.id)
        firsts = np.searchsorted(slots.frames, edges) + 1
        turns = [np.flatnonzero(np.diff(column, prepend=False, append=False)).reshape(-1, 2) for column in is_present.T]
        return [[{"start": a, "end": b - 1} for a, b in firsts[pairs].tolist() if a < b] for pairs in turns]

    def _slots(self, task: Task) -> Slots:
        video = self._sources.files.open(task.id, self._sources.address_of(task.id), scan=False).video
        return Slots(video, editor_rate(substitute(self._config.frame_rate, task.data)))
