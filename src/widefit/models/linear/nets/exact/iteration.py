"""An exact active-set solver for the least-squares elastic net on a working set.

It minimises |target - A b|^2 / 2 + l1 sum(w1 |b|) + l2 sum(w2 b^2) / 2. With the signs of the active features
fixed, that is a linear system. The solver moves to its solution, stopping where a coefficient reaches zero and
dropping that feature; then inactive features whose gradient exceeds their penalty join. Every step lowers the
objective, and it stops when no optimality condition is violated by more than a relative 1e-9. Unlike coordinate
descent, it is no slower on correlated columns.
"""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import summing_helper, summing_kernel
from widefit.models.linear.nets import inverse_factor
from widefit.models.linear.nets.exact.active_set import (
    ACTIVE,
    BETA,
    DIRECTION,
    FACTOR_AGE,
    FACTORED_RIDGE,
    GRADIENT,
    IMAGE,
    INACTIVE,
    LEAST_FACTORED,
    LEAST_RIDGE,
    RIDGE,
    ROUNDING,
    SIGNED_W1,
    SLOPE,
    SOLVED_SLOPE,
    STEP_LIMIT,
    W2,
    ActiveSet,
    WorkingSet,
    admit,
    drop,
    find_violators,
    refactor,
    refresh,
    ridge_term,
)
from widefit.models.linear.nets.problem import TRAINING, Batch
from widefit.models.linear.nets.screening import TOLERANCE
from widefit.models.linear.products import dot, first_to_vanish

_SOLVED, _FULL, _STALLED = range(3)


@summing_helper
def _descend(state: ActiveSet, inactive: Array, l1: float, l2: float, floor: float) -> None:
    """Go to the minimum for the present signs, dropping each feature that reaches zero on the way.

    This is the conjugate gradient method, with the factor as its preconditioner. If that holds the present l2, as it
    does for the lasso, one step is exact. It is remade once its age has cost more solves than remaking it would.
    """
    table = state.table
    beta, signed_w1, slope = table[BETA], table[SIGNED_W1], table[SLOPE]
    ridge, factored_ridge = table[RIDGE], table[FACTORED_RIDGE]
    solved, direction, image = table[SOLVED_SLOPE], table[DIRECTION], table[IMAGE]
    last_descent = np.inf  # which restarts the conjugate directions
    factored_curvature = 0.0
    while state.counts[ACTIVE]:
        size = state.counts[ACTIVE]
        if 4 * state.counts[FACTOR_AGE] > size + len(state.rows):
            refactor(state, l2)
            last_descent = np.inf
        descent = inverse_factor.solve(state.factor, size, slope, solved)
        if not descent > 0:
            return
        momentum = descent / last_descent
        correction = 0.0
        for k in range(size):
            direction[k] = solved[k] + momentum * direction[k]
            image[k] = slope[k] + momentum * image[k]
            correction += (ridge[k] - factored_ridge[k]) * direction[k] * direction[k]
        last_descent = descent
        factored_curvature = descent + momentum * momentum * factored_curvature
        curvature = max(factored_curvature + correction, factored_curvature * LEAST_RIDGE / LEAST_FACTORED)
        length, blocking = first_to_vanish(beta[:size], direction, signed_w1, table[STEP_LIMIT], descent / curvature)
        unmet = 0
        for k in range(size):
            beta[k] += length * direction[k]
            slope[k] -= length * (image[k] + (ridge[k] - factored_ridge[k]) * direction[k])
            unmet += 2 * abs(slope[k]) > TOLERANCE * l1 * abs(signed_w1[k]) + floor
        if blocking >= 0:
            drop(state, blocking, inactive)
            last_descent = np.inf
        elif unmet:
            state.counts[FACTOR_AGE] += 1
        else:
            return


@summing_helper
def _measure_slopes(state: ActiveSet, l1: float, l2: float, rounding: float) -> tuple[bool, float]:
    """From the gradient. Returns whether the active set is optimal, and the size of a slope that is mere rounding."""
    table, size = state.table, state.counts[ACTIVE]
    beta, signed_w1, slope = table[BETA], table[SIGNED_W1], table[SLOPE]
    floor = 1.0
    for k in range(size):
        table[RIDGE, k] = ridge_term(l2, table[W2, k], LEAST_RIDGE)
        slope[k] = table[GRADIENT, k] - table[RIDGE, k] * beta[k] - l1 * signed_w1[k]
        floor += abs(beta[k])
    floor *= rounding
    unmet = 0
    for k in range(size):
        unmet += abs(slope[k]) > TOLERANCE * l1 * abs(signed_w1[k]) + floor
    return unmet == 0, floor


@summing_helper
def _solve_one(work: WorkingSet, state: ActiveSet, batch: Batch, t: int) -> int:
    l1, l2, weighted = batch.l1[t], batch.l2[t], batch.residuals[t, 0]
    rounding = ROUNDING
    floor = _measure_slopes(state, l1, l2, rounding)[1]
    for attempt in range(1, 10 * len(state.positions) + 100):
        _descend(state, work.inactive, l1, l2, floor)
        refresh(state)
        optimal, floor = _measure_slopes(state, l1, l2, rounding)
        for i in range(len(state.rows)):
            weighted[np.uint64(state.rows[i])] = state.residual[i] * state.root[i]
        batch.floors[t] = floor
        if not optimal or attempt % 16 == 0:
            # Nearly identical features magnify rounding, and can take turns for ever. A new factor may not cure that.
            rounding = min(2 * rounding, 1000 * ROUNDING)
            state.counts[FACTOR_AGE] += 1 + len(state.rows) // 8
            continue
        violators = find_violators(work, state, weighted, l1, floor)
        if violators == 0:
            return _SOLVED
        if state.counts[ACTIVE] == len(state.positions):
            return _FULL
        admit(work, state, violators, l1, l2)
    return _STALLED


@summing_kernel
def solve_batch(work: WorkingSet, state: ActiveSet, batch: Batch) -> tuple[int, bool]:
    """Returns how many alphas were solved before the set outgrew its capacity, and whether all of those converged."""
    table, size = state.table, state.counts[ACTIVE]
    state.counts[INACTIVE] = len(batch.coordinates) - size
    for k in range(size):
        state.positions[k] = k
    for k in range(state.counts[INACTIVE]):
        work.inactive[k] = size + k
    converged = True
    for t in range(len(batch.l1)):
        outcome = _solve_one(work, state, batch, t)
        if outcome == _FULL and batch.l2[t] > 0:
            return t, converged
        converged &= outcome == _SOLVED
        size = state.counts[ACTIVE]
        batch.losses[t, TRAINING] = dot(state.residual, state.residual)
        for k in range(size):
            batch.beta[0, t, state.positions[k]] = table[BETA, k]
        if len(batch.beta) > 1:  # Least squares on the lasso's features is one more step, with no penalty.
            inverse_factor.solve(state.factor, size, table[GRADIENT], table[SOLVED_SLOPE])
            for k in range(size):
                batch.beta[1, t, state.positions[k]] = table[BETA, k] + table[SOLVED_SLOPE, k]
    return len(batch.l1), converged
