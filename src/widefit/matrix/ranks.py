"""Each column ranked once, as small integers that keep the order of its values and their ties."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, kernel
from widefit._core.simd import WIDTH, aligned_zeros, padded
from widefit._runtime.threads import blocks, thread_map
from widefit.matrix.base import Matrix
from widefit.matrix.codes import Codes
from widefit.matrix.sorting import sort_lanes

BINS = 64
_CELLS_RANKED_AT_ONCE = 2**15
_MOST_ROWS_IN_LANES = 8191  # The numbers of more rows leave a key too few bits for the value.
_MOVES_FOR_EACH_ROW = 8  # Beyond this an insertion sort is slower than starting afresh.


class Ranks(NamedTuple):
    """A value's code is `bin << shift | place`, where place counts the distinct values below it in its bin."""

    by_feature: Codes
    by_row: Codes  # a second layout, or the first again: which touches less memory depends on the node
    mixed: Array  # for each feature, a bit for each bin that holds more than one value
    n: int
    shift: int
    n_bins: int
    bits: int  # of the highest code

    def table(self) -> Array:
        """The p x n codes."""
        return self.by_feature.read(slice(None), self.n)

    def places(self, features: slice) -> tuple[Array, Array]:
        """Features x rows of each value's place in its sorted column, and of twice its midrank; both from 0."""
        codes = self.by_feature.read(features, self.n).astype(np.uint32)
        places, doubled_midranks = np.empty((2, *codes.shape), np.uint32)
        _count_places(codes, np.empty((2, 1 << self.bits), np.uint32), places, doubled_midranks)
        return places, doubled_midranks

    def with_rows(self) -> Ranks:
        return self._replace(by_row=self.by_feature.by_row(self.n, len(self.mixed)))

    def with_shadows(self, order: Array) -> Ranks:
        """The features, followed by copies of them with the rows in another order."""
        table, p = self.table(), len(self.mixed)
        codes = Codes.zeros(self.n, 2 * p, self.by_feature.row_step)._replace(mask=self.by_feature.mask)
        codes.write(slice(p), table)
        codes.write(slice(p, None), np.take(table, order, axis=1))
        doubled = self._replace(by_feature=codes, by_row=codes, mixed=np.tile(self.mixed, 2))
        return doubled if self.by_row is self.by_feature else doubled.with_rows()


@kernel
def _count_places(codes: Array, tallies: Array, places: Array, doubled_midranks: Array) -> None:
    """A counting sort. `tallies` has two numbers for each code: its next place, and twice its midrank."""
    following, doubled = tallies[0], tallies[1]
    for j in range(len(codes)):
        for code in range(len(following)):
            following[code] = 0
        for code in codes[j]:
            following[code] += 1
        below = 0
        for code in range(len(following)):
            count = following[code]
            following[code], doubled[code] = below, 2 * below + count - 1
            below += count
        for i in range(codes.shape[1]):
            code = codes[j, i]
            places[j, i], doubled_midranks[j, i] = following[code], doubled[code]
            following[code] += 1


@helper
def _finish_order(X: Array, column: int, keys: Array, row_mask: int, order: Array, values: Array) -> int:
    """Insertion-sort a column whose keys are in order. Returns its number of distinct values, or 0 on giving up."""
    n, lane = len(X), column % WIDTH
    moves = 0
    highest = -np.inf
    for k in range(n):
        row = np.uint64(keys[np.uint64(k * WIDTH + lane)] & row_mask)
        value = X[row, np.uint64(column)]
        at = k
        if value < highest:
            while at > 0 and values[at - 1] > value:
                order[at], values[at] = order[at - 1], values[at - 1]
                at -= 1
            moves += k - at
            if moves > _MOVES_FOR_EACH_ROW * n:
                return 0
        else:
            highest = value
        order[np.uint64(at)], values[np.uint64(at)] = row, value
    distinct = 1
    for k in range(n - 1):
        distinct += values[k] != values[np.uint64(k + 1)]
    return distinct


@kernel
def _order_columns(X: Array, row_mask: int, keys: Array, orders: Array, values: Array, distinct: Array) -> None:
    """Sort WIDTH columns at a time on keys that hold the leading bits of a float32 above the row's number.

    A typical value is subtracted first, so that an offset does not use up those bits.
    """
    n, p = X.shape
    floats = keys.view(np.float32)
    for first in range(0, p, WIDTH):
        width = min(WIDTH, p - first)
        for i in range(n):
            for lane in range(width):
                column = np.uint64(first + lane)
                floats[np.uint64(i * WIDTH + lane)] = X[i, column] - X[n >> 1, column]
        for k in range(n * WIDTH):
            ordered = keys[k] ^ ((keys[k] >> 31) & 0x7FFFFFFF)  # As integers, negative floats run backwards.
            keys[k] = (ordered & ~row_mask) | (k >> 4)
        sort_lanes(keys, n)
        for j in range(first, first + width):
            distinct[j] = _finish_order(X, j, keys, row_mask, orders[j], values[j])


