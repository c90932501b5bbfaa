"""An active-set Newton solver for the elastic net under any family's likelihood, on a working set.

It minimises -loglik(A b) + l1 sum(w1 |b|) + l2 sum(w2 b^2) / 2, which is smooth while the signs are fixed. Each
iteration takes Newton's step, with the exact Hessian, in the plane of two directions: the last step, and the slope as
a preconditioner solves it. On a quadratic that is the conjugate gradient method, but it needs no restart when the
Hessian or the active set changes. At a new alpha the last step is the whole move from the alpha before, which predicts
the next. A coefficient that reaches zero is dropped on the way, and inactive coordinates join when their gradient
exceeds their penalty.

It stops when no optimality condition is violated by more than a tolerance times the mean derivative of the penalty.
"""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import summing_helper, summing_kernel
from widefit.families.likelihood import POINT_LAYERS, RESIDUAL, Likelihood, evaluate, mean_loss
from widefit.models.linear.nets.newton.active_set import (
    admit,
    extend_factor,
    is_factor_due,
    measure_slopes,
    precondition,
    renew_factor,
)
from widefit.models.linear.nets.newton.columns import combine, correlate
from widefit.models.linear.nets.newton.line_search import add_momentum, search_line
from widefit.models.linear.nets.newton.state import (
    ACTIVE,
    CURVED_COLUMNS,
    DIRECTION_IMAGE,
    ETA,
    FACTOR_AGE,
    HAS_FACTOR,
    IS_FACTOR_SINGLE,
    LARGEST_FACTOR,
    STEP_IMAGE,
    TRAVEL_IMAGE,
    Newton,
    clear,
    inner,
    mix,
)
from widefit.models.linear.nets.newton.table import (
    BETA,
    DIRECTION,
    FIRST,
    GRADIENT,
    POSITION,
    STEP,
    TRAVEL,
    WorkingColumns,
)
from widefit.models.linear.nets.problem import HELD_OUT, TRAINING, Batch
from widefit.models.linear.nets.screening import SINGLE_EPS
from widefit.models.linear.products import add_multiple, total

_SOLVED, _FULL, _STALLED = range(3)
_MOST_ITERATIONS = 2000  # at one alpha, where three are usual
_OVERDUE = 2**40  # an age
_PATIENCE = 30  # After so many, rounding may be the cause: single precision ends, and the floor is raised.
_FREE_ITERATIONS = 2  # Even a new factor needs so many, so they do not count towards its age.
# Inactive coordinates are looked at whenever the largest slope has shrunk to this share, and join if they violate by
# this share of it. Sooner, many would join only to leave again.
_PROGRESS = 0.3
_NEAR = 0.9  # Until the last look, only those are watched whose gradient has this share of their penalty.
_FACTOR_MARGIN = 8e4  # Under a penalty nearer to the rounding, directions count that a single-precision factor damps.


@summing_helper
def _single_rounding(residual: Array, longest: float) -> float:
    """More than single precision changes a gradient, for columns of at most this length."""
    size = np.sqrt(inner(residual, residual))
    return SINGLE_EPS * longest * size if 1e-15 < size < 1e15 else np.inf


@summing_helper
def _start_from_last_alpha(work: WorkingColumns, state: Newton) -> None:
    for k in range(state.counts[ACTIVE]):
        work.table[STEP, k] = work.table[TRAVEL, k]
        work.table[TRAVEL, k] = 0.0
    mix(state.images[STEP_IMAGE], state.images[TRAVEL_IMAGE], 1.0, state.images[TRAVEL_IMAGE], 0.0)
    clear(state.images[TRAVEL_IMAGE])


