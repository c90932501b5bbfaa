"""The best split of a node among its random draw of features."""

from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper
from widefit._core.simd import WIDTH
from widefit.matrix.codes import read_feature
from widefit.matrix.ranks import Ranks
from widefit.models.trees.bounds import Bounds, bound_features, nearer_codes
from widefit.models.trees.ceilings import ceiling
from widefit.models.trees.cuts import Node, best_cut, cut_after, cut_scratch
from widefit.models.trees.draws import below
from widefit.models.trees.rounding import Lanes

_FEWEST_BOUNDED = 3  # Bounding fewer features costs more than searching them.


class Split(NamedTuple):
    score: float  # -1 if there is no split
    feature: int
    last_left: int  # the places of the rows whose values enclose the threshold
    first_right: int


class SplitScratch(NamedTuple):
    pool: Array  # the features, in order between nodes
    swaps: Array
    goes_left: Array  # by place, under the best split so far
    cuts: Array
    lanes: Lanes
    bounds: Bounds

    @classmethod
    def allocate(cls, n: int, p: int, outputs: int) -> SplitScratch:
        pool, swaps = np.arange(p, dtype=np.uint32), np.zeros(p, np.uint32)
        return cls(
            pool, swaps, np.zeros(n, np.uint8), cut_scratch(n), Lanes.allocate(n, outputs), Bounds.allocate(n, p)
        )


@helper
def _draw(key: np.uint64, start: int, stop: int, pool: Array, swaps: Array) -> None:
    """Continue a shuffle of the pool, which leaves the newly drawn features at start:stop."""
    for t in range(start, stop):
        here, there = np.uint64(t), np.uint64(t + below(key, t + 2, len(pool) - t))
        swaps[here] = there
        pool[here], pool[there] = pool[there], pool[here]


@helper
def _divides_alike(codes: Array, goes_left: Array, m: int) -> bool:
    """Whether some cut of the codes parts the same rows, on whichever side."""
    far = 1 << 32
    low_left = low_right = far
    high_left = high_right = -far
    for k in range(m):
        unless_right = far * goes_left[k]
        unless_left = far - unless_right
        low_left = min(low_left, codes[k] + unless_left)
        high_left = max(high_left, codes[k] - unless_left)
        low_right = min(low_right, codes[k] + unless_right)
        high_right = max(high_right, codes[k] - unless_right)
    return high_left < low_right or high_right < low_left


@helper
def _exact_cut(ranks: Ranks, feature: int, node: Node, bounded: bool, scratch: SplitScratch) -> tuple[float, int, int]:
    """The cut with the highest bound needs no sort, and is the best if it beats the bound on all the others."""
    bounds = scratch.bounds
    if bounded and max(bounds.second[feature], 0.0) < bounds.best[feature]:
        cut = cut_after(node, scratch.cuts[0], bounds.last_left[feature])
        if max(bounds.second[feature], 0.0) < cut[0] < np.inf:
            return cut
    return best_cut(node, ranks.bits, scratch.cuts)


@helper
def _best_of_batch(
    ranks: Ranks, features: Array, node: Node, best: Split, enough: float, tie: float, scratch: SplitScratch
) -> Split:
    """Go through the features as drawn, until one scores `enough`. A later one must win by more than `tie`.

    The feature with the highest bound is searched first. Its score is a floor that rules out nearly all the others.
    """
    codes, bounds = scratch.cuts[0], scratch.bounds
    table = nearer_codes(ranks, len(node.rows), len(features))
    bounded = len(features) >= _FEWEST_BOUNDED
    floor = max(best.score, 0.0)
    leader = last_read = -1
    leaders_cut = -1.0, 0, 0
    if bounded:
        leader = bound_features(ranks, table, features, node, scratch.lanes, bounds)
    for k in range(-1 if bounded else 0, len(features)):
        feature: Any = leader if k < 0 else np.int64(features[k])
        if bounded and bounds.best[np.uint64(feature)] < floor:
            continue
        if feature != last_read:
            read_feature(table, feature, node.rows, codes)
            last_read = feature
        # Many features part a small node alike, or set its one outlier apart. Only the first can win with that cut.
        one_chance = bounded and max(bounds.second[feature], 0.0) < best.score
        if one_chance and _divides_alike(codes, scratch.goes_left, len(node.rows)):
            continue
        cut = leaders_cut if k >= 0 and feature == leader else _exact_cut(ranks, feature, node, bounded, scratch)
        if k < 0:
            leaders_cut = cut
            floor = max(floor, min(cut[0] - tie, enough))
        elif cut[0] >= 0 and (best.score < 0 or cut[0] > best.score + tie):
            best = Split(cut[0], feature, cut[1], cut[2])
            floor = max(floor, best.score)
            for place in range(len(node.rows)):
                scratch.goes_left[place] = codes[place] <= codes[best.last_left]
            if best.score >= enough:
                break
    return best


@helper
def best_split(ranks: Ranks, key: np.uint64, node: Node, max_features: int, tie: float, scratch: SplitScratch) -> Split:
    """The best split on `max_features` random features, whose sides it leaves in `scratch.goes_left`.

    Scores within `tie` are equal, and the first drawn wins. If none of the features has a cut, drawing goes on until
    one has. Where the search may end early, it goes in batches that double.
    """
    pool, swaps = scratch.pool, scratch.swaps
    enough = max(ceiling(node, max_features, scratch.cuts[1].view(np.float64)) - tie, 0.0)
    batch = max_features
    if enough < np.inf:
        batch = WIDTH if len(node.rows) > 3 else 1
    best = Split(-1.0, np.int64(0), np.int64(0), np.int64(0))  # type: ignore[arg-type]
    drawn: Any = np.int64(0)  # A plain 0 would have the helpers compiled once more, for that constant.
    limit = max_features
    while best.score < enough and drawn < limit:
        stop = min(drawn + batch, limit)
        _draw(key, drawn, stop, pool, swaps)
        best = _best_of_batch(ranks, pool[drawn:stop], node, best, enough, tie, scratch)
        drawn = stop
        batch *= 2
        if drawn == max_features and best.score < 0:
            limit, enough = len(pool), 0.0
    for t in range(drawn):
        pool[swaps[t]] = swaps[t]
        pool[t] = t
    return best
