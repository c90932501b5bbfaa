"""Fitted trees as flat arrays, and sending rows down them."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.checks import require_finite
from widefit._core.jit import helper, kernel
from widefit._runtime.threads import blocks, thread_map
from widefit.matrix.cells import Cells, cell
from widefit.models.records import saved
from widefit.models.trees.growing import Grown

_TYPES = [np.int64, np.uint32, np.uint32, np.float64, np.float64, np.uint32]
_ABREAST = 256  # Below 2^16, as is a tile's height, for the fields of a walk.
_TILE_ROWS = 128
_CELLS_WALKED_AT_ONCE = 2**16
_WALKS_IN_A_CALL = 2**22
_NODE, _SLOT, _FIELD = np.uint64(32), np.uint64(16), np.uint64(0xFFFF)  # two shifts and a mask of a walk
_EVERY_ROW = np.ones((0, 0), dtype=bool)


@saved("trees")
class Trees(NamedTuple):
    """A row goes to node `child` if its value is at most the threshold, else to `child + 1`.

    A leaf is its own child and has an infinite threshold, so a row that reaches it stays there. `value` is a
    number for each node, or a row of numbers such as the shares of the classes.
    """

    roots: Array
    child: Array
    feature: Array
    threshold: Array
    value: Array
    size: Array

    @classmethod
    def from_grown(cls, grown: Grown, X: Cells) -> Trees:
        threshold = np.empty(len(grown.child))
        _place_thresholds(grown, X, threshold)
        value = grown.value[:, 0] if grown.value.shape[1] == 1 else grown.value
        return cls(grown.roots, grown.child, grown.feature, threshold, value, grown.size)

    @classmethod
    def empty(cls) -> Trees:
        return cls(*(np.zeros(0, kind) for kind in _TYPES))

    @classmethod
    def leaf(cls) -> Trees:
        """One tree that predicts 0."""
        return cls(*(np.zeros(1, kind) for kind in _TYPES))._replace(threshold=np.array([np.inf]))

    def tabular(self) -> Trees:
        """With `value` as nodes x columns, which is how kernels take it."""
        return self._replace(value=self.value.reshape(len(self.child), -1))

    def extend(self, more: Trees) -> None:
        """Resizing in place avoids ever holding a large forest twice. No view of these arrays may exist."""
        nodes = len(self.child)
        for field, added in zip(self, more._replace(roots=more.roots + nodes, child=more.child + nodes)):
            start = len(field)
            field.resize((start + len(added), *added.shape[1:]), refcheck=False)
            field[start:] = added

    def add_values(self, X: Cells, sums: Array, wanted: Array = _EVERY_ROW) -> None:
        """Add to each row of `sums` the values of its leaves, in the trees that a trees x rows mask picks."""
        _add_leaf_values(self.tabular(), X, len(sums), wanted, 0, _walk_scratch(), sums)

    def each_value(self, X: Cells, n: int) -> Array:
        """Trees x rows of the value of the leaf, where that is one number."""
        values = np.zeros((len(self.roots) * n, 1))
        _add_leaf_values(self.tabular(), X, n, _EVERY_ROW, n, _walk_scratch(), values)
        return values.reshape(-1, n)

    def predict(self, X: Array, n_jobs: int | None = None) -> Array:
        """The mean of the trees' predictions."""
        n, p = X.shape
        by_row = X.strides[0] >= X.strides[1]
        sums = np.zeros((n, self.value[0].size))
        if not by_row:
            require_finite(X)

        def add(rows: slice) -> None:
            block = X[rows]
            if by_row or block.size <= _CELLS_WALKED_AT_ONCE:  # Checking the rows brings them into the cache.
                block = require_finite(np.ascontiguousarray(block, np.float64))
            self.add_values(block, sums[rows])

        # Each block reads the forest again, so one too large for the cache is given more rows at a time.
        cells = min(max(_CELLS_WALKED_AT_ONCE, len(self.child) // 4), 8 * _CELLS_WALKED_AT_ONCE)
        size = min(_WALKS_IN_A_CALL // len(self.roots), cells // p)
        list(thread_map(add, blocks(n, size if by_row else max(size, _ABREAST)), n_jobs))
        return sums.reshape(n, *self.value.shape[1:]) / len(self.roots)

    def used(self, p: int) -> Array:
        self.check(p)
        return np.bincount(self.feature[self.child != np.arange(len(self.child))], minlength=p) > 0

    def check(self, p: int) -> None:
        """The kernels do not check indices, so trees from a file are checked here."""
        node = np.arange(len(self.child))
        typed = [field.dtype for field in self] == _TYPES
        shapes = {field.shape for field in (self.child, self.feature, self.threshold, self.size)}
        filled = self.value.shape[:1] == node.shape and self.value.ndim <= 2 and self.value.size > 0
        if not (typed and self.roots.ndim == 1 and shapes == {node.shape} and filled):
            raise ValueError("the trees' arrays do not fit together")
        sound = np.where(
            self.child == node, self.threshold == np.inf, (self.child > node) & (self.child < len(node) - 1)
        )
        if not (sound.all() and self.feature.max() < p and 0 <= self.roots.min() <= self.roots.max() < len(node)):
            raise ValueError("a node points outside its tree")


def _walk_scratch() -> Array:
    return np.empty((3, _ABREAST + 1), np.uint64)


@kernel
def _place_thresholds(grown: Grown, X: Cells, threshold: Array) -> None:
    """Halfway between the values on either side, or the lower if they are adjacent doubles."""
    for node in range(len(threshold)):
        low = cell(X, grown.last_left[node], grown.feature[node])
        high = cell(X, grown.first_right[node], grown.feature[node])
        middle = low / 2 + high / 2
        inner = middle if (low <= middle) & (middle < high) else low
        threshold[node] = np.inf if grown.child[node] == node else inner


@helper
def step(trees: Trees, node: int, X: Cells, row: int) -> int:
    goes_right = cell(X, row, trees.feature[node]) > trees.threshold[node]
    return np.uint32(trees.child[node] + goes_right)  # type: ignore[return-value]


@helper
def _finish_walks(trees: Trees, X: Cells, first_row: int, walks: Array, count: int, ends: Array) -> None:
    """Advance the walks abreast and without branches, so that their waits for memory overlap.

    A walk is `node << 32 | slot << 16 | row`, with the row counted from `first_row`. Its leaf goes to ends[slot].
    """
    while count:
        for k in range(count):
            node = np.uint64(step(trees, walks[k] >> _NODE, X, first_row + np.int64(walks[k] & _FIELD)))
            walks[k] = (node << _NODE) | np.uint32(walks[k])
        unfinished = np.uint64(0)
        for k in range(count):
            walk = walks[k]
            node = walk >> _NODE
            ends[(walk >> _SLOT) & _FIELD] = node
            walks[unfinished] = walk
            unfinished += np.uint64(trees.child[node] != node)
        count = np.int64(unfinished)  # type: ignore[assignment]


@kernel
def _add_leaf_values(
    trees: Trees, X: Cells, n: int, wanted: Array, tree_step: int, scratch: Array, sums: Array
) -> None:
    """Add to sums[tree * tree_step + row], for a tile of a few rows and a few trees at a time."""
    walks, ends, rows = scratch[0], scratch[1], scratch[2]
    n_trees = len(trees.roots)
    height = min(n, _TILE_ROWS)
    breadth = _ABREAST // height
    for first_tree in range(0, n_trees, breadth):
        for first_row in range(0, n, height):
            count = np.int64(0)
            for tree in range(first_tree, min(first_tree + breadth, n_trees)):
                root = trees.roots[tree] << 32
                for i in range(min(height, n - first_row)):
                    walks[np.uint64(count)] = root + (count << 16) + i
                    rows[np.uint64(count)] = tree * tree_step + first_row + i
                    count += len(wanted) == 0 or wanted[tree, np.uint64(first_row + i)]
            _finish_walks(trees, X, first_row, walks, count, ends)
            for column in range(sums.shape[1]):
                for slot in range(count):
                    sums[rows[slot], column] += trees.value[ends[slot], column]


@kernel
def add_cut_short(trees: Trees, X: Cells, wanted: Array, stops: Array, path: Array, sums: Array) -> None:
    """For each wanted (tree, row), add to sums[k, row] the prediction under stops[k] = (depth, split size)."""
    for tree in range(len(trees.roots)):
        for i in range(wanted.shape[1]):
            if not wanted[tree, i]:
                continue
            path[0] = trees.roots[tree]
            depth = 0
            while trees.child[path[depth]] != path[depth]:
                path[depth + 1] = step(trees, path[depth], X, i)
                depth += 1
            for k in range(len(stops)):
                end = min(depth, stops[k, 0])
                while end > 0 and trees.size[path[end - 1]] < stops[k, 1]:
                    end -= 1
                sums[k, i] += trees.value[path[end]]
