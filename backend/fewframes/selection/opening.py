"""The first frames of a project, before there is anything to score them with."""

from collections.abc import Sequence

import numpy as np

from fewframes.selection.pool import Candidates, Pick, novelty


def opening_frames(pool: Sequence[Candidates], count: int) -> list[Pick]:
    """Shared among long and unlike shots and evenly spaced in each."""
    shots = [
        (index, frames)
        for index, video in enumerate(pool)
        for piece in video.pieces
        if len(frames := piece.start + np.flatnonzero(video.eligible[piece.start : piece.stop]))
    ]
    sizes = np.array([len(frames) for _, frames in shots], int)
    looks = np.array([pool[index].looks[frames[len(frames) // 2]] for index, frames in shots], float)
    shares, unlike, turns = np.zeros(len(shots), int), np.ones(len(shots)), []
    for _ in range(min(count, sizes.sum())):
        # The root keeps one long shot from taking the whole batch.
        gain = np.sqrt(sizes) * np.where(shares, 0.5 / np.maximum(shares, 1), unlike) * (shares < sizes)
        turns.append(shot := int(gain.argmax()))
        shares[shot] += 1
        unlike = np.minimum(unlike, novelty(looks, looks[[shot]]))
    spread = {shot: iter(_spread(sizes[shot], shares[shot])) for shot in set(turns)}
    return [Pick(shots[shot][0], int(shots[shot][1][next(spread[shot])])) for shot in turns]


def _spread(length: int, count: int) -> list[int]:
    # From four frames on, the ends are worth having: tracks need no guessing beyond them.
    places = np.linspace(0, length - 1, count) if count >= 4 else (np.arange(count) + 0.5) * length / count - 0.5
    return [int(place + 0.5) for place in places]
