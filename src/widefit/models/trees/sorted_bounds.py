"""Bounds on the scores of WIDTH features, from sorting the node's rows by each of them.

A row travels through the sort as one non-negative int32. From the top, its 31 bits are

    code (`ranks.bits`) | value (`Layout.value_bits`) | weight (`Layout.weight_bits`)

where the value is a moment in two's complement, or a class. `round_rows` scales both fields to fit.
"""

from typing import NamedTuple

import numpy as np

from widefit._core.jit import helper
from widefit._core.simd import FIELDS, WIDTH, broadcast, load, store, to_float, where
from widefit.matrix.sorting import sort_lanes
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


class Layout(NamedTuple):
    value_bits: int
    weight_bits: int


@helper
def key_layout(code_bits: int, outputs: int) -> Layout:
    """A moment gets two thirds of what the code leaves, and a class as much as it needs."""
    free = 31 - code_bits
    value_bits = free - free // 3 if outputs == 1 else 1
    while outputs > 1 << value_bits:
        value_bits += 1
    return Layout(value_bits, free - value_bits)


@helper
def _pack_keys(node: Node, layout: Layout, lanes: Lanes) -> None:
    keys = lanes.keys
    for k in range(len(node.rows)):
        value = lanes.rounded[k * FIELDS] & ((1 << layout.value_bits) - 1)
        fields = (value << layout.weight_bits) | lanes.rounded[k * FIELDS + 1]
        code = load(keys, k * WIDTH) << (layout.value_bits + layout.weight_bits)
        store(keys, k * WIDTH, code | fields)


@helper
def _sum_class_squares(node: Node, layout: Layout, rounding: Rounding, lanes: Lanes) -> None:
    """Bound the numerator of the cut after each sorted row, three classes to a pass."""
    weight_mask = (1 << layout.weight_bits) - 1
    class_mask = ((1 << layout.value_bits) - 1) << layout.weight_bits
    for k in range(len(node.rows)):
        store(lanes.squares, k * WIDTH, broadcast(np.float32(rounding.slack)))
    for first in range(0, node.outputs, 3):
        c = one = two = three = broadcast(np.int32(0))
        shares = node.shares[first], node.shares[first + 1], node.shares[first + 2]
        for k in range(len(node.rows) - 1):
            key = load(lanes.keys, k * WIDTH)
            weight, label = key & weight_mask, key & class_mask
            c += weight
            one += where(label == first << layout.weight_bits, weight, 0)
            two += where(label == (first + 1) << layout.weight_bits, weight, 0)
            three += where(label == (first + 2) << layout.weight_bits, weight, 0)
            squares = add_class_square(load(lanes.squares, k * WIDTH), one, c, shares[0])
            squares = add_class_square(squares, two, c, shares[1])
            store(lanes.squares, k * WIDTH, add_class_square(squares, three, c, shares[2]))


@helper
def bound_by_sorting(node: Node, layout: Layout, rounding: Rounding, lanes: Lanes) -> None:
    """Takes the codes in `lanes.keys`."""
    m, keys = len(node.rows), lanes.keys
    _pack_keys(node, layout, lanes)
    sort_lanes(keys, m)
    if node.outputs > 1:
        _sum_class_squares(node, layout, rounding, lanes)
    field_bits = layout.value_bits + layout.weight_bits
    s = c = broadcast(np.int32(0))
    leading = no_cut()
    for k in range(m - node.min_leaf):
        key = load(keys, k * WIDTH)
        s += (key << (32 - field_bits)) >> (32 - layout.value_bits)
        c += key & ((1 << layout.weight_bits) - 1)
        if k + 1 < node.min_leaf:
            continue
        squares = square_bound(to_float(s), rounding) if node.outputs == 1 else load(lanes.squares, k * WIDTH)
        next_differs = load(keys, (k + 1) * WIDTH) > key | ((1 << field_bits) - 1)
        bound = where(next_differs, squares / balance_bound(c, rounding), -1.0)
        leading = with_cut(leading, bound, key >> field_bits)
    store_bounds(leading, lanes)
