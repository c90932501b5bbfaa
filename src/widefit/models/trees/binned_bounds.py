"""Bounds on the scores of WIDTH features, from histograms of the node's rows over each feature's bins.

Each takes the codes in `lanes.keys`.
"""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper
from widefit._core.simd import (
    FIELDS,
    WIDTH,
    broadcast,
    larger,
    load,
    load_first,
    load_fourth,
    load_record,
    load_second,
    load_third,
    smaller,
    store,
    to_float,
    where,
)
from widefit.matrix.ranks import Ranks
from widefit.models.trees.cuts import Node
from widefit.models.trees.rounding import (
    Lanes,
    Rounding,
    add_class_square,
    balance_bound,
    no_cut,
    square_bound,
    store_bounds,
    with_cut,
)

_BIN = WIDTH * FIELDS


@helper
def spread_into_records(m: int, rounded: Array) -> None:
    """Turn each row's value and weight into what it adds to its bin: rise, weight, fall and a count of 1."""
    for k in range(m):
        value = rounded[k * FIELDS]
        rounded[k * FIELDS] = max(value, 0)
        rounded[k * FIELDS + 2] = max(-value, 0)
        rounded[k * FIELDS + 3] = 1


@helper
def _fill_bins(m: int, shift: int, lanes: Lanes) -> None:
    """Four lanes are read before any is written, since a load may have to wait for the addresses of earlier stores."""
    keys, table = lanes.keys, lanes.table
    for k in range(m):
        store(keys, k * WIDTH, (load(keys, k * WIDTH) >> shift) * _BIN)
    for k in range(m):
        record = load_record(lanes.rounded, k * FIELDS)
        for lane in range(0, WIDTH, 4):
            at = np.uint64(k * WIDTH + lane)
            starts = keys[at], keys[at + np.uint64(1)], keys[at + np.uint64(2)], keys[at + np.uint64(3)]
            for j in range(4):
                cell = starts[j] + (lane + j) * FIELDS
                store(table, cell, load_record(table, cell) + record)


@helper
def bound_by_bins(ranks: Ranks, node: Node, rounding: Rounding, lanes: Lanes) -> None:
    """For one output. Score the cut after each bin, and bound those inside it by taking only its rows of one sign."""
    m, table, mixed = len(node.rows), lanes.table, lanes.mixed
    _fill_bins(m, ranks.shift, lanes)
    s = c = size = zero = broadcast(np.int32(0))
    leading, within = no_cut(), broadcast(np.float32(-1))
    for b in range(ranks.n_bins):
        rise, weight = load_first(table, b * _BIN), load_second(table, b * _BIN)
        fall, count = load_third(table, b * _BIN), load_fourth(table, b * _BIN)
        for field in range(FIELDS):
            store(table, b * _BIN + field * WIDTH, zero)
        if ranks.shift:
            divisible = (((load(mixed, (b >> 5) * WIDTH) >> (b & 31)) & 1) > 0) & (count > 1)
            divisible = divisible & (size <= m - node.min_leaf - 1) & (size + count > node.min_leaf)
            first = balance_bound(c + rounding.lightest, rounding)
            last = balance_bound(c + weight - rounding.lightest, rounding)
            farthest = square_bound(to_float(larger(s + rise, fall - s)), rounding)
            within = larger(within, where(divisible, farthest / smaller(first, last), -1.0))
        s += rise - fall
        c += weight
        size += count
        allowed = (count > 0) & (size > node.min_leaf - 1) & (size <= m - node.min_leaf)
        bound = where(allowed, square_bound(to_float(s), rounding) / balance_bound(c, rounding), -1.0)
        leading = with_cut(leading, bound, broadcast(np.int32(((b + 1) << ranks.shift) - 1)))
    store_bounds((larger(leading[0], within), larger(leading[1], within), leading[2]), lanes)


@helper
def bound_by_levels(ranks: Ranks, node: Node, rounding: Rounding, lanes: Lanes) -> None:
    """For features with a few values, each in a bin of its own: one pass over the rows for each cut."""
    m, rounded, tallies = len(node.rows), lanes.rounded, lanes.tallies
    zero = broadcast(np.int32(0))
    leading = no_cut()
    last_size = zero
    for level in range(ranks.n_bins - 1):
        s = c = size = zero
        for k in range(m):
            left = load(lanes.keys, k * WIDTH) <= level
            weight = where(left, broadcast(rounded[k * FIELDS + 1]), 0)
            c += weight
            size += where(left, broadcast(np.int32(1)), 0)
            if node.outputs == 1:
                s += where(left, broadcast(rounded[k * FIELDS]), 0)
            else:
                store(tallies, rounded[k * FIELDS] * WIDTH, load(tallies, rounded[k * FIELDS] * WIDTH) + weight)
        squares = square_bound(to_float(s), rounding)
        if node.outputs > 1:
            squares = broadcast(np.float32(rounding.slack))
            for output in range(node.outputs):
                squares = add_class_square(squares, load(tallies, output * WIDTH), c, node.shares[output])
                store(tallies, output * WIDTH, zero)
        allowed = (size > last_size) & (size > node.min_leaf - 1) & (size <= m - node.min_leaf)
        bound = where(allowed, squares / balance_bound(c, rounding), -1.0)
        leading = with_cut(leading, bound, broadcast(np.int32(level)))
        last_size = size
    store_bounds(leading, lanes)
