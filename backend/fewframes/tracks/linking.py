"""Joining chains across gaps, and dropping the false ones, as one assignment over the whole shot.

A chain is false, or it begins, ends or continues into another. Costs are negative log likelihoods.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from fewframes.boxes import Floats, Integers
from fewframes.ragged import spread
from fewframes.tracks.crossings import crossings
from fewframes.tracks.joins import Ends, join_cost, least_join_cost
from fewframes.tracks.sightings import HUMAN_WEIGHT, Sightings
from fewframes.tracks.track import interpolate

_SHORT_GAPS_S, _LONGEST_GAP_S = (0.2, 0.7), 5.0
_PLAIN_JOIN_COST = 3.0
_COST_AT_CUT, _COST_AT_EDGE, _COST_INSIDE = 0.75, 1.5, 5.0
_EVEN_ODDS = 0.35
"""Detections less confident than this speak against their chain."""
_EVIDENCE_A_SECOND = 50
_JOINS_AT_ONCE = 8000


def link(chains: Sequence[Integers], sightings: Sightings) -> list[Integers]:
    """The rows of each object. Short gaps are closed first, which gives better velocities for the long ones."""
    for longest_gap_s in _SHORT_GAPS_S:
        chains = _assign(chains, sightings, longest_gap_s, is_final=False)
    objects = _assign(chains, sightings, _LONGEST_GAP_S, is_final=True)
    return _assign(_cut_at_crossings(objects, sightings), sightings, _LONGEST_GAP_S, is_final=True)


def _assign(chains: Sequence[Integers], sightings: Sightings, longest_gap_s: float, is_final: bool) -> list[Integers]:
    """Until it `is_final`, only plain joins are made and nothing is dropped."""
    count = len(chains)
    if not count:
        return []
    heads, tails = Ends.of(chains, sightings, 0), Ends.of(chains, sightings, -1)
    odds = (sightings.confidence.clip(max=0.9) - _EVEN_ODDS) * _EVIDENCE_A_SECOND / max(sightings.rate, 8)
    odds = odds + HUMAN_WEIGHT * sightings.is_human
    evidence = np.add.reduceat(odds[np.concatenate(chains)], np.cumsum([0, *map(len, chains[:-1])]))
    births, deaths = _border_cost(heads, sightings, 0), _border_cost(tails, sightings, -1)
    classes = np.sqrt(sightings.class_shares(chains))

    def worth_making(earlier: Integers, later: Integers) -> tuple[Integers, Integers, Floats]:
        limits = deaths[earlier] + births[later] if is_final else np.full(len(later), _PLAIN_JOIN_COST)
        hopeful = least_join_cost(tails[earlier], heads[later], sightings.rate) < limits
        earlier, later, limits = earlier[hopeful], later[hopeful], limits[hopeful]
        joins = join_cost(tails[earlier], heads[later], sightings.rate)
        joins -= 2 * np.log((classes[earlier] * classes[later]).sum(axis=1).clip(min=0.05))
        return earlier[good := joins < limits], later[good], joins[good]

    found = [worth_making(*pairs) for pairs in _possible_joins(heads, tails, sightings, longest_gap_s)]
    earlier, later, joins = map(np.concatenate, zip(*found, strict=True))
    # Rows are tails and then births; columns are heads and then deaths. A tail that meets its own head is false.
    own = np.arange(count)
    rows = np.concatenate([earlier, own, own, count + own, count + later, count + own])
    columns = np.concatenate([later, own, count + own, own, count + earlier, count + own])
    costs = np.concatenate([joins, evidence, deaths, births, np.zeros(len(joins) + count)])
    graph = coo_array((costs - costs.min() + 1, (rows, columns))).tocsr()
    matches = min_weight_full_bipartite_matching(graph)[1][:count]
    firsts, following, objects = np.setdiff1d(own, matches[matches != own]).tolist(), matches.tolist(), []
    for first in firsts:
        path = [first]
        while path[-1] != following[path[-1]] < count:
            path.append(following[path[-1]])
        if following[first] != first or not is_final:
            objects.append(np.concatenate([chains[index] for index in path]))
    return objects


def _border_cost(ends: Ends, sightings: Sightings, end: int) -> Floats:
    """Objects come and go freely with the shot, cheaply at the picture's edge, and seldom in the middle."""
    place = ends.centres + sightings.pan[ends.frames]
    at_edge = (np.minimum(place, 1 - place) < 0.75 * ends.sides).any(axis=1)
    return np.where(ends.frames == sightings.piece[end], _COST_AT_CUT, np.where(at_edge, _COST_AT_EDGE, _COST_INSIDE))


def _possible_joins(
    heads: Ends, tails: Ends, sightings: Sightings, longest_gap_s: float
) -> Iterator[tuple[Integers, Integers]]:
    """In batches, as a crowd has millions. None passes a human frame, where the object would have been boxed."""
    human = np.append(sightings.human_frames, sightings.piece.stop)
    next_human = human[np.searchsorted(human, tails.frames, side="right")]
    limits = np.minimum(next_human, tails.frames + max(2, longest_gap_s * sightings.rate))
    order = np.argsort(heads.frames, kind="stable")
    starts, stops = (np.searchsorted(heads.frames[order], frames, side="right") for frames in (tails.frames, limits))
    batches = min(len(starts), 1 + (stops - starts).sum() // _JOINS_AT_ONCE)
    for rows in np.array_split(np.arange(len(starts)), batches):
        earlier, places = spread(starts[rows], stops[rows])
        yield rows[earlier], order[places]


def _cut_at_crossings(objects: Sequence[Integers], sightings: Sightings) -> list[Integers]:
    """Where two objects meet they may have been swapped. Cut there, and their whole approach decides."""
    paths = []
    for rows in objects:
        frames: Integers = sightings.frames[rows]
        span = np.arange(int(frames[0]), int(frames[-1]) + 1)
        paths.append((span, interpolate(span, frames, sightings.xyxy[rows])))
    cuts: list[list[int]] = [[] for _ in objects]
    for frame, one, other in crossings(paths, sightings.rate):
        cuts[one].append(frame)
        cuts[other].append(frame)
    return [
        part
        for rows, frames in zip(objects, cuts, strict=True)
        for part in np.split(rows, np.searchsorted(sightings.frames[rows], sorted(frames)))
        if len(part)
    ]
