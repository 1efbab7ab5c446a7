"""The subshots of each video or image with their features, worked out once and kept on disk by fingerprint."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from fewframes.arrays import read_arrays, write_arrays
from fewframes.boxes import Floats, Integers, Picture
from fewframes.concepts.motion import MOTION_SIZE, motion_of
from fewframes.concepts.subshots import subshot_edges
from fewframes.concepts.thumbnails import Thumbnails
from fewframes.detection.batches import batched
from fewframes.detection.weights_hash import get_weights_hash
from fewframes.digest import digest
from fewframes.settings import EngineSettings
from fewframes.video.encoding import encode_jpeg
from fewframes.video.library import Indexed

if TYPE_CHECKING:
    from fewframes.concepts.embedding import Embedder

BATCH = 16
PICTURE_SIDE = 448
_JPEG_QUALITY = 75
_MOTION_STEPS_S = np.array([-0.2, -0.1, 0, 0.1, 0.2])
_PHRASES = ("{}", "a photo of {}.", "this is a photo of {}.", "a scene with {}.")
_ANYTHING = (
    "person animal plant vehicle food furniture tool clothing room office city nature sport work music weather night "
    "crowd text machine toy art travel kitchen"
)


@dataclass(frozen=True, eq=False)
class MediaIndex:
    """A row for each subshot. An image has one, of no length.

    edges, edge_times: where each subshot starts, in frames and in seconds, and then where the last one ends.
    motion: NaN for an image.
    """

    edges: Integers
    edge_times: Floats
    key_frames: Integers
    key_times: Floats
    embeddings: Floats
    colours: Floats
    motion: Floats


class Indexer:
    def __init__(self, engine: EngineSettings, longest_shot_s: float) -> None:
        self._engine, self._longest_shot_s = engine, longest_shot_s
        self._weights_hash = get_weights_hash(engine.concept_model, engine.data_dir, allow_download=True)
        self.version = digest(engine.concept_model, self._weights_hash, float(longest_shot_s))
        self._thumbnails = Thumbnails(engine.data_dir, self.version)
        self._folder = self._thumbnails.folder

    def load(self, fingerprint: str) -> MediaIndex | None:
        saved = read_arrays(self._folder / f"{fingerprint}.npz")
        return MediaIndex(**saved) if saved else None

    def index_video(self, indexed: Indexed) -> MediaIndex:
        video = indexed.video
        times = np.append(video.timestamps, max(video.duration, video.timestamps[-1]))
        edges = subshot_edges(indexed.shots.cuts, times, self._longest_shot_s)
        key_frames = (edges[:-1] + edges[1:] - 1) // 2
        steps = np.sign(_MOTION_STEPS_S) * np.ceil(np.abs(_MOTION_STEPS_S) * video.rate)
        around = (key_frames[:, None] + steps.astype(int)).clip(edges[:-1, None], edges[1:, None] - 1)
        pictures = video.pictures(around.ravel().tolist(), video.size_within(PICTURE_SIDE))
        motion: list[Floats] = []
        jpegs: list[bytes] = []

        def key_pictures() -> Iterator[Picture]:
            for frames, run in zip(around, batched(pictures, len(steps)), strict=True):
                motion.append(motion_of(run, times[frames]))
                jpegs.append(encode_jpeg(run[len(steps) // 2], _JPEG_QUALITY))
                yield run[len(steps) // 2]

        looks = [self._looks(batch) for batch in batched(key_pictures(), BATCH)]
        embeddings, colours = (np.concatenate(parts) for parts in zip(*looks, strict=True))
        index = MediaIndex(edges, times[edges], key_frames, times[key_frames], embeddings, colours, np.array(motion))
        return self.save(video.fingerprint, index, jpegs)

    def index_images(self, fingerprints: Sequence[str], pictures: Sequence[Picture]) -> list[MediaIndex]:
        place, no_motion = (np.arange(2), np.zeros(2), np.zeros(1, int), np.zeros(1)), np.full((1, MOTION_SIZE), np.nan)
        return [
            self.save(
                name,
                MediaIndex(*place, embedding[None], colours[None], no_motion),
                [encode_jpeg(picture, _JPEG_QUALITY)],
            )
            for name, picture, embedding, colours in zip(fingerprints, pictures, *self._looks(pictures), strict=True)
        ]

    def direction_of(self, prompt: str) -> Floats | None:
        """Among the embeddings, towards the pictures that the words describe. None if the model reads no text."""
        own = self._mean_of([prompt])
        # Some pictures are close to any words at all.
        anything = self._mean_of(_ANYTHING.split())
        return own - anything if own.size else None

    @property
    def _embedder(self) -> "Embedder":
        """Loaded late: a round that only retrains needs no torch."""
        from fewframes.concepts.embedding import load_embedder

        return load_embedder(self._engine.concept_model, self._weights_hash, self._engine.precision)

    def _mean_of(self, prompts: Sequence[str]) -> Floats:
        path = self._folder / f"text-{digest(*prompts)}.npz"
        if (saved := read_arrays(path)) is None:
            texts = [phrase.format(prompt) for prompt in prompts for phrase in _PHRASES]
            saved = {"mean": self._embedder.texts(texts).mean(axis=0) if self._embedder.reads_text else np.zeros(0)}
            write_arrays(path, saved)
        return saved["mean"]

    def _looks(self, pictures: Sequence[Picture]) -> tuple[Floats, Floats]:
        colours = np.array([_colours_of(picture) for picture in pictures], np.float16)
        return self._embedder.pictures(pictures).astype(np.float16), colours

    def save(self, fingerprint: str, index: MediaIndex, jpegs: Sequence[bytes]) -> MediaIndex:
        self._thumbnails.save(fingerprint, dict(zip(index.key_frames.tolist(), jpegs, strict=True)))
        write_arrays(self._folder / f"{fingerprint}.npz", vars(index))
        return index


def _colours_of(picture: Picture) -> Floats:
    """An embedding says what is shown. Colours add which footage it is from."""
    counts = cv2.calcHist(
        [cv2.cvtColor(picture, cv2.COLOR_RGB2HSV)], [0, 1, 2], None, [12, 4, 4], [0, 180, 0, 256, 0, 256]
    )
    return np.asarray(np.sqrt(counts.ravel() / counts.sum()))
