"""The videos or images of a concept project, and their transcripts, as one collection."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from fewframes.boxes import Integers
from fewframes.concepts.collection import Collection, Media
from fewframes.concepts.index import BATCH, Indexer, MediaIndex
from fewframes.concepts.transcripts import Cue, parse_transcript
from fewframes.detection.batches import batched
from fewframes.errors import InputError, VideoError
from fewframes.tables import read_lines
from fewframes_studio.labelstudio.concepts.config import ConceptConfig
from fewframes_studio.labelstudio.concepts.indexing import ConceptOrder
from fewframes_studio.labelstudio.config import address_in
from fewframes_studio.labelstudio.frame_media import file_name
from fewframes_studio.labelstudio.handing_out import Handout
from fewframes_studio.labelstudio.link import Link
from fewframes_studio.labelstudio.replacements import look_for_replacements
from fewframes_studio.labelstudio.tasks import Task
from fewframes_studio.labelstudio.video_files import VideoFiles

_TRANSCRIPT_KEYS = ("transcript", "subtitles", "captions")
_ADDRESS = re.compile(r"([a-z0-9-]+://|/data/|upload/).*", re.IGNORECASE)
_STOCK_S = 300
"""Files can vanish."""


@dataclass
class _Stock:
    """What is at hand. fingerprints: by task id. pending: the tasks with something to fetch or to index."""

    files: VideoFiles
    media: dict[str, Media] = field(default_factory=dict)
    fingerprints: dict[int, str] = field(default_factory=dict)
    pending: list[int] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    good_until: float = 0


class Sources:
    """collection: None until something is indexed. tasks: by id."""

    def __init__(self, link: Link, config: ConceptConfig, indexer: Indexer, tasks: Sequence[Task]) -> None:
        self._link, self._config, self._indexer = link, config, indexer
        self.are_videos = config.is_video
        self.tasks, memo = {task.id: task for task in tasks}, link.memo
        self._indexes: dict[str, MediaIndex] = memo.get("indexes", indexer.version, dict)
        self._handout = Handout(link)
        made_from = [(task.id, task.data) for task in tasks], config.source, indexer.version, self._handout.in_hand
        if memo.get("stock", made_from, self._take_stock).good_until <= time.time():
            memo.forget("stock")
        self._stock = stock = memo.get("stock", made_from, self._take_stock)
        self.files, self.fingerprints, self.to_index = stock.files, stock.fingerprints, len(stock.pending)
        self.is_fetching = any(task_id not in self._handout.given_up for task_id in stock.pending)
        look_for_replacements(link, stock.fingerprints, self.address_of)
        for subject, cause in stock.problems.items():
            link.report(subject, cause)
        media = list(stock.media.values())
        self.collection = (
            memo.get("collection", media, lambda: Collection(media, indexer.version)) if stock.media else None
        )

    def address_of(self, task_id: int) -> str:
        return address_in(self._config.source, self.tasks[task_id].data)

    def edges_of(self, task_id: int) -> Integers:
        """The first frame of each unit in the task's video, and then its frame count."""
        return self._stock.media[self.fingerprints[task_id]].index.edges

    def hand_out_chores(self, longest_shot_s: float, is_paused: bool) -> None:
        def order_for(ids: Sequence[int]) -> ConceptOrder:
            return ConceptOrder(
                are_videos=self.are_videos,
                longest_shot_s=longest_shot_s,
                media={task_id: self.address_of(task_id) for task_id in ids},
                transcripts={i: text for i in ids if _ADDRESS.fullmatch(text := _transcript_in(self.tasks[i]))},
            )

        orders = map(order_for, batched([] if is_paused else self._stock.pending, 1 if self.are_videos else BATCH))
        # They may all be done and gone by the next round.
        if self._handout.index({"index": orders, "score": ()}, self.to_index, len(self.tasks)):
            self._link.memo.forget("stock")

    def _take_stock(self) -> _Stock:
        stock, addresses = _Stock(self._link.files()), []
        stock.good_until = min(stock.files.next_retry_at(after=time.time()), time.time() + _STOCK_S)
        # Tasks with annotations hold the examples, so they come first.
        for task in sorted(self.tasks.values(), key=lambda task: not task.annotations):
            address, transcript = self.address_of(task.id), _transcript_in(task)
            addresses += [address, transcript] if _ADDRESS.fullmatch(transcript) else [address]
            lacks_transcript = _ADDRESS.fullmatch(transcript) and stock.files.needs_download(transcript)
            try:
                fingerprint = "" if stock.files.needs_download(address) else stock.files.fetch(task.id, address).name
                index = self._index_of(fingerprint) if fingerprint else None
                if index is None or lacks_transcript:
                    stock.pending.append(task.id)
                if index is not None:
                    stock.fingerprints[task.id] = fingerprint
                    cues, first = [] if lacks_transcript else self._cues(task, stock), stock.media.get(fingerprint)
                    if first is None or (bool(first.cues), -first.task) < (bool(cues), -task.id):
                        stock.media[fingerprint] = Media(fingerprint, file_name(address), task.id, index, cues)
            except VideoError as error:
                stock.problems[f"task {task.id}"] = str(error)
        stock.media = dict(sorted(stock.media.items(), key=lambda item: item[1].task))
        stock.files.keep_only(addresses)
        return stock

    def _index_of(self, fingerprint: str) -> MediaIndex | None:
        if fingerprint not in self._indexes and (saved := self._indexer.load(fingerprint)):
            self._indexes[fingerprint] = saved
        return self._indexes.get(fingerprint)

    def _cues(self, task: Task, stock: _Stock) -> list[Cue]:
        text = _transcript_in(task)
        try:
            if _ADDRESS.fullmatch(text):
                text = "\n".join(read_lines(stock.files.fetch(task.id, text), file_name(text)))
            return parse_transcript(text)
        except (VideoError, InputError) as error:
            stock.problems[f"transcript of task {task.id}"] = str(error)
            return []


def _transcript_in(task: Task) -> str:
    """Its text, or its address."""
    texts = (text for key, text in task.data.items() if key.lower() in _TRANSCRIPT_KEYS and isinstance(text, str))
    return next(filter(None, texts), "").strip()
