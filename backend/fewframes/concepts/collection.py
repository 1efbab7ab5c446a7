"""All of a project's units, with their features in the form that classifiers take."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

from fewframes.boxes import Floats, Integers, Mask
from fewframes.concepts.catalogue import Catalogue
from fewframes.concepts.index import MediaIndex
from fewframes.concepts.subshots import shot_numbers
from fewframes.concepts.transcripts import Cue, said_during
from fewframes.digest import digest

_COLOUR_SHARE = 0.2
_WORD_COLUMNS = 1 << 18
_WORD = r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]{2,}"
"""Chinese and Japanese have no spaces, so each of their signs is a word."""


@dataclass(frozen=True, eq=False)
class Media:
    """One distinct video or image. sequence: consecutive ones with the same are parts of one film."""

    fingerprint: str
    title: str
    task: int
    index: MediaIndex
    cues: Sequence[Cue] = ()
    sequence: str | None = None


@dataclass(frozen=True, eq=False)
class Features:
    """A row for each unit. Rows of `pictures` and `words` have length 1, or 0. motion: NaN where there is none."""

    pictures: Floats
    motion: Floats
    words: Any

    def __getitem__(self, rows: Integers | slice) -> Features:
        return Features(self.pictures[rows], self.motion[rows], self.words[rows])

    def __len__(self) -> int:
        return len(self.pictures)

    def joined(self, other: Features) -> Features:
        words = sparse.vstack([self.words, other.words], "csr")
        return Features(np.vstack([self.pictures, other.pictures]), np.vstack([self.motion, other.motion]), words)


class Collection:
    """Needs at least one of `media`. stamp: changes whenever the features do."""

    def __init__(self, media: Sequence[Media], version: str) -> None:
        self.catalogue = _catalogue(media)
        self.stamp = digest(version, [(item.fingerprint, item.cues) for item in media])
        self._embeddings = np.concatenate([item.index.embeddings for item in media], dtype=np.float32)
        colours = np.concatenate([item.index.colours for item in media], dtype=np.float32)
        self._means = self._embeddings.mean(axis=0), colours.mean(axis=0)
        self._said = [text for item in media for text in _said_in(item)]
        motion = np.concatenate([item.index.motion for item in media], dtype=np.float32)
        if len(known := motion[~np.isnan(motion[:, 0])]):
            motion = (motion - known.mean(axis=0)) / (known.std(axis=0) + 0.01)
        self.features = Features(self._pictures(self._embeddings, colours), motion, _words(self._said))

    def __len__(self) -> int:
        return len(self.catalogue)

    def foreign(self, embeddings: Floats, colours: Floats) -> Features:
        """Another collection's pictures, as if they were ours."""
        no_motion = np.full((len(embeddings), self.features.motion.shape[1]), np.nan, np.float32)
        return Features(self._pictures(embeddings, colours), no_motion, _words([""] * len(embeddings)))

    def likeness(self, direction: Floats | None, foreign: Floats | None = None) -> Floats:
        """How well each unit, or else each foreign embedding, fits some words: in deviations from our mean."""
        direction = np.zeros(self._embeddings.shape[1], np.float32) if direction is None else direction
        own = self._embeddings @ direction
        return np.asarray(((own if foreign is None else foreign @ direction) - own.mean()) / (own.std() + 1e-6))

    def mentions(self, name: str) -> Mask:
        """The units in which the concept's name is said."""
        if not self.features.words.nnz:
            return np.zeros(len(self), bool)
        pattern = re.compile(rf"(?<![a-z]){re.escape(name.casefold())}(e?s)?(?![a-z])")
        found = {text: name.casefold() in text and bool(pattern.search(text)) for text in set(self._said)}
        return np.array([found[text] for text in self._said])

    def _pictures(self, embeddings: Floats, colours: Floats) -> Floats:
        parts = []
        for raw, mean, share in zip(
            (embeddings, colours), self._means, (1 - _COLOUR_SHARE, _COLOUR_SHARE), strict=True
        ):
            parts.append(centred := raw - mean)
            centred *= share**0.5 / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)
        return np.hstack(parts)


def _catalogue(media: Sequence[Media]) -> Catalogue:
    rows = np.repeat(np.arange(len(media)), [len(item.index.key_frames) for item in media])
    films = np.array([item.sequence or item.fingerprint for item in media])
    is_first = np.concatenate([np.diff(shot_numbers(np.diff(i.index.edge_times)), prepend=-1) > 0 for i in media])
    return Catalogue(
        fingerprints=np.array([item.fingerprint for item in media]),
        titles=np.array([item.title for item in media]),
        tasks=np.array([item.task for item in media]),
        media=rows,
        sequences=np.append(0, np.cumsum(films[1:] != films[:-1]))[rows],
        shots=is_first.cumsum() - 1,
        starts=np.concatenate([item.index.edge_times[:-1] for item in media]),
        ends=np.concatenate([item.index.edge_times[1:] for item in media]),
        key_frames=np.concatenate([item.index.key_frames for item in media]),
        key_times=np.concatenate([item.index.key_times for item in media]),
    )


def _said_in(item: Media) -> list[str]:
    times = item.index.edge_times
    if not item.cues or len(times) == 2:
        return [" ".join(cue.text for cue in item.cues).casefold()] * (len(times) - 1)
    return said_during([cue._replace(text=cue.text.casefold()) for cue in item.cues], times[:-1], times[1:])


def _words(texts: Sequence[str]) -> Any:
    if not any(texts):
        return sparse.csr_matrix((len(texts), _WORD_COLUMNS)).astype(np.float32)
    rows: dict[str, int] = {}
    order = [rows.setdefault(text, len(rows)) for text in texts]
    options = {"alternate_sign": False, "norm": None, "dtype": np.float32}
    counts = HashingVectorizer(n_features=_WORD_COLUMNS, token_pattern=_WORD, **options).transform(list(rows))
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts)[order]
