"""Upper bounds on the best scores of many features, so that few of them need the exact search."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from widefit._core.arrays import Array
from widefit._core.jit import helper
from widefit._core.simd import WIDTH
from widefit.matrix.codes import LINE_BITS, CodeAddresses, Codes, locate_rows, prefetch_lanes, read_lanes
from widefit.matrix.ranks import Ranks
from widefit.models.trees.binned_bounds import bound_by_bins, bound_by_levels, spread_into_records
from widefit.models.trees.cuts import Node
from widefit.models.trees.rounding import SUM_BITS, Lanes, round_rows
from widefit.models.trees.sorted_bounds import Layout, bound_by_sorting, key_layout

_CACHED_ROW_BITS = 2**19  # Rows that span more than about the first cache are read in memory order.
_CACHED_TABLE_BYTES = 2**19  # A table that outgrows the second cache is fetched ahead.
_ROWS_SORTED_FOR_A_BIN = 5  # Where a histogram becomes quicker than a sort.
_FEW_LEVELS = 6  # Up to here, a pass over the rows for each cut is quicker than either.


class Bounds(NamedTuple):
    """By feature."""

    best: Array  # on any cut; negative if there is none
    second: Array  # on any cut but one
    last_left: Array  # that one sends the codes up to this to the left
    marks: Array  # scratch: a bit for each feature, zero between uses
    ordered: Array  # scratch
    reading: CodeAddresses  # scratch

    @classmethod
    def allocate(cls, n: int, p: int) -> Bounds:
        marks, ordered = np.zeros(p // 64 + 1, np.int64), np.zeros(p, np.uint32)
        return cls(np.zeros(p), np.zeros(p), np.zeros(p, np.int32), marks, ordered, CodeAddresses.allocate(n))


@helper
def _put_in_memory_order(features: Array, marks: Array, ordered: Array) -> None:
    for k in range(len(features)):
        marks[features[k] >> 6] |= 1 << (features[k] & 63)
    count = 0
    for word in range(len(marks)):
        bits = marks[word]
        marks[word] = 0
        while bits:
            ordered[count] = word * 64 + trailing_zeros(bits)
            bits &= bits - 1
            count += 1


@helper
def nearer_codes(ranks: Ranks, m: int, features: int) -> Codes:
    """The table by row, if it spares a node of m rows at least half of the cache lines that its features span."""
    by_feature, by_row = ranks.by_feature, ranks.by_row
    lines_by_row = m * min(features, by_row.row_step // LINE_BITS + 1)
    lines_by_feature = features * min(m, by_feature.feature_step // LINE_BITS + 1)
    return by_row if 2 * lines_by_row < lines_by_feature else by_feature


@helper
def bound_features(ranks: Ranks, codes: Codes, features: Array, node: Node, lanes: Lanes, bounds: Bounds) -> int:
    """Set the bounds of the features, and return the feature with the highest."""
    m, p = len(node.rows), len(ranks.mixed)
    visited = features
    if m * codes.row_step > _CACHED_ROW_BITS and codes.row_step > codes.feature_step and len(features) > p // 64:
        _put_in_memory_order(features, bounds.marks, bounds.ordered)
        visited = bounds.ordered[: len(features)]
    few_levels = ranks.shift == 0 and ranks.n_bins <= _FEW_LEVELS
    binned = not few_levels and node.outputs == 1 and m > _ROWS_SORTED_FOR_A_BIN * ranks.n_bins
    layout = key_layout(ranks.bits, node.outputs)
    if layout.weight_bits < 1:  # Millions of rows and hundreds of classes leave no bits for a weight.
        for k in range(len(features)):
            bounds.best[features[k]] = bounds.second[features[k]] = np.inf
        return np.int64(features[0])  # type: ignore[return-value]
    if binned:
        # A histogram keeps the fields apart, so each may be as wide as its sums allow.
        layout = Layout(np.int64(SUM_BITS), np.int64(SUM_BITS))  # type: ignore[arg-type]
    rounding = round_rows(node, layout.value_bits, layout.weight_bits, lanes)
    if binned:
        spread_into_records(m, lanes.rounded)
    words = locate_rows(codes, node.rows, bounds.reading)
    leader, highest = features[0], np.float32(-1)
    for start in range(0, len(visited), WIDTH):
        stop = min(start + WIDTH, len(visited))
        block = visited[start:stop]
        read_lanes(codes, block, m, words, bounds.reading, lanes.keys)
        if stop < len(visited) and len(codes.data) > _CACHED_TABLE_BYTES:
            prefetch_lanes(codes, visited[stop : min(stop + WIDTH, len(visited))], node.rows)
        if few_levels:
            bound_by_levels(ranks, node, rounding, lanes)
        elif binned:
            for lane in range(len(block)):
                lanes.mixed[lane] = ranks.mixed[block[lane]]
                lanes.mixed[WIDTH + lane] = ranks.mixed[block[lane]] >> 32
            bound_by_bins(ranks, node, rounding, lanes)
        else:
            bound_by_sorting(node, layout, rounding, lanes)
        for lane in range(len(block)):
            bounds.best[block[lane]] = lanes.bounds[lane] * rounding.unit
            bounds.second[block[lane]] = lanes.bounds[WIDTH + lane] * rounding.unit
            bounds.last_left[block[lane]] = lanes.last_left[lane]
            if lanes.bounds[lane] > highest:
                leader, highest = block[lane], lanes.bounds[lane]
    return np.int64(leader)  # type: ignore[return-value]
