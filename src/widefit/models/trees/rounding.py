"""A node's rows as integers, for bounds on the scores of WIDTH features at once.

Weights are rounded down, so the product of a cut's two sides is never too large. Moments are rounded to the nearest
integer, and every sum of them is widened by the most that this can have changed it. No sum of either passes 2^30.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper
from widefit._core.simd import (
    FIELDS,
    WIDTH,
    absolute,
    aligned_zeros,
    broadcast,
    larger,
    multiply_add,
    smaller,
    store,
    to_float,
    where,
)
from widefit.matrix.ranks import BINS
from widefit.models.trees.cuts import Node

SUM_BITS = 30
_LARGEST_SUM = 2.0**SUM_BITS
_FLOAT32_MARGIN = 1.0001  # Raises a bound past what its few operations in float32 can lose.
_FLOAT32_ERROR = 1e-6  # The relative error allowed for each number that becomes a float32.
_CLASS_MARGIN = 5e-4  # The a of `round_rows`: a smaller one tightens high bounds and loosens low ones.


class Lanes(NamedTuple):
    """Scratch space for bounding WIDTH features, one in each lane."""

    rounded: Array  # FIELDS numbers for each place: value, weight, and two that are free
    keys: Array  # a vector for each place, and one more
    squares: Array  # a vector for each place
    table: Array  # BINS x WIDTH cells, zero between uses
    tallies: Array  # a vector for each class, zero between uses
    mixed: Array  # each lane's mixed bins: the low 32, then the high 32
    bounds: Array  # each lane's highest bound on a cut, or -1 if it has no cut; then each lane's second highest
    last_left: Array  # each lane's highest code on the left of the cut with the highest bound

    @classmethod
    def allocate(cls, n: int, outputs: int) -> Lanes:
        return cls(
            np.zeros(n * FIELDS, np.int32),
            aligned_zeros((n + 1) * WIDTH, np.int32),
            aligned_zeros(n * WIDTH, np.float32),
            aligned_zeros(BINS * WIDTH * FIELDS, np.int32),
            aligned_zeros(outputs * WIDTH, np.int32),
            np.zeros(2 * WIDTH, np.int32),
            np.zeros(2 * WIDTH, np.float32),
            np.zeros(WIDTH, np.int32),
        )


class Rounding(NamedTuple):
    unit: float  # the score that a bound of 1 stands for
    slack: float  # what rounding may have taken from a sum of moments or, for classes, from a sum of their squares
    total: int  # of the rounded weights
    lightest: int


@helper
def _round_moments(node: Node, bits: int, rounded: Array) -> tuple[float, float]:
    """Write moments that fit in `bits` with their sign. Returns the scale and the slack."""
    largest = spread = 0.0
    for k in range(len(node.rows)):
        largest = max(largest, abs(node.moment[0, k]))
        spread += abs(node.moment[0, k])
    scale = min(((1 << (bits - 1)) - 1) / largest, _LARGEST_SUM / spread)
    net = gross = 0.0
    for k in range(len(node.rows)):
        scaled = node.moment[0, k] * scale
        rounded[k * FIELDS] = np.rint(scaled)
        net += np.rint(scaled) - scaled
        gross += abs(np.rint(scaled) - scaled)
    return scale, (gross + abs(net)) / 2 + _FLOAT32_ERROR


@helper
def round_rows(node: Node, value_bits: int, weight_bits: int, lanes: Lanes) -> Rounding:
    """Write each row's value, which is its moment or its class, and its weight.

    Weights are scaled by a power of two, so that a bootstrap's whole numbers lose nothing.
    """
    m = len(node.rows)
    heaviest = 0.0
    for k in range(m):
        heaviest = max(heaviest, node.weight[k])
    weight_scale = math.ldexp(0.5, math.frexp(min(((1 << weight_bits) - 1) / heaviest, _LARGEST_SUM / node.total))[1])
    total, lightest = 0, 1 << weight_bits
    for k in range(m):
        weight = int(node.weight[k] * weight_scale)
        lanes.rounded[k * FIELDS + 1] = weight
        total += weight
        lightest = min(lightest, weight)
    if node.outputs > 1:
        for k in range(m):
            lanes.rounded[k * FIELDS] = node.label[k]
        # Weight e, lost to rounding, moves the classes' sums by at most 2e. And (s + d)^2 <= (1 + a) (s^2 + d^2 / a).
        distance = 2 * (node.total * weight_scale * (1 + _FLOAT32_ERROR) - total)
        return Rounding(1 + 2 * _CLASS_MARGIN, distance**2 / _CLASS_MARGIN, total, lightest)
    scale, slack = _round_moments(node, value_bits, lanes.rounded)
    return Rounding((weight_scale / scale) ** 2 * _FLOAT32_MARGIN, slack, total, lightest)


@helper
def no_cut() -> Any:
    """Each lane's highest bound so far, its second highest, and the last code on the left of the highest."""
    return broadcast(np.float32(-1)), broadcast(np.float32(-1)), broadcast(np.int32(0))


@helper
def with_cut(leading: Any, bound: Any, code: Any) -> Any:
    best, second, last_left = leading
    return larger(best, bound), larger(second, smaller(best, bound)), where(bound > best, code, last_left)


@helper
def store_bounds(leading: Any, lanes: Lanes) -> None:
    store(lanes.bounds, 0, leading[0])
    store(lanes.bounds, WIDTH, leading[1])
    store(lanes.last_left, 0, leading[2])


@helper
def square_bound(s: Any, rounding: Rounding) -> Any:
    widened = absolute(s) + rounding.slack
    return widened * widened


@helper
def add_class_square(squares: Any, own: Any, c: Any, share: float) -> Any:
    """Add the squared sum of a class's moments on the left, where it has weight `own` out of c."""
    s = multiply_add(to_float(c), -share, to_float(own))
    return multiply_add(s, s, squares)


@helper
def balance_bound(c: Any, rounding: Rounding) -> Any:
    return to_float(c) * to_float(broadcast(np.int32(rounding.total)) - c)
