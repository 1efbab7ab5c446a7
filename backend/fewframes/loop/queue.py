"""The frames that are waiting for an answer, across all of a project's videos."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fewframes.boxes import Floats
from fewframes.loop.platform import Project
from fewframes.loop.survey import Survey
from fewframes.selection.opening import opening_frames
from fewframes.selection.pool import Candidates, Pick
from fewframes.selection.reason import Reason, share_below
from fewframes.selection.strategies import choose, frame_scores

_MOST_NEW_VIDEOS, _MOST_NEW_FRAMES = 40, 250_000
"""Beside those with queued frames, so many compete for the places in the queue."""


class Queue:
    """Videos that have reached the target are no longer asked about, except by a wish.

    reasons: for the frames that were added in this round. scores: the strategy's, of the videos that competed.
    """

    def __init__(self, project: Project, survey: Survey, seed: int) -> None:
        self._project, self._survey = project, survey
        self._seed = seed * 100_000 + sum(len(footage.labels) for footage in project.footage)
        videos = list(enumerate(project.footage))
        self.wishes = [Pick(index, frame) for index, item in videos for frame in sorted(item.wished)]
        self._picks = [Pick(index, frame) for index, item in videos for frame in sorted(item.queued - item.wished)]
        self.reasons = dict.fromkeys(self.wishes, Reason(by="admin"))
        self.scores: dict[int, Floats] = {}

    def __len__(self) -> int:
        return len(self.picks)

    @property
    def picks(self) -> list[Pick]:
        return self.wishes + [pick for pick in self._picks if not self._survey.is_finished(pick.video)]

    @property
    def has_new_wishes(self) -> bool:
        return any(item.wished - item.queued for item in self._project.footage)

    def top_up(self, size: int) -> list[Pick]:
        """Add the best frames that are neither labelled nor queued, and return them."""
        if (count := size - len(self)) <= 0:
            return []
        videos = self._shortlist()
        pool = [self._candidates(index, self._frames_in(index)) for index in videos]
        if any(item.labels or item.passed for item in self._project.footage) or self._picks or self.wishes:
            picks = self._choose(videos, pool, count)
            for pick in picks:
                beats = share_below(self.scores[pick.video], pick.frame)
                self.reasons[pick] = Reason(by=self._project.settings.strategy, beats=beats)
        else:
            picks = [Pick(videos[pick.video], pick.frame) for pick in opening_frames(pool, count)]
            self.reasons |= dict.fromkeys(picks, Reason(by="opening"))
        self._picks += picks
        return picks

    def ranked(self) -> list[Pick]:
        """After the wishes, old and new picks compete under the present scores."""
        videos, pool = self._shortlist(), []
        for index in videos:
            queued = self._survey.dossiers[index].analysis().mask(self._frames_in(index))
            pool.append(replace(self._candidates(index, self._project.footage[index].wished), eligible=queued))
        return self.wishes + self._choose(videos, pool, len(self) - len(self.wishes))

    def _shortlist(self) -> list[int]:
        """The most promising, with enough chance in it that every video gets its turn."""
        videos, frames = {pick.video for pick in self.picks}, 0
        luck = np.random.default_rng(self._seed).uniform(0.5, 1, len(self._project.footage))
        promises = [self._survey.promise(index) for index in range(len(luck))]
        highest = max((promise for promise in promises if promise is not None and promise > 0), default=1)
        chances = luck * [highest if promise is None else promise for promise in promises]
        chances[[self._survey.is_finished(index) for index in range(len(luck))]] = -math.inf
        for index in np.argsort(-chances)[:_MOST_NEW_VIDEOS].tolist():
            if frames < _MOST_NEW_FRAMES:
                videos.add(index)
                frames += len(self._project.footage[index].video)
        return sorted(videos)

    def _frames_in(self, index: int) -> list[int]:
        return [pick.frame for pick in self.picks if pick.video == index]

    def _candidates(self, index: int, queued: Collection[int]) -> Candidates:
        candidates = self._survey.dossiers[index].analysis().candidates(queued)
        return replace(candidates, eligible=candidates.eligible & (not self._survey.is_finished(index)))

    def _choose(self, videos: Sequence[int], pool: Sequence[Candidates], count: int) -> list[Pick]:
        settings = self._project.settings
        self.scores = dict(zip(videos, frame_scores(pool, settings.strategy, self._seed), strict=True))
        picks = choose(pool, count, settings.strategy, settings.spacing, self._seed)
        return [Pick(videos[pick.video], pick.frame) for pick in picks]
