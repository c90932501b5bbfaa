"""Coordinates joining and leaving the active set, and the preconditioner that is kept in step with it.

The preconditioner is an inverse factor of the Hessian at some earlier point. It is remade once its age has cost more
iterations than that would. So correlated columns are no slower than others. Where a factor would be too large or has
not yet proved necessary, it is a diagonal.
"""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import summing_helper
from widefit.families.likelihood import CURVATURE, POINT_LAYERS, hessian_times
from widefit.models.linear.nets import inverse_factor
from widefit.models.linear.nets.inverse_factor import TOGETHER
from widefit.models.linear.nets.newton.columns import add_column, correlate_many
from widefit.models.linear.nets.newton.state import (
    ACTIVE,
    CURVED_COLUMNS,
    FACTOR_AGE,
    FACTORED,
    HAS_FACTOR,
    IS_FACTOR_SINGLE,
    STEP_IMAGE,
    TRAVEL_IMAGE,
    TRIAL,
    Newton,
    clear,
    mix,
)
from widefit.models.linear.nets.newton.table import (
    BETA,
    BORDERS,
    CARRY,
    DIRECTION,
    FIRST,
    GRADIENT,
    PIVOT,
    SIGN,
    SLOPE,
    SOLVED_BORDERS,
    STEP,
    TRAVEL,
    W1,
    W2,
    WorkingColumns,
    move_to_end,
    swap,
)
from widefit.models.linear.products import total

# The least ridge term in the factor, over the mean curvature. Columns may depend on each other, and it must outweigh
# the rounding of their products.
_DAMPING, _SINGLE_DAMPING = 1e-9, 1e-5
_COLUMNS_IN_AN_ITERATION = 16  # Measured: so many dense columns are factored in the time of one iteration.


@summing_helper
def _mean_curvature(point: Array) -> float:
    """About the Hessian's diagonal, for the columns have unit variance."""
    curvature = 1e-100
    for output in range(point.shape[1]):
        curvature += total(point[CURVATURE, output])
    return curvature / point.shape[1]


@summing_helper
def extend_factor(work: WorkingColumns, state: Newton) -> bool:
    """To all the active coordinates. Does nothing, and says so, if it has no room for them."""
    table, column, size = work.table, state.images[TRIAL], state.counts[ACTIVE]
    if size > state.capacity:
        return False
    l2, least = state.factored_ridge[0], state.factored_ridge[1]
    for start in range(state.counts[FACTORED], size, TOGETHER):
        count = min(TOGETHER, size - start)
        curved, borders = state.images[CURVED_COLUMNS:], table[BORDERS : BORDERS + count]
        for b in range(count):
            clear(column)
            add_column(work, start + b, 1.0, column)
            hessian_times(state.likelihood, state.factored_point, column, curved[b])
        correlate_many(work, start + count, curved, count, table[BORDERS:], state.counts[IS_FACTOR_SINGLE] > 0)
        for b in range(count):
            borders[b, start + b] += max(l2 * table[W2, start + b], least)
        inverse_factor.append(state.factor, start, borders, table[SOLVED_BORDERS:], table[PIVOT], least)
    state.counts[FACTORED] = size
    return True


@summing_helper
def renew_factor(state: Newton, l2: float, single: bool) -> None:
    """Empty it, to be filled at the present point."""
    inverse_factor.clear(state.factor, FIRST, state.counts[FACTORED])
    for layer in range(POINT_LAYERS):
        mix(state.factored_point[layer], state.point[layer], 1.0, state.point[layer], 0.0)
    state.factored_ridge[0] = l2
    state.factored_ridge[1] = (_SINGLE_DAMPING if single else _DAMPING) * _mean_curvature(state.point)
    state.counts[IS_FACTOR_SINGLE] = single
    state.counts[FACTORED] = state.counts[FACTOR_AGE] = 0
    state.counts[HAS_FACTOR] = True