@kernel
def _encode(orders: Array, values: Array, distinct: Array, bin_starts: Array, codes: Array, mixed: Array) -> None:
    """A column with few values gets a bin for each. In any other, a value's bin follows from its first position."""
    n, shift = values.shape[1], bin_starts[len(bin_starts) - 1]
    for j in range(len(values)):
        code = bins_mixed = np.int64(0)
        few = distinct[j] <= BINS
        codes[j, orders[j, 0]] = 0
        for k in range(n - 1):
            following = np.uint64(k + 1)
            differs = np.int64(values[j, following] != values[j, k])
            if few:
                code += differs << shift
            else:
                code = max(code + differs, bin_starts[following] * differs)
                bins_mixed |= np.int64(code > bin_starts[following]) << (code >> shift)
            codes[j, orders[j, following]] = code
        mixed[j] = bins_mixed


def _sorted_columns(block: Array) -> tuple[Array, Array, Array]:
    """Each column's order, its values in that order, and their number without repeats."""
    n, p = block.shape
    orders, values, distinct = np.empty((p, n), np.uint32), np.empty((p, n)), np.zeros(p, np.int64)
    if n <= _MOST_ROWS_IN_LANES:
        keys = aligned_zeros((n + 1) * WIDTH, np.int32)
        _order_columns(block, (1 << n.bit_length()) - 1, keys, orders, values, distinct)
    for j in np.flatnonzero(distinct == 0):
        column = np.ascontiguousarray(block[:, j])
        orders[j] = order = np.argsort(column)
        values[j] = column[order]
        distinct[j] = 1 + np.count_nonzero(values[j, 1:] != values[j, :-1])
    return orders, values, distinct


def _small_counts(block: Array) -> Array | None:
    """Whole numbers from 0 to BINS - 1, such as genotypes, serve as their own codes. These are by feature."""
    with np.errstate(invalid="ignore"):
        counts = block.astype(np.uint8)
    return counts.T if counts.max() < BINS and (counts == block).all() else None


def _ranked(X: Matrix, bin_at: Array, shift: int, width: int, n_jobs: int | None) -> Ranks | None:
    """None if some column has more values than codes of this shift and width can tell apart."""
    n, p = X.shape
    codes, mixed = Codes.zeros(n, p, width), np.zeros(p, np.int64)
    bin_starts = np.append(bin_at << shift, shift)

    def encode(features: slice) -> int:
        columns = X.narrow(features)
        block = _small_counts(columns) if shift == 0 else None
        if block is None:
            orders, values, distinct = _sorted_columns(np.require(columns, np.float64, ["C", "W"]))
            block = np.empty_like(orders)
            _encode(orders, values, distinct, bin_starts, block, mixed[features])
            if shift == 0 and distinct.max() > BINS:
                return 1 << width
        codes.write(features, block)
        return int(block.max())

    highest = 1
    for in_block in thread_map(encode, blocks(p, padded(_CELLS_RANKED_AT_ONCE // n + 1)), n_jobs):
        if in_block >> width:
            return None
        highest = max(highest, in_block)
    bits = highest.bit_length()
    codes = codes._replace(mask=(1 << bits) - 1)
    return Ranks(codes, codes, mixed, n, shift, (highest >> shift) + 1, bits)


def _rank_columns(X: Matrix, n_jobs: int | None) -> Ranks:
    n = X.shape[0]
    # Bins are narrow at the ends, where moving a cut by one row changes its gain the most.
    bin_at = (np.arcsin(np.sqrt(np.arange(n) / n)) * (2 * BINS / np.pi)).astype(np.int64)
    shift = max(int(np.bincount(bin_at).max() - 1).bit_length(), 1)
    width = next(width for width in (8, 16, 32) if BINS << shift <= 1 << width)
    # Genotypes and small counts need a bin for each value and no more. The first column says where to start.
    layouts = (0, 2), (0, 8), (shift, width)
    levels = len(np.unique(X.narrow(slice(1))))
    attempts = (_ranked(X, bin_at, *layout, n_jobs) for layout in layouts[(levels > 4) + (levels > BINS) :])
    return next(filter(None, attempts))


def ranks_of(matrix: Matrix, n_jobs: int | None = None) -> Ranks:
    """The one sort of a matrix's columns, which makes doubles of only a few of them at a time."""
    return matrix.cached("ranks", lambda: _rank_columns(matrix, n_jobs))


def sorted_columns(matrix: Matrix, features: slice) -> Array:
    """Features x rows of the values in rising order."""
    places = ranks_of(matrix).places(features)[0]
    values = np.empty(places.shape)
    np.put_along_axis(values, places, matrix.dense(features).T, axis=1)
    return values
