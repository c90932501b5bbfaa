"""Growing trees.

A node's key is derived from its parent's, so its split depends only on its rows and its place in the tree.
A tree limited in depth or split size is therefore the unlimited tree cut short.
"""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, kernel
from widefit.matrix.ranks import Ranks
from widefit.models.trees.cuts import TIE, Node
from widefit.models.trees.draws import derive
from widefit.models.trees.moments import Moments, describe_classes, describe_numbers
from widefit.models.trees.splits import SplitScratch, best_split


class Limits(NamedTuple):
    max_features: int
    max_depth: int
    min_split: int
    min_leaf: int
    min_decrease: float


class Grown(NamedTuple):
    """The nodes of several trees. Children are adjacent, and a leaf is its own child."""

    roots: Array
    child: Array
    feature: Array
    last_left: Array  # the rows whose values enclose the threshold
    first_right: Array
    size: Array  # distinct rows
    value: Array  # nodes x columns: weighted means, or the shares of the classes
    decrease: Array  # the fall in the tree's mean squared error, summed over the outputs


class _Stack(NamedTuple):
    rows: Array
    spare: Array
    pending: Array  # node, first row, depth
    keys: Array
    moments: Moments


@helper
def _partition(rows: Array, goes_left: Array, spare: Array) -> int:
    """Move the left rows to the front, keeping their order, and count them."""
    left = right = np.int64(0)
    for k in range(len(rows)):
        row = rows[k]
        rows[np.uint64(left)] = spare[np.uint64(right)] = row
        left += np.int64(goes_left[k])
        right += 1 - np.int64(goes_left[k])
    for k in range(right):
        rows[left + k] = spare[k]
    return left  # type: ignore[return-value]


@helper
def _push(stack: _Stack, top: int, node: int, first: int, depth: int, key: np.uint64) -> None:
    stack.pending[top, 0] = node
    stack.pending[top, 1] = first
    stack.pending[top, 2] = depth
    stack.keys[top] = key


@helper
def _require_room(out: Grown, nodes: int) -> None:
    if nodes > len(out.child):
        raise IndexError("There is no room for more nodes.")


@kernel
def _grow(
    ranks: Ranks,
    responses: Array,
    outputs: int,
    bags: Array,
    keys: Array,
    limits: Limits,
    scratch: SplitScratch,
    stack: _Stack,
    out: Grown,
) -> int:
    """Grow a tree on each bag, depth first. Returns the number of nodes written."""
    weight, moment, label, shares, _ = stack.moments
    used = 0
    for tree in range(len(keys)):
        bag, response = bags[tree], responses[tree % len(responses)]
        m, bag_weight = 0, 0.0
        for row in range(len(bag)):
            stack.rows[m] = row
            m += bag[row] > 0
            bag_weight += bag[row]
        _require_room(out, used + 1)
        out.roots[tree], out.size[used] = used, m
        _push(stack, 0, used, 0, 0, derive(keys[tree], np.int64(0)))
        used += 1
        top = 0
        while top >= 0:
            at, first, depth, key = stack.pending[top, 0], stack.pending[top, 1], stack.pending[top, 2], stack.keys[top]
            top -= 1
            m = out.size[at]
            rows = stack.rows[first : first + m]
            out.child[at] = at
            if outputs == 1:
                total, squares, varying = describe_numbers(rows, bag, response, stack.moments, out.value[at])
            else:
                total, squares, varying = describe_classes(rows, bag, response[0], stack.moments, out.value[at])
            if varying == 0 or depth >= limits.max_depth or m < max(limits.min_split, 2 * limits.min_leaf):
                continue
            # The indicators of two classes mirror each other, so one of them gives half the score.
            copies = 2 if varying == 2 else 1
            node = Node(rows, weight, moment, varying // copies, label, shares, total, limits.min_leaf)
            split = best_split(ranks, key, node, limits.max_features, TIE * squares / total, scratch)
            decrease = copies * split.score * total / bag_weight
            if split.score < 0 or decrease < limits.min_decrease:
                continue
            _require_room(out, used + 2)
            out.child[at], out.feature[at], out.decrease[at] = used, split.feature, decrease
            out.last_left[at], out.first_right[at] = rows[split.last_left], rows[split.first_right]
            left = _partition(rows, scratch.goes_left, stack.spare)
            for side in range(2):
                top += 1
                _push(stack, top, used, first + side * left, depth + 1, derive(key, side))
                out.size[used] = m - left if side else left
                used += 1
    return used


class Grower:
    """Grows trees on one set of ranks. It holds scratch space, so each thread needs its own.

    A response is columns x rows. With one output, its first column decides the splits and nodes hold the means of
    all. With several, its one column holds each row's class, and nodes hold the shares of the classes.
    """

    def __init__(self, ranks: Ranks, limits: Limits, outputs: int) -> None:
        n = ranks.n
        self.ranks = ranks
        self.limits = limits
        self.outputs = outputs
        self._scratch = SplitScratch.allocate(n, len(ranks.mixed), outputs)
        rows, spare = np.empty((2, n + 1), np.uint32)
        pending, keys = np.empty((n + 1, 3), np.int64), np.empty(n + 1, np.uint64)
        self._stack = _Stack(rows, spare, pending, keys, Moments.allocate(n, outputs))

    def grow(self, responses: Array, bags: Array, keys: Array) -> Grown:
        """A tree for each key, on its row of weights in `bags`. There is one response for each tree, or one for all."""
        capacity = min(2 * int(np.count_nonzero(bags)) + len(bags), len(bags) << min(self.limits.max_depth + 1, 32))
        roots, value = np.empty(len(bags), np.int64), np.empty((capacity, max(responses.shape[1], self.outputs)))
        child, feature, last_left, first_right, size = np.zeros((5, capacity), np.uint32)
        out = Grown(roots, child, feature, last_left, first_right, size, value, np.zeros(capacity))
        used = _grow(self.ranks, responses, self.outputs, bags, keys, self.limits, self._scratch, self._stack, out)
        return Grown(out.roots, *(field[:used] for field in out[1:]))
