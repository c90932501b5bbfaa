"""The working set of the Newton solver.

Each coordinate has a place, which is a column of `table` and of `indices`. The active coordinates come first, in the
order of the factor. The column of a coordinate is SCALE z + SHIFT, for the column z of the pool, so it is centred
without being stored. An intercept has SCALE 0 and SHIFT 1.

    `indices`
    POSITION        in the batch's coordinates
    START, LENGTH   of z in the pool's values
    SINGLE_START    of z in its single-precision values
    OUTPUT          the row of eta that the coordinate acts on

    `table`, moved with the coordinate
    SCALE, SHIFT
    SINGLE_SCALE    SCALE for the single-precision z, which has unit length
    W1, W2          the weights in the penalty; zero for an unpenalised coordinate
    BETA            the coefficient
    SIGN            the sign that it is held to; zero if there is no lasso penalty on it
    TRAVEL          its change since the last alpha
    STEP            its change in the last iteration
    GRADIENT        the column's product with the residual, when that was last found
    DIRECTION       of the present line search

    `table`, scratch
    SLOPE           GRADIENT less the penalty's derivative; zero at the optimum
    STEP_LIMIT      how far along DIRECTION the coefficient reaches zero
    CARRY           the row that rotations carry while a coordinate leaves the factor
    PIVOT           the squared pivots of the coordinates that have just entered
    BORDERS         their rows of the Hessian, and SOLVED_BORDERS; TOGETHER rows each
"""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, kernel, summing_helper
from widefit.matrix.pool import SingleColumns, Storage
from widefit.models.linear.nets.inverse_factor import TOGETHER

POSITION, START, LENGTH, SINGLE_START, OUTPUT = range(INDEX_ROWS := 5)
SCALE, SHIFT, SINGLE_SCALE, W1, W2, BETA, SIGN, TRAVEL, STEP, GRADIENT, DIRECTION = range(MOVED_ROWS := 11)
SLOPE, STEP_LIMIT, CARRY, PIVOT, BORDERS = range(MOVED_ROWS, MOVED_ROWS + 5)
SOLVED_BORDERS = BORDERS + TOGETHER
TABLE_ROWS = SOLVED_BORDERS + TOGETHER
FIRST = np.int64(0)  # the first place. Given a plain 0, Numba would compile a helper once more for that value.


class FeatureTable(NamedTuple):
    """What one fold knows of each feature."""

    mean: Array
    inverse_deviation: Array
    w1: Array
    w2: Array
    penalised: Array


class WorkingColumns(NamedTuple):
    values: Array  # these four are the pool's
    single_values: Array
    rows: Array
    is_dense: bool
    n: int
    indices: Array
    table: Array  # It lasts from batch to batch, and is wider than `indices`.
    picked: Array  # scratch: some places
    single_vectors: Array  # scratch: TOGETHER x 1 x width


@kernel
def lay_out(
    work: WorkingColumns,
    coordinates: Array,
    active: int,
    outputs: int,
    features: FeatureTable,
    storage: Storage,
    single: SingleColumns,
) -> float:
    """Fill in a batch's coordinates, of which the active are in their places already. Returns the top SINGLE_SCALE."""
    indices, table = work.indices, work.table
    p, slopes = len(features.mean), outputs * len(features.mean)
    largest = 0.0
    for place, coordinate in enumerate(coordinates):
        is_slope = coordinate < slopes
        output, j = divmod(coordinate, p) if is_slope else (coordinate - slopes, coordinate % p)
        indices[POSITION, place] = place
        indices[START, place] = storage.starts[j]
        indices[LENGTH, place] = work.n if work.is_dense else storage.starts[j + 1] - storage.starts[j]
        indices[SINGLE_START, place] = single.starts[j]
        indices[OUTPUT, place] = output
        scale = features.inverse_deviation[j] if is_slope else 0.0
        table[SCALE, place] = scale
        table[SHIFT, place] = -scale * features.mean[j] if is_slope else 1.0
        table[SINGLE_SCALE, place] = scale * single.lengths[j]
        table[W1, place] = features.w1[j] if is_slope and features.penalised[j] else 0.0
        table[W2, place] = features.w2[j] if is_slope and features.penalised[j] else 0.0
        for row in range(BETA, MOVED_ROWS if place >= active else BETA):
            table[row, place] = 0.0
        largest = max(largest, table[SINGLE_SCALE, place])
    return largest


@summing_helper
def swap(work: WorkingColumns, one: int, other: int) -> None:
    indices, table = work.indices, work.table
    for row in range(INDEX_ROWS):
        indices[row, one], indices[row, other] = indices[row, other], indices[row, one]
    for row in range(MOVED_ROWS):
        table[row, one], table[row, other] = table[row, other], table[row, one]


@helper
def _rotate(values: Array) -> None:
    first = values[0]
    for k in range(len(values) - 1):
        values[k] = values[k + 1]
    values[len(values) - 1] = first


@summing_helper
def move_to_end(work: WorkingColumns, place: int, stop: int) -> None:
    """Keeping the order of the others."""
    for row in range(INDEX_ROWS):
        _rotate(work.indices[row, place:stop])
    for row in range(MOVED_ROWS):
        _rotate(work.table[row, place:stop])