@summing_helper
def _solve_one(
    work: WorkingColumns, state: Newton, l1: float, l2: float, tolerance: float, longest: float
) -> tuple[int, float]:
    """Returns how it ended, and the size of slope that was enough."""
    table, counts, residual = work.table, state.counts, state.point[RESIDUAL]
    _start_from_last_alpha(work, state)
    rounding = _single_rounding(residual, longest)
    looked_at = np.inf
    for iteration in range(_MOST_ITERATIONS):
        worst, level = measure_slopes(work, state, l1, l2)
        enough = tolerance * level + state.floor * (1 if iteration < _PATIENCE else 100)
        converged = worst <= enough
        may_be_single = (enough > rounding) & (iteration < _PATIENCE)
        if not converged and is_factor_due(work, state):
            renew_factor(state, l2, may_be_single & (level > _FACTOR_MARGIN * rounding))
        # A factor from double precision is hardly damped, and would magnify the rounding of single.
        single = may_be_single & (counts[IS_FACTOR_SINGLE] >= counts[HAS_FACTOR])
        if converged or (iteration and worst < _PROGRESS * looked_at):
            least = 0.0 if converged else _NEAR * l1
            correlate(work, counts[ACTIVE], work.indices.shape[1], residual, table[GRADIENT], least, single)
            looked_at = worst
            if admit(work, state, l1, max(enough, _PROGRESS * worst)):
                looked_at = np.inf
            elif converged:
                return _SOLVED, enough
        counts[FACTOR_AGE] += iteration >= _FREE_ITERATIONS
        if counts[HAS_FACTOR] and not extend_factor(work, state):
            if state.capacity < LARGEST_FACTOR:
                return _FULL, enough
            counts[HAS_FACTOR] = counts[FACTOR_AGE] = 0
        precondition(work, state, l1, l2)
        size = counts[ACTIVE]
        combine(work, size, table[DIRECTION], state.images[DIRECTION_IMAGE], single)
        search_line(work, state, l1, l2, add_momentum(work, state, l2))
        correlate(work, FIRST, size, residual, table[GRADIENT], 0.0, single)
    if not counts[HAS_FACTOR] and 0 < state.capacity < counts[ACTIVE] <= LARGEST_FACTOR:
        counts[FACTOR_AGE] = _OVERDUE  # The diagonal has failed, so a factor is worth any cost.
        return _FULL, enough
    return _STALLED, enough


@summing_helper
def _refresh(work: WorkingColumns, state: Newton, single: bool) -> None:
    """Recompute all that follows from the coefficients, so that rounding does not accumulate."""
    table, eta = work.table, state.images[ETA]
    combine(work, state.counts[ACTIVE], table[BETA], eta, np.bool_(False))
    combine(work, state.counts[ACTIVE], table[TRAVEL], state.images[TRAVEL_IMAGE], single)
    add_multiple(eta[0, : work.n], 1.0, state.likelihood.offset)
    evaluate(state.likelihood, eta, state.point)
    correlate(work, FIRST, work.indices.shape[1], state.point[RESIDUAL], table[GRADIENT], 0.0, single)


@summing_helper
def _keep_solution(work: WorkingColumns, state: Newton, batch: Batch, t: int) -> None:
    residual, weights = state.point[RESIDUAL], state.likelihood.weights
    for k in range(state.counts[ACTIVE]):
        batch.beta[0, t, work.indices[POSITION, k]] = work.table[BETA, k]
    for output in range(len(residual)):  # Centring the residual stands in for centring the columns.
        residual_total = total(residual[output])
        for i in range(work.n):
            batch.residuals[t, output, i] = residual[output, i] - weights[i] * residual_total


class HeldOutLikelihood(NamedTuple):
    """The held-out loss is what the test rows add to the training rows'. That keeps Cox's risk sets whole."""

    with_training: Likelihood
    share: float  # the test rows' share of its weight, or 0 if there are none


@summing_helper
def _keep_losses(state: Newton, held_out: HeldOutLikelihood, losses: Array) -> None:
    eta, spare_point = state.images[ETA], state.images[CURVED_COLUMNS : CURVED_COLUMNS + POINT_LAYERS]
    evaluate(held_out.with_training, eta, spare_point)
    training = losses[TRAINING] = mean_loss(state.likelihood, eta, state.point)
    losses[HELD_OUT] = training + (mean_loss(held_out.with_training, eta, spare_point) - training) / held_out.share


@summing_kernel
def solve_batch(
    work: WorkingColumns,
    state: Newton,
    batch: Batch,
    tolerances: Array,
    held_out: HeldOutLikelihood,
    longest: float,
    first: int,
) -> tuple[int, bool]:
    """From the `first` alpha on. Returns where the factor ran out of room, or the end, and whether all converged.

    `longest` is the greatest length of a column before its shift.
    """
    level = measure_slopes(work, state, batch.l1[first], batch.l2[first])[1]
    _refresh(work, state, tolerances[first] * level > _single_rounding(state.point[RESIDUAL], longest))
    all_converged = True
    for t in range(first, len(batch.l1)):
        outcome, batch.floors[t] = _solve_one(work, state, batch.l1[t], batch.l2[t], tolerances[t], longest)
        if outcome == _FULL:
            return t, all_converged
        all_converged &= outcome == _SOLVED
        if not state.counts[HAS_FACTOR]:  # Only a factor that would soon pay is worth making.
            state.counts[FACTOR_AGE] -= state.counts[FACTOR_AGE] // 4
        _keep_solution(work, state, batch, t)
        if held_out.share:
            _keep_losses(state, held_out, batch.losses[t])
    return len(batch.l1), all_converged
