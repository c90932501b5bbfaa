"""The elastic net under squared error, solved exactly: by an active set, or in the dual when that grows too large."""

from functools import cached_property

import numpy as np

from widefit._core.arrays import Array
from widefit.matrix import unshifted
from widefit.matrix.pool import Pool
from widefit.models.linear.design import Coefficients, Columns, Fold
from widefit.models.linear.nets.duplicate_columns import Duplicates
from widefit.models.linear.nets.exact.active_set import ROUNDING, ActiveSet, WorkingSet
from widefit.models.linear.nets.exact.dual import DualSolver
from widefit.models.linear.nets.exact.iteration import solve_batch
from widefit.models.linear.nets.problem import (
    DEPTH,
    RIDGE_L1,
    TRAINING,
    Batch,
    Mix,
    PenalisedProblem,
    Solutions,
    Solver,
    change,
    has_turned,
)


def is_tall(fold: Fold) -> bool:
    n, p = fold.design.matrix.shape
    return n >= 2 * p


def _capacity(fold: Fold, mix: Mix) -> int:
    """The largest active set. The lasso cannot have a larger one; past it, the elastic net solves its dual."""
    most = fold.rank_left + min(fold.rank_left // 2, 100) + 16  # Nearly identical features can be in together.
    if mix.l2:
        # Measured: the dual is the quicker from 1.25 features a row near the lasso, and from 3.5 near ridge.
        ridge_like = mix.l2 * fold.target_scale / mix.l1 if mix.l1 else np.inf
        most = int(fold.rank_left * min(1.25 + ridge_like / 4, 3.5)) + 128
    return max(1, min(fold.n_usable, most))


def _compressed(fold: Fold) -> Columns:
    """Columns with the same inner products as the fold's, and only as many rows as features."""
    columns, usable = fold.columns, fold.usable
    gram = np.empty((len(usable) + 1, len(usable) + 1))
    gram[:-1, :-1] = fold.gram()
    gram[-1, :-1] = gram[:-1, -1] = columns.correlate(columns.target)[usable]
    gram[-1, -1] = columns.target @ columns.target
    try:
        root = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:  # Collinear columns, or a perfect fit.
        values, vectors = np.linalg.eigh(gram)
        root = vectors * np.sqrt(np.maximum(values, 0))
    Z = np.zeros((len(fold.mean), len(root)))
    Z[usable] = root[:-1]
    ones, no_basis = np.ones(len(root)), np.zeros((0, len(root)))
    return Columns(unshifted(Z), ones, (columns.inverse > 0) * 1.0, no_basis, root[-1].copy())


class _ExactSolver(Solver):
    def __init__(self, fold: Fold, pool: Pool | None, alphas: Array, mix: Mix, layers: int) -> None:
        """Tall data have no `pool`, for they are compressed."""
        self._columns = _compressed(fold) if pool is None else fold.columns
        self.pool = pool or self._columns.matrix.pool(dense=True)
        self.screens = pool is not None
        self.layers = layers
        if mix.l2 and fold.n_usable > fold.rank_left:  # With no penalty, a tiny one picks among the perfect fits.
            alphas = np.maximum(alphas, alphas[alphas > 0].min())
        self._l1 = alphas * (mix.l1 / fold.target_scale)
        self._l2 = np.maximum(alphas, 1e-200) * mix.l2  # The kernel knows an elastic net by a positive l2.
        self._w1, self._w2 = fold.penalty_weights(1), fold.penalty_weights(2)
        self._state = ActiveSet.empty(self._columns, _capacity(fold, mix))
        self.active = np.empty(0, np.int64)
        self.column_length = len(self._state.rows)
        self._is_dual = False
        self._dual_start = self._state.target

    def first_residuals(self) -> Array:
        return (self._columns.target * self._columns.root)[None]

    def solve(self, coordinates: Array, steps: slice) -> tuple[Batch, bool]:
        batch = Batch.empty(coordinates, self._l1[steps], self._l2[steps], self.layers, 1, len(self._columns.root))
        solved, converged = 0, True
        if not self._is_dual:
            work = WorkingSet.of(self.pool, coordinates, self._columns.inverse, self._w1, self._w2)
            solved, converged = solve_batch(work, self._state, batch)
            self.active = coordinates[self._state.active_positions()]
        if solved < len(batch.l1):
            converged &= self._solve_dual(batch, solved)
        return batch, converged

    def _residual(self, batch: Batch, t: int) -> Array:
        return batch.residuals[t, 0, self._state.rows] / self._state.root

    def _solve_dual(self, batch: Batch, start: int) -> bool:
        state, features = self._state, batch.coordinates
        block = self._columns.take(features)[:, state.rows]
        solver = DualSolver(block, state.target, self._w1[features], self._w2[features])
        residual = self._residual(batch, start - 1) if start else self._dual_start
        trend = np.zeros(len(residual))
        converged = True
        for t in range(start, len(batch.l1)):
            batch.beta[0, t], moved, solved = solver.solve(residual + trend, batch.l1[t], batch.l2[t])
            trend = (moved - residual) * (t > 0)
            residual = moved
            batch.residuals[t, 0, state.rows] = residual * state.root
            batch.losses[t, TRAINING] = residual @ residual
            batch.floors[t] = ROUNDING * (1 + np.abs(batch.beta[0, t]).sum())
            converged &= solved
        self._is_dual = True
        self.active = features[batch.beta[0, start:].any(axis=0)]
        return converged

    def resume(self, batch: Batch, valid: int) -> None:
        if self._is_dual:
            self._dual_start = self._residual(batch, min(valid, len(batch.l1) - 1))


class LeastSquares(PenalisedProblem):
    def __init__(self, whole: Fold, mix: Mix, relaxations: Array) -> None:
        self.mix = mix
        self.relaxations = relaxations
        self.whole = whole

    @cached_property
    def _pool(self) -> Pool:
        return self.whole.design.matrix.pool(dense=True)

    @cached_property
    def _duplicates(self) -> Duplicates:
        return Duplicates(self.whole.columns, self.whole.penalty_weights(1))

    def largest_alpha(self, fold: Fold) -> float:
        gradient = np.abs(fold.columns.correlate(fold.columns.target)) / fold.penalty_weights(1)
        l1 = self.mix.l1 or RIDGE_L1 * self.mix.l2 * fold.target_scale
        return float(gradient.max() * fold.target_scale / l1) or 1.0

    def depth(self, fold: Fold) -> float:
        """Deep enough for the ridge term to fade too."""
        l1, l2 = self.mix
        return DEPTH * min(1.0, l1 / (l2 * fold.target_scale)) if l1 and l2 else DEPTH

    def solver(self, fold: Fold, test: Array | None, alphas: Array) -> Solver:
        pool = None if is_tall(fold) else self._pool
        return _ExactSolver(fold, pool, alphas, self.mix, 2 if self.relaxations.any() else 1)

    def footprint(self, fold: Fold) -> int:
        capacity = _capacity(fold, self.mix)
        return 3 * capacity**2 if is_tall(fold) else capacity * (fold.rank_left + capacity // 2) + 8 * len(fold.mean)

    def losses(self, fold: Fold, test: Array, solutions: Solutions) -> tuple[Array, Array]:
        beta = solutions.relaxed(self.relaxations[:, None, None])
        training = solutions.losses[:, TRAINING] * fold.target_scale**2
        return training, fold.held_out_errors(beta, test, solutions.coordinates)

    def is_settled(self, held_out: Array, training: Array) -> Array:
        """Once the error has turned for half a decade, or is flat for as long after the first three."""
        lag = self.points_in_a_decade // 2
        is_flat = change(held_out, training, lag) <= 1e-5 * np.minimum.accumulate(held_out)
        is_flat[: 3 * self.points_in_a_decade + lag] = False
        return has_turned(held_out, training, lag) | is_flat

    def coefficients(self, fold: Fold, solutions: Solutions, relax: float) -> Coefficients:
        features, beta = solutions.coordinates, solutions.relaxed(relax)
        if self.mix.l2 == 0:
            features, beta = self._duplicates.shared(features, beta)
        return fold.coefficients(beta, features)

    def eta(self, fold: Fold, solution: Solutions, relax: float, rows: Array) -> Array:
        return fold.predict(solution.relaxed(relax), rows, solution.coordinates).T + fold.design.y_origin


def duality_gap(fold: Fold, features: Array, beta: Array, alpha: float, mix: Mix) -> float:
    """How far above its minimum the objective can be, from the dual point nearest the residual."""
    columns = fold.columns
    l1 = alpha * mix.l1 / fold.target_scale * fold.penalty_weights(1)
    l2 = alpha * mix.l2 * fold.penalty_weights(2)
    residual = columns.target - columns.combine(beta, features)
    gradient, squares = np.abs(columns.correlate(residual)), residual @ residual
    primal = squares / 2 + l1[features] @ np.abs(beta) + l2[features] @ beta**2 / 2
    if mix.l2 > 0:
        dual = residual @ columns.target - squares / 2 - (np.maximum(gradient - l1, 0) ** 2 / l2).sum() / 2
    else:
        shrink = 1 / max(1.0, (gradient / l1).max())
        dual = shrink * residual @ columns.target - shrink**2 * squares / 2
    return float(max(primal - dual, 0.0) * fold.target_scale**2)
