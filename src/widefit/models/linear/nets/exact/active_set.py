"""The exact solver's active set, and features joining and leaving it.

`ActiveSet.table` has a column for each active feature, in the order of the factor, and these rows:

    kept, and moved when a feature leaves
    BETA            the coefficient; zero past the last active feature
    SIGNED_W1       w1 times the sign that the coefficient is held to
    W2              the weight in the ridge term
    RIDGE           l2 w2 at the present alpha
    FACTORED_RIDGE  l2 w2 as it was when the feature entered the factor
    GRADIENT        the column's product with the residual
    SLOPE           GRADIENT less the penalty's derivative; zero at the optimum

    of one descent
    SOLVED_SLOPE    the factor's solution for SLOPE, which is Newton's step if the factor is up to date
    DIRECTION       the conjugate direction
    IMAGE           the factored matrix times DIRECTION

    scratch
    STEP_LIMIT      how far along DIRECTION the coefficient reaches zero
    CARRY           the row that rotations carry while a feature leaves the factor
    PIVOT           the squared pivots of the features that have just entered
    BORDERS         their products with the active columns, and SOLVED_BORDERS; TOGETHER rows each
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, summing_helper
from widefit._core.simd import DOUBLES, WIDTH, aligned_zeros, padded
from widefit.matrix.pool import Pool
from widefit.models.linear.design import Columns
from widefit.models.linear.nets import inverse_factor
from widefit.models.linear.nets.inverse_factor import TOGETHER, packed_length
from widefit.models.linear.nets.screening import TOLERANCE, rounding_bound
from widefit.models.linear.products import Four, add_four, add_multiple, dot, four_by_two_dots, four_dots

ROUNDING = 1e-14  # of a gradient, for each unit of the coefficients' total size
_DEPENDENT = 1e-9  # A column with a smaller squared pivot lies in the span of the active ones.
# An elastic net may have many dependent columns, so its ridge term has a floor, and a higher one in the factor.
LEAST_RIDGE, LEAST_FACTORED = 1e-13, 1e-9
_ROWS_IN_CACHE = 768  # Four columns of this length stay in the first-level cache.

BETA, SIGNED_W1, W2, RIDGE, FACTORED_RIDGE, GRADIENT, SLOPE = range(_KEPT_ROWS := 7)
SOLVED_SLOPE, DIRECTION, IMAGE, STEP_LIMIT, _CARRY, _PIVOT, _BORDERS = range(_KEPT_ROWS, _KEPT_ROWS + 7)
_SOLVED_BORDERS = _BORDERS + TOGETHER
_TABLE_ROWS = _SOLVED_BORDERS + TOGETHER
# `ActiveSet.counts`. The factor's age is the number of extra solves that it has cost since it was made.
ACTIVE, INACTIVE, FACTOR_AGE = range(3)


class WorkingSet(NamedTuple):
    """The features that may be active in one batch, which the solver knows by their positions here."""

    values: Array  # the pool's
    starts: Array
    single_values: Array
    single_starts: Array
    inverse: Array
    w1: Array
    w2: Array
    single_scale: Array  # turns a product in single precision into a gradient over w1
    inactive: Array  # positions
    violators: Array  # places in `inactive`
    violations: Array  # for each violator, its gradient and by how much that exceeds the penalty

    @classmethod
    def of(cls, pool: Pool, features: Array, inverse: Array, w1: Array, w2: Array) -> WorkingSet:
        storage, single = pool.storage, pool.single()
        inverse, w1 = inverse[features], w1[features]
        columns = storage.values, storage.starts[features], single.values, single.starts[features]
        scratch = np.empty_like(features), np.empty_like(features), np.empty((len(features), 2))
        return cls(*columns, inverse, w1, w2[features], inverse * single.lengths[features] / w1, *scratch)


class ActiveSet(NamedTuple):
    """One fold's state, kept from one alpha to the next. Its columns have the training rows only."""

    rows: Array
    root: Array
    basis: Array
    target: Array
    counts: Array
    positions: Array  # of the active features in the working set; its length is the capacity
    slots: Array  # where each active feature is in `block`; the free slots follow
    table: Array
    block: Array  # the active columns, padded
    factor: Array
    residual: Array
    single_residual: Array  # weighted as in a batch

    @classmethod
    def empty(cls, columns: Columns, capacity: int) -> ActiveSet:
        rows = np.flatnonzero(columns.root)
        width, places = padded(len(rows)), padded(capacity + 4)
        ends = np.cumsum([0, _TABLE_ROWS * places, places * width, padded(packed_length(capacity)), width]).tolist()
        space = aligned_zeros(ends[-1])
        table, block, factor, residual = (space[start:stop] for start, stop in pairwise(ends))
        fold = rows, columns.root[rows], columns.basis.take(rows, axis=1), columns.target[rows]
        indices = np.zeros(3, np.int64), np.zeros(capacity, np.int64), np.arange(places)
        tables = table.reshape(-1, places), block.reshape(places, width), factor
        return cls(*fold, *indices, *tables, residual, aligned_zeros(padded(len(columns.root)), np.float32))

    def active_positions(self) -> Array:
        return self.positions[: self.counts[ACTIVE]]


