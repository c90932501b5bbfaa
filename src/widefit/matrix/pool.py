"""The columns of the working sets, laid out for kernels. Folds share them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import summing_helper, summing_kernel
from widefit._core.simd import DOUBLES, aligned_zeros, padded
from widefit._runtime.threads import blocks

SHORTEST = 1e-155  # The squares of smaller numbers underflow, so a column of zeros is given this length.


class Storage(NamedTuple):
    """Columns of Z. That of feature j starts at values[starts[j]].

    A dense column starts on a cache line and is padded with zeros, and `rows` is empty. A sparse one ends at
    starts[j + 1], and `rows` has the row of each value.
    """

    values: Array
    starts: Array
    rows: Array
    width: int  # the padded length of a dense column, or 0 if the columns are sparse

    @classmethod
    def of_block(cls, block: Array, slots: Array) -> Storage:
        return cls(block.reshape(-1), slots * block.shape[1], np.empty(0, np.int32), block.shape[1])


def padded_block(features: int, n: int) -> Array:
    width = -(-n // DOUBLES) * DOUBLES
    return aligned_zeros(features * width).reshape(features, width)


def single_block(features: int, n: int) -> Array:
    return aligned_zeros(features * padded(n), np.float32).reshape(features, padded(n))


@summing_helper
def round_column(column: Array, single: Array) -> float:
    """Divide it by its length, which is returned, so that any units fit single precision."""
    squares = 0.0
    for i in range(len(column)):
        squares += column[i] * column[i]
    length = min(max(np.sqrt(squares), SHORTEST), 1 / SHORTEST)
    inverse = 1 / length
    for i in range(len(column)):
        single[i] = column[i] * inverse
    return length


@summing_kernel
def round_to_single(block: Array, single: Array, lengths: Array) -> None:
    for j in range(len(block)):
        lengths[j] = round_column(block[j], single[j])


class SingleColumns(NamedTuple):
    """The columns of a `Storage` over their lengths, in single precision. Both arrays are by feature."""

    values: Array
    starts: Array
    lengths: Array

    @classmethod
    def of_block(cls, block: Array, slots: Array, lengths: Array) -> SingleColumns:
        return cls(block.reshape(-1), slots * block.shape[1], lengths)


class Pool:
    """One that holds every column from the start. The copy in single precision is made when first asked for."""

    def __init__(self, storage: Storage, single: Callable[[], SingleColumns]) -> None:
        self.storage = storage
        self._make_single = single

    def single(self) -> SingleColumns:
        return self._make_single()

    def load(self, working_sets: Iterable[Array]) -> None:
        """Make the columns of these features (modulo their number) available, perhaps in place of all others."""


class LoadedPool(Pool):
    """One that makes columns dense as they are needed."""

    def __init__(self, take: Callable[[Array], Array], shape: tuple[int, int]) -> None:
        self._take = take
        self._n, self._p = shape
        self._reset(0)

    def _reset(self, capacity: int) -> None:
        self._block, self._single_block = padded_block(capacity, self._n), single_block(capacity, self._n)
        absent = np.full(self._p, -1)
        self.storage = Storage.of_block(self._block, absent)
        self._single = SingleColumns.of_block(self._single_block, absent, np.empty(self._p))
        self._filled = 0

    def load(self, working_sets: Iterable[Array]) -> None:
        needed = np.concatenate(list(working_sets)) % self._p
        missing = np.unique(needed[self.storage.starts[needed] < 0])
        if self._filled + len(missing) > len(self._block):
            missing = np.unique(needed)
            self._reset(0)  # The old columns are freed before the new are made.
            self._reset(min(self._p, max(3 * len(missing) // 2, 2**20 // self._n)))
        for part in blocks(len(missing), 2**18 // self._n):
            features = missing[part]
            start, stop = self._filled, self._filled + len(features)
            lengths = np.empty(len(features))
            self._block[start:stop, : self._n] = self._take(features)
            round_to_single(self._block[start:stop], self._single_block[start:stop], lengths)
            self.storage.starts[features] = np.arange(start, stop) * self._block.shape[1]
            self._single.starts[features] = np.arange(start, stop) * self._single_block.shape[1]
            self._single.lengths[features] = lengths
            self._filled = stop

    def single(self) -> SingleColumns:
        return self._single
