"""Importances that do not favour features with many distinct values. Both are near zero, of either sign, for noise.

Both are sums over the trees, in the squared unit of the response's scale.
"""

from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, kernel
from widefit.matrix.cells import Cells
from widefit.matrix.ranks import Ranks
from widefit.models.trees.bagging import Response, grow_batches
from widefit.models.trees.draws import Bootstrap, below, derive
from widefit.models.trees.growing import Limits
from widefit.models.trees.nodes import Trees, step

_SHADOW_ORDERS = 10
_MOST_PERMUTED = 4096  # rows of a tree. Each tree takes others, so more would add time and little precision.
_ABREAST = 256
# A walk is at a node, with a row that takes one feature from a donor.
_NODE, _ROW, _FEATURE, _DONOR = range(4)


class _Scratch(NamedTuple):
    parent: Array  # by node; a root is its own
    rows: Array  # those that the tree left out
    path: Array  # of one row, from its leaf up
    unfinished: Array
    own: Array  # the walks of rows with their own values
    detours: Array
    turned: Array  # by feature, zero between rows
    loss: Array  # by row, with its own values

    @classmethod
    def allocate(cls, trees: Trees, n: int, p: int) -> _Scratch:
        parent = np.arange(len(trees.child), dtype=np.uint32)
        inner = np.flatnonzero(trees.child != parent)
        parent[trees.child[inner]] = parent[trees.child[inner] + 1] = inner
        size = n + _ABREAST  # One row has fewer than n detours.
        rows, path, unfinished = np.empty((3, size), np.uint32)
        own, detours = np.empty((2, size, 4), np.uint32)
        return cls(parent, rows, path, unfinished, own, detours, np.zeros(p, np.uint8), np.empty(n))


@helper
def _squared_error(trees: Trees, leaf: int, targets: Array, row: int) -> float:
    loss = 0.0
    for output in range(len(targets)):
        loss += (trees.value[leaf, output] - targets[output, row]) ** 2
    return loss


@helper
def _scored_rows(left_out: Array, weights: Array, rows: Array) -> int:
    """List a tree's out-of-bag rows that have weight, and count them."""
    m = 0
    for i in range(len(weights)):
        rows[m] = i
        m += left_out[i] & (weights[i] > 0)
    return m


@helper
def _start_walk(walks: Array, k: int, node: int, row: int, feature: int, donor: int) -> None:
    walk = walks[np.uint64(k)]
    walk[_NODE] = node
    walk[_ROW] = row
    walk[_FEATURE] = feature
    walk[_DONOR] = donor


@helper
def _descend(trees: Trees, X: Cells, walks: Array, count: int, unfinished: Array) -> None:
    """Take the walks to their leaves, abreast and without branches, so that their waits for memory overlap."""
    for k in range(count):
        unfinished[k] = k
    while count:
        for j in range(count):
            walk = walks[unfinished[j]]
            source = _DONOR if trees.feature[walk[_NODE]] == walk[_FEATURE] else _ROW
            walk[_NODE] = step(trees, walk[_NODE], X, walk[np.uint64(source)])
        kept = 0
        for j in range(count):
            node = walks[unfinished[j], _NODE]
            unfinished[np.uint64(kept)] = unfinished[j]
            kept += trees.child[node] != node
        count = kept


@helper
def _start_detours(trees: Trees, X: Cells, key: np.uint64, k: int, m: int, leaf: int, count: int, at: _Scratch) -> int:
    """Add a walk for each feature whose donor turns the k-th of m rows off its path, from where it first does."""
    depth = 0
    at.path[0] = node = np.uint32(leaf)
    while at.parent[node] != node:
        depth += 1
        at.path[depth] = node = at.parent[node]
    if count + depth > len(at.detours):
        raise IndexError("There is no room for more detours.")
    for level in range(depth, 0, -1):
        node = at.path[np.uint64(level)]
        feature = trees.feature[node]
        other = k + 1 + below(derive(key, -2 - np.int64(feature)), k, m - 1)
        donor = at.rows[np.uint64(other - m * (other >= m))]
        reached = step(trees, node, X, donor)
        turns = (reached != at.path[np.uint64(level - 1)]) & (at.turned[feature] == 0)
        at.turned[feature] |= turns
        _start_walk(at.detours, count, reached, at.rows[k], feature, donor)
        count += turns
    for level in range(depth):
        at.turned[trees.feature[at.path[level + 1]]] = 0
    return count


@kernel
def _add_permuted_loss(
    trees: Trees, X: Cells, targets: Array, weights: Array, left_out: Array, keys: Array, at: _Scratch, out: Array
) -> None:
    for tree in range(len(trees.roots)):
        m = _scored_rows(left_out[tree], weights, at.rows)
        if m < 2:
            continue
        every = (m - 1) // _MOST_PERMUTED + 1
        first = below(keys[tree], -1, every)
        tried = (m - 1 - first) // every + 1
        total = 0.0
        for j in range(tried):
            row = at.rows[first + j * every]
            _start_walk(at.own, j, trees.roots[tree], row, 0, row)
            total += weights[row]
        _descend(trees, X, at.own, tried, at.unfinished)
        count: Any = np.int64(0)
        for j in range(tried):
            leaf, row = at.own[j, _NODE], at.own[j, _ROW]
            at.loss[row] = _squared_error(trees, leaf, targets, row)
            count = _start_detours(trees, X, keys[tree], first + j * every, m, leaf, count, at)
            if count < _ABREAST and j < tried - 1:
                continue
            _descend(trees, X, at.detours, count, at.unfinished)
            for k in range(count):
                leaf, row = at.detours[k, _NODE], at.detours[k, _ROW]
                rise = _squared_error(trees, leaf, targets, row) - at.loss[row]
                out[at.detours[k, _FEATURE]] += rise * weights[row] / total
            count = 0


def add_permuted_loss(
    trees: Trees, X: Cells, response: Response, weights: Array, left_out: Array, keys: Array, out: Array
) -> None:
    """The rise in out-of-bag squared error when a row takes a feature from another out-of-bag row, its donor."""
    scale = response.scale()
    scaled = trees._replace(value=trees.value / scale).tabular()
    targets = np.ascontiguousarray(response.columns[: response.outputs] / scale)
    scratch = _Scratch.allocate(trees, len(weights), len(out))
    _add_permuted_loss(scaled, X, targets, weights, left_out, keys, scratch, out)


def shadow_corrected(
    ranks: Ranks, response: Response, plan: Bootstrap, keys: Array, limits: Limits, n_jobs: int | None
) -> Array:
    """Each feature's impurity decrease less that of its shadow, a reordered copy that competes for the same splits.

    The trees are grown for this alone, since shadows spoil predictions. One order of the rows would let some
    shadows follow the target by chance, so each tenth of the trees gets its own.
    """
    p = len(ranks.mixed)
    decrease = np.zeros(2 * p)
    for part in np.array_split(keys, min(_SHADOW_ORDERS, len(keys))):
        doubled = ranks.with_shadows(np.random.default_rng(part[0]).permutation(ranks.n))
        for grown, _ in grow_batches(doubled, response, plan, part, limits, n_jobs):
            decrease += np.bincount(grown.feature, grown.decrease, minlength=2 * p)
    return decrease[:p] - decrease[p:]
