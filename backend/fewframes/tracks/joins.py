"""How well the end of one chain leads into the start of another. Costs are negative log likelihoods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewframes.boxes import Floats, Integers
from fewframes.tracks.sightings import Sightings, centres, sides

_FITTED_S = 0.7
# Spreads are in box sizes.
_JITTER, _GROWTH = 0.15, 0.15
_DRIFT_A_SECOND, _UNMEASURED_SPEED = 0.2, 1.0
_SPEED_ERROR = 0.35
_UNSEEN_COST_A_SECOND = 1.0
_BOTH = np.ones(2)
"""Adds x and y, several times as fast as a sum along so short an axis."""


@dataclass(frozen=True, eq=False)
class Ends:
    """One end of each chain. velocity: a frame. known: (n, 1) from 0 to 1, how well the velocity is measured."""

    frames: Integers
    centres: Floats
    sides: Floats
    velocity: Floats
    known: Floats

    @classmethod
    def of(cls, chains: Sequence[Integers], sightings: Sightings, end: int) -> Ends:
        """`end` is 0 or -1. From a line through the boxes near it, as the very last ones are often half hidden."""
        reach = max(3, _FITTED_S * sightings.rate)
        rows, outer = np.concatenate(chains), np.array([chain[end] for chain in chains])
        owners = np.repeat(np.arange(len(chains)), [len(chain) for chain in chains])
        times = (sightings.frames[rows] - sightings.frames[outer][owners])[:, None].astype(float)
        weights = sightings.confidence[rows] ** 2 * np.exp(-np.abs(times[:, 0]) / reach)

        def mean(values: Floats) -> Floats:
            sums = [np.bincount(owners, weights * column) for column in values.T]
            weighted_sums = np.column_stack(sums)
            total_weights = np.bincount(owners, weights)[:, None]
            return np.asarray(weighted_sums / total_weights)

        centre, time = centres(sightings.xyxy[rows]), mean(times)
        spread = mean((times - time[owners]) ** 2)
        damped = spread + 1 + (0.1 * reach) ** 2
        velocity = mean((times - time[owners]) * centre) / damped
        place = (mean(centre) - velocity * time + centres(sightings.xyxy[outer])) / 2
        side = np.sqrt(np.exp(mean(np.log(sides(sightings.xyxy[rows])))) * sides(sightings.xyxy[outer]))
        return cls(sightings.frames[outer], place, side, velocity, spread / damped)

    def __getitem__(self, rows: Integers) -> Ends:
        return Ends(*(field.take(rows, axis=0) for field in vars(self).values()))


def join_cost(tails: Ends, heads: Ends, rate: float) -> Floats:
    """Row by row."""
    gap = (heads.frames - tails.frames)[:, None]
    seconds, side, known = gap / rate, np.sqrt(tails.sides * heads.sides), tails.known + heads.known
    velocity = (tails.velocity + heads.velocity) / np.maximum(known, 1) / side
    spread = _spread_at_rest(known, seconds) + _SPEED_ERROR * np.abs(velocity) * gap
    miss = ((heads.centres - tails.centres) / side - velocity * gap) / spread
    turn = (tails.velocity - heads.velocity) / side * np.minimum(tails.known, heads.known)
    turn *= rate / (1 + np.abs(velocity) * rate / 2)
    vagueness = np.log(spread / _JITTER) @ _BOTH
    return np.asarray(_surprise(miss) + _surprise(turn) + vagueness + _cost_of_absence(tails, heads, rate))


def least_join_cost(tails: Ends, heads: Ends, rate: float) -> Floats:
    """A quick lower bound of `join_cost`, which leaves out where the boxes are."""
    spread = _spread_at_rest((tails.known + heads.known)[:, 0], (heads.frames - tails.frames) / rate)
    return np.asarray(2 * np.log(spread / _JITTER) + _cost_of_absence(tails, heads, rate))


def _spread_at_rest(known: Floats, seconds: Floats) -> Floats:
    return np.asarray(_JITTER + (_DRIFT_A_SECOND + _UNMEASURED_SPEED * (1 - known.clip(max=1))) * seconds**0.9)


def _cost_of_absence(tails: Ends, heads: Ends, rate: float) -> Floats:
    """For going unseen, and for changing size meanwhile."""
    gap = heads.frames - tails.frames
    growth = np.log(heads.sides / tails.sides) / (_GROWTH * (1 + gap[:, None] / rate))
    return np.asarray(_surprise(growth) + _UNSEEN_COST_A_SECOND * (gap - 1) / rate)


def _surprise(deviations: Floats) -> Floats:
    """Student's t with four degrees of freedom, as real errors have long tails."""
    return np.asarray(3 * np.log1p(np.square(deviations) @ _BOTH / 4))
