"""Fitted trees as flat arrays, and sending rows down them."""

from typing import NamedTuple

import numpy as np

from widefit.base import Array
from widefit.jit import helper, kernel
from widefit.threads import blocks, thread_map
from widefit.trees.growing import Grown

_ABREAST = 96
_WALKS_IN_A_CALL = 2**20


class Trees(NamedTuple):
    """A row goes to node `child` if its value is at most the threshold, else to `child + 1`.

    A leaf is its own child and has an infinite threshold, so a row that reaches it stays there.
    """

    roots: Array
    child: Array
    feature: Array
    threshold: Array
    value: Array
    size: Array

    @classmethod
    def from_grown(cls, grown: Grown, X: Array) -> "Trees":
        inner = np.flatnonzero(grown.child != np.arange(len(grown.child)))
        low, high = X[grown.last_left[inner], grown.feature[inner]], X[grown.first_right[inner], grown.feature[inner]]
        middle = low / 2 + high / 2
        threshold = np.full(len(grown.child), np.inf)
        threshold[inner] = np.where((low <= middle) & (middle < high), middle, low)
        return cls(
            grown.roots, grown.child.copy(), grown.feature.copy(), threshold, grown.value.copy(), grown.size.copy()
        )

    @classmethod
    def join(cls, parts: list["Trees"]) -> "Trees":
        start = 0
        for part in parts:
            part.roots[:] += start
            part.child[:] += start
            start += len(part.child)
        return cls(*(np.concatenate(field) for field in zip(*parts)))

    def predict(self, X: Array, n_jobs: int | None = None) -> Array:
        """The mean of the trees' predictions."""
        sums = np.zeros(len(X))

        def add(rows: slice) -> None:
            block = np.ascontiguousarray(X[rows]) if X[rows].size < _WALKS_IN_A_CALL else X[rows]
            _add_predictions(self, block, *np.empty((2, _ABREAST), np.uint32), sums[rows])

        list(thread_map(add, blocks(len(X), max(_ABREAST, _WALKS_IN_A_CALL // len(self.roots))), n_jobs))
        return sums / len(self.roots)

    def check(self, p: int) -> None:
        """The kernels do not check indices, so trees from a file are checked here."""
        node = np.arange(len(self.child))
        typed = [field.dtype for field in self] == [np.int64, np.uint32, np.uint32, float, float, np.uint32]
        if not (typed and self.roots.ndim == 1 and all(field.shape == node.shape for field in self[1:])):
            raise ValueError("the trees' arrays do not fit together")
        sound = np.where(
            self.child == node, self.threshold == np.inf, (self.child > node) & (self.child < len(node) - 1)
        )
        if not (sound.all() and self.feature.max() < p and 0 <= self.roots.min() <= self.roots.max() < len(node)):
            raise ValueError("a node points outside its tree")


@helper
def step(trees: Trees, node: int, row: Array) -> int:
    return np.uint32(trees.child[node] + (row[trees.feature[node]] > trees.threshold[node]))  # type: ignore[return-value]


@kernel
def _add_predictions(trees: Trees, X: Array, at: Array, moving: Array, sums: Array) -> None:
    """A block of rows descends abreast and without branches, so that their waits for memory overlap."""
    for first in range(0, len(X), _ABREAST):
        block = X[first : first + _ABREAST]
        for root in trees.roots:
            for k in range(len(block)):
                at[k], moving[k] = root, k
            count = len(block)
            while count:
                still = np.uint64(0)
                for k in range(count):
                    i = moving[k]
                    node = step(trees, at[i], block[i])
                    moving[still] = i
                    still += np.uint64(node != at[i])
                    at[i] = node
                count = np.int64(still)  # type: ignore[assignment]
            for k in range(len(block)):
                sums[first + k] += trees.value[at[k]]


@kernel
def add_cut_short(trees: Trees, X: Array, wanted: Array, stops: Array, path: Array, sums: Array) -> None:
    """For each wanted (tree, row), add to sums[k, row] the prediction under stops[k] = (depth, split size)."""
    for tree in range(len(trees.roots)):
        for i in range(len(X)):
            if not wanted[tree, i]:
                continue
            path[0], depth = trees.roots[tree], 0
            while trees.child[path[depth]] != path[depth]:
                path[depth + 1] = step(trees, path[depth], X[i])
                depth += 1
            for k in range(len(stops)):
                end = min(depth, stops[k, 0])
                while end > 0 and trees.size[path[end - 1]] < stops[k, 1]:
                    end -= 1
                sums[k, i] += trees.value[path[end]]