@helper
def ridge_term(l2: float, w2: float, least: float) -> float:
    return max(l2 * w2, least) if l2 else 0.0


@helper
def _starts(state: ActiveSet, k: int, row: int) -> Four:
    """Where four active columns are in the block, from a row on."""
    slots, width = state.slots, state.block.shape[1]
    return slots[k] * width + row, slots[k + 1] * width + row, slots[k + 2] * width + row, slots[k + 3] * width + row


@summing_helper
def refresh(state: ActiveSet) -> None:
    """Recompute the residual from the coefficients, so that rounding never accumulates, and then the gradient."""
    residual, n = state.residual, len(state.rows)
    b, g = state.table[BETA], state.table[GRADIENT]
    for i in range(n):
        residual[i] = state.target[i]
    for k in range(0, state.counts[ACTIVE], 4):
        add_four(residual, (-b[k], -b[k + 1], -b[k + 2], -b[k + 3]), state.block, _starts(state, k, 0), n, DOUBLES)
    for k in range(0, state.counts[ACTIVE], 4):
        g[k], g[k + 1], g[k + 2], g[k + 3] = four_dots(state.block, _starts(state, k, 0), residual, n, DOUBLES)


@summing_helper
def _extend_factor(state: ActiveSet, first: int, count: int, l2: float) -> None:
    """By the `count` columns from `first` on."""
    table, n = state.table, len(state.rows)
    borders = table[_BORDERS : _BORDERS + count]
    for k in range(0, first + count, 4):
        for row in range(0, n, _ROWS_IN_CACHE):
            starts, length = _starts(state, k, row), min(_ROWS_IN_CACHE, n - row)
            for b in range(0, count, 2):
                pair = _starts(state, first + b, row)[:2]
                for at, products in enumerate(
                    four_by_two_dots(state.block, starts, state.block, pair, length, DOUBLES)
                ):
                    out = table[_BORDERS + b + at, k:]
                    for lane in range(4):
                        out[lane] = products[lane] + (out[lane] if row else 0.0)
    for b in range(count):
        table[RIDGE, first + b] = ridge_term(l2, table[W2, first + b], LEAST_RIDGE)
        table[FACTORED_RIDGE, first + b] = ridge_term(l2, table[W2, first + b], LEAST_FACTORED)
        borders[b, first + b] += table[FACTORED_RIDGE, first + b]
    inverse_factor.append(state.factor, first, borders, table[_SOLVED_BORDERS:], table[_PIVOT], ROUNDING)


@summing_helper
def refactor(state: ActiveSet, l2: float) -> None:
    size = state.counts[ACTIVE]
    inverse_factor.clear(state.factor, 0, size)
    for first in range(0, size, TOGETHER):
        _extend_factor(state, first, min(TOGETHER, size - first), l2)
    state.counts[FACTOR_AGE] = 0


