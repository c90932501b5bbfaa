"""What the Newton solver keeps of one fold from alpha to alpha, besides the working set."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import summing_helper
from widefit._core.simd import aligned_zeros, padded
from widefit.families.likelihood import POINT_LAYERS, Likelihood
from widefit.matrix.pool import padded_block
from widefit.models.linear.nets.inverse_factor import TOGETHER, packed_length
from widefit.models.linear.products import dot

# `Newton.images`, each outputs x width. The first four are the columns times BETA, TRAVEL, STEP and DIRECTION. The
# others are scratch: an eta on trial, the Hessian times an image, and the Hessian times TOGETHER columns.
ETA, TRAVEL_IMAGE, STEP_IMAGE, DIRECTION_IMAGE, TRIAL, CURVED, CURVED_COLUMNS = range(7)
# `Newton.counts`: the active coordinates; whether there is a factor, and whether it is from single precision; the
# coordinates in it; and the iterations that it has cost.
ACTIVE, HAS_FACTOR, IS_FACTOR_SINGLE, FACTORED, FACTOR_AGE = range(_COUNTS := 5)
LARGEST_FACTOR = 2048  # It takes 17 MB. A larger one costs more to keep up than it saves.


class Newton(NamedTuple):
    likelihood: Likelihood
    counts: Array
    images: Array
    point: Array  # the likelihood's, at the present eta
    factored_point: Array  # and where the factor was made
    factored_ridge: Array  # l2 there, and the least ridge term
    factor: Array
    capacity: int  # of the factor
    floor: float  # the size of a gradient that is mere rounding

    @classmethod
    def empty(cls, likelihood: Likelihood, capacity: int, floor: float) -> Newton:
        outputs, n = likelihood.y.shape
        layers = CURVED_COLUMNS + TOGETHER
        space = padded_block((layers + 2 * POINT_LAYERS) * outputs, n).reshape(layers + 2 * POINT_LAYERS, outputs, -1)
        points = space[layers:-POINT_LAYERS], space[-POINT_LAYERS:]
        factor = aligned_zeros(padded(packed_length(capacity)))
        return cls(
            likelihood, np.zeros(_COUNTS, np.int64), space[:layers], *points, np.zeros(2), factor, capacity, floor
        )

    def grown(self) -> Newton:
        """The same state, with more room in the factor."""
        capacity = min(2 * int(self.counts[ACTIVE]), LARGEST_FACTOR)
        factor = aligned_zeros(padded(packed_length(capacity)))
        factor[: len(self.factor)] = self.factor
        return self._replace(factor=factor, capacity=capacity)


@summing_helper
def inner(one: Array, other: Array) -> float:
    result = 0.0
    for output in range(len(one)):
        result += dot(one[output], other[output])
    return result


@summing_helper
def mix(out: Array, one: Array, factor: float, other: Array, other_factor: float) -> None:
    for output in range(len(out)):
        for i in range(out.shape[1]):
            out[output, i] = factor * one[output, i] + other_factor * other[output, i]


@summing_helper
def clear(out: Array) -> None:
    for output in range(len(out)):
        for i in range(out.shape[1]):
            out[output, i] = 0.0
