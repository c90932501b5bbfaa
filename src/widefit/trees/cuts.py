"""The exact best cut of one node on one feature.

A cut that sends weight c and centred target sum s to the left, out of total weight T, scores
s^2 / (c (T - c)). T times the score is the fall in the weighted sum of squares.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from widefit.base import Array
from widefit.jit import helper

_PLACE = 2**32 - 1
_SORT_BY_COUNTING = 40


class Node(NamedTuple):
    """The distinct rows of a node, with their weights and their weighted, centred targets."""

    rows: Array
    weight: Array
    moment: Array
    total: float
    min_leaf: int


@helper
def _sort_keys(sorting: Array, m: int, bits: int) -> int:
    """Sort m distinct keys in sorting[0] on the `bits` above their low 32. Returns the row that ends up with them."""
    keys, spare, counts = sorting[0], sorting[1], sorting[2]
    if m <= _SORT_BY_COUNTING:
        for a in range(m):
            key, place = keys[a], 0
            for k in range(m):
                place += keys[k] < key
            spare[place] = key
        return 1
    passes = (bits + 7) // 8
    digit = (bits + passes - 1) // passes
    mask = (1 << digit) - 1
    for shift in range(32, 32 + bits, digit):
        for bucket in range(mask + 1):
            counts[bucket] = 0
        for k in range(m):
            counts[np.uint64((keys[k] >> shift) & mask)] += 1
        start = 0
        for bucket in range(mask + 1):
            start, counts[bucket] = start + counts[bucket], start
        for k in range(m):
            slot = np.uint64((keys[k] >> shift) & mask)
            spare[np.uint64(counts[slot])] = keys[k]
            counts[slot] += 1
        keys, spare = spare, keys
    return passes % 2


@helper
def best_cut(codes: Array, bits: int, node: Node, min_leaf: int, sorting: Array) -> tuple[float, int, int]:
    """The best score, and the rows on either side of that cut; -1 if there is no cut. The lowest of equals wins."""
    m, total = len(node.rows), node.total
    keys = sorting[0]
    for k in range(m):
        keys[k] = (np.int64(codes[node.rows[k]]) << 32) | k
    keys = sorting[_sort_keys(sorting, m, bits)]
    best, at, to_beat = -1.0, 0, -1.0
    s = c = 0.0
    for k in range(m - min_leaf):
        place = np.uint64(keys[k] & _PLACE)
        s += node.moment[place]
        c += node.weight[place]
        balance = c * (total - c)
        if s * s > to_beat * balance and k + 1 >= min_leaf and keys[k] >> 32 != keys[k + 1] >> 32 and balance > 0:
            best, at = s * s / balance, k
            to_beat = best * (1 + 1e-10)
    return best, np.int64(node.rows[keys[at] & _PLACE]), np.int64(node.rows[keys[at + 1] & _PLACE])  # type: ignore[return-value]


@helper
def best_partition(node: Node) -> float:
    """The best score of any division of a small node that respects the leaf size, visited in Gray-code order."""
    m, best = len(node.rows), 0.0
    members, size, s, c = 0, 0, 0.0, 0.0
    for step in range(1, 1 << (m - 1)):
        k = trailing_zeros(step)
        members ^= 1 << k
        sign = 2 * ((members >> k) & 1) - 1
        size += sign
        s += sign * node.moment[k]
        c += sign * node.weight[k]
        if node.min_leaf <= size <= m - node.min_leaf:
            best = max(best, s * s / (c * (node.total - c)))
    return best