@summing_helper
def find_violators(work: WorkingSet, state: ActiveSet, residual: Array, l1: float, floor: float) -> int:
    """Count and list the inactive features whose gradient exceeds their penalty by more than `floor`."""
    n, last = len(residual), state.counts[INACTIVE] - 1
    inactive, starts = work.inactive, work.single_starts
    margin = rounding_bound(residual, n)
    for i in range(n):
        state.single_residual[i] = residual[i]
    count = 0
    for k in range(0, last + 1, 4):
        a, b, c, d = inactive[k], inactive[min(k + 1, last)], inactive[min(k + 2, last)], inactive[min(k + 3, last)]
        four = starts[np.uint64(a)], starts[np.uint64(b)], starts[np.uint64(c)], starts[np.uint64(d)]
        sums = four_dots(work.single_values, four, state.single_residual, n, WIDTH)
        suspects = 0  # a bit for each of the four
        for lane, (j, product) in enumerate(((a, sums[0]), (b, sums[1]), (c, sums[2]), (d, sums[3]))):
            suspects |= ((abs(product) + margin) * work.single_scale[np.uint64(j)] > l1) << lane
        for place in range(k, min(k + 4, last + 1) if suspects else k):
            if suspects >> (place - k) & 1:
                j = inactive[place]
                gradient = dot(residual, work.values[work.starts[j] :]) * work.inverse[j]
                excess = abs(gradient) - l1 * work.w1[j] * (1 + TOLERANCE)
                work.violators[count] = place
                work.violations[count, 0], work.violations[count, 1] = gradient, excess
                count += excess > floor
    return count


@summing_helper
def _load_column(work: WorkingSet, state: ActiveSet, k: int, j: int, gradient: float, l1: float) -> None:
    """Make the feature at position j the k-th active one."""
    feature, inverse = work.values[work.starts[j] :], work.inverse[j]
    column = state.block[state.slots[k], : len(state.rows)]
    for i in range(len(column)):
        column[i] = feature[np.uint64(state.rows[i])] * inverse * state.root[i]
    for q in range(len(state.basis)):
        add_multiple(column, -dot(state.basis[q], column), state.basis[q])
    state.positions[k] = j
    state.table[SIGNED_W1, k] = np.copysign(work.w1[j], gradient)
    state.table[W2, k] = work.w2[j]
    state.table[SLOPE, k] = gradient - l1 * state.table[SIGNED_W1, k]


@summing_helper
def admit(work: WorkingSet, state: ActiveSet, violators: int, l1: float, l2: float) -> None:
    """Add the worst violators, as far as there is capacity, and up to the first that depends on the active columns.

    That one gets a tiny pivot. The next step then runs along the direction that leaves the fit unchanged, until it
    pushes another feature out.
    """
    counts, start = state.counts, state.counts[ACTIVE]
    gradient, excess = work.violations[:violators, 0], work.violations[:violators, 1]
    stop = min(start + min(violators, inverse_factor.most_entrants(start)), len(state.positions))
    while counts[ACTIVE] < stop:
        first = counts[ACTIVE]
        count = min(TOGETHER, stop - first)
        for k in range(first, first + count):
            worst = 0
            for other in range(violators):
                worst = other if excess[other] > excess[worst] else worst
            _load_column(work, state, k, work.inactive[work.violators[worst]], gradient[worst], l1)
            excess[worst] = 0.0
        _extend_factor(state, first, count, l2)
        for b in range(count):
            if state.table[_PIVOT, b] <= _DEPENDENT:
                stop = min(stop, first + b + 1)
        counts[ACTIVE] = min(stop, first + count)
        inverse_factor.clear(state.factor, counts[ACTIVE], first + count)
    for v in range(violators - 1, -1, -1):  # From the back, so that the places still to come do not move.
        place = work.violators[v]
        for k in range(start, stop if excess[v] == 0 else start):
            if state.positions[k] == work.inactive[place]:
                counts[INACTIVE] -= 1
                work.inactive[place] = work.inactive[counts[INACTIVE]]
                break


@summing_helper
def drop(state: ActiveSet, leaving: int, inactive: Array) -> None:
    counts, last, slot = state.counts, state.counts[ACTIVE] - 1, state.slots[leaving]
    inactive[counts[INACTIVE]] = state.positions[leaving]
    inverse_factor.delete(state.factor, last + 1, leaving, state.table[_CARRY])
    for k in range(leaving, last):
        state.positions[k] = state.positions[k + 1]
        state.slots[k] = state.slots[k + 1]
    for quantity in range(_KEPT_ROWS):
        row = state.table[quantity, leaving : last + 1]
        for k in range(len(row) - 1):
            row[k] = row[k + 1]
        row[len(row) - 1] = 0.0
    state.slots[last] = slot
    counts[ACTIVE] -= 1
    counts[INACTIVE] += 1