@summing_helper
def is_factor_due(work: WorkingColumns, state: Newton) -> bool:
    """A factor costs each column its products with half the others, which dense columns make in blocks."""
    size, outputs = state.counts[ACTIVE], state.point.shape[1]
    if size > state.capacity:
        return False
    iterations = 2 + (size / _COLUMNS_IN_AN_ITERATION if work.is_dense else size) * (1 + size / (work.n * outputs))
    return state.counts[FACTOR_AGE] > iterations


@summing_helper
def drop(work: WorkingColumns, state: Newton, place: int) -> None:
    table, last = work.table, state.counts[ACTIVE] - 1
    for row, image in ((TRAVEL, TRAVEL_IMAGE), (STEP, STEP_IMAGE)):
        if table[row, place]:
            add_column(work, place, -table[row, place], state.images[image])
    for row in (BETA, TRAVEL, STEP):
        table[row, place] = 0.0
    if state.counts[HAS_FACTOR]:
        inverse_factor.delete(state.factor, last + 1, place, table[CARRY])
        move_to_end(work, place, last + 1)
        state.counts[FACTORED] = last
    else:
        swap(work, place, last)
    state.counts[ACTIVE] = last


@summing_helper
def admit(work: WorkingColumns, state: Newton, l1: float, least: float) -> int:
    """Add coordinates whose gradient exceeds their penalty by more than `least`, and return their number."""
    gradient, w1 = work.table[GRADIENT], work.table[W1]
    start = stop = state.counts[ACTIVE]
    for place in range(start, work.indices.shape[1]):
        if abs(gradient[place]) - l1 * w1[place] > least:
            swap(work, place, stop)
            stop += 1
    if state.counts[HAS_FACTOR]:
        violators, stop = stop, min(stop, start + inverse_factor.most_entrants(start))
        for place in range(start, stop if violators > stop else start):  # The worst come first.
            worst = place
            for other in range(place, violators):
                if abs(gradient[other]) - l1 * w1[other] > abs(gradient[worst]) - l1 * w1[worst]:
                    worst = other
            swap(work, place, worst)
    for place in range(start, stop):
        work.table[SIGN, place] = np.copysign(1.0, gradient[place]) if l1 else 0.0
    state.counts[ACTIVE] = stop
    return stop - start


@summing_helper
def measure_slopes(work: WorkingColumns, state: Newton, l1: float, l2: float) -> tuple[float, float]:
    """From the gradient. Returns the size of the largest, and the mean size of the penalty's derivative."""
    table, size = work.table, state.counts[ACTIVE]
    worst = level = 0.0
    penalised = 0
    for k in range(size):
        derivative = l1 * table[W1, k] * table[SIGN, k] + l2 * table[W2, k] * table[BETA, k]
        table[SLOPE, k] = table[GRADIENT, k] - derivative
        level += abs(derivative)
        penalised += table[W1, k] > 0
    for k in range(size):
        worst = max(worst, abs(table[SLOPE, k]))
    return worst, level / max(penalised, 1)


@summing_helper
def precondition(work: WorkingColumns, state: Newton, l1: float, l2: float) -> None:
    """Solve the slope for a direction, dropping those who have just joined if it would give them the wrong sign."""
    table = work.table
    while True:
        size = state.counts[ACTIVE]
        measure_slopes(work, state, l1, l2)
        if not state.counts[HAS_FACTOR]:
            curvature = _mean_curvature(state.point)
            for k in range(size):
                table[DIRECTION, k] = table[SLOPE, k] / (curvature + l2 * table[W2, k])
            return
        inverse_factor.solve(state.factor, size, table[SLOPE], table[DIRECTION])
        for k in range(size - 1, -1, -1):
            if table[BETA, k] == 0 and table[DIRECTION, k] * table[SIGN, k] < 0:
                drop(work, state, k)
        if state.counts[ACTIVE] == size:
            return
