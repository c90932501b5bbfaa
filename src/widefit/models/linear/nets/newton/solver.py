"""One fold's Newton solver, as the path driver calls it."""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.simd import aligned_zeros, padded
from widefit.families.likelihood import Likelihood
from widefit.matrix.pool import Pool, single_block
from widefit.models.linear.design import Fold
from widefit.models.linear.nets.inverse_factor import TOGETHER
from widefit.models.linear.nets.newton.iteration import HeldOutLikelihood, solve_batch
from widefit.models.linear.nets.newton.state import ACTIVE, Newton
from widefit.models.linear.nets.newton.table import (
    BETA,
    INDEX_ROWS,
    MOVED_ROWS,
    POSITION,
    SIGN,
    TABLE_ROWS,
    FeatureTable,
    WorkingColumns,
    lay_out,
)
from widefit.models.linear.nets.problem import Batch, Solver

_ROUNDING = 1e-14  # of a gradient, relative to the size of the target


class NewtonSolver(Solver):
    """`penalties` has the rows l1, l2 and tolerance, and a column for each alpha. `capacity` is the factor's."""

    def __init__(self, fold: Fold, pool: Pool, likelihood: Likelihood, penalties: Array, capacity: int) -> None:
        self.pool = pool
        self.outputs, self._n = likelihood.y.shape
        self.column_length = fold.design.matrix.most_terms
        self.held_out = HeldOutLikelihood(likelihood, 0.0)
        self._penalties = penalties
        floor = _ROUNDING * (float(np.sqrt((likelihood.y**2 @ likelihood.weights).sum())) or 1.0)
        self._state = Newton.empty(likelihood, capacity, floor)
        weights = fold.penalty_weights(1), fold.penalty_weights(2)
        self._features = FeatureTable(fold.mean, fold.inverse_deviation, *weights, fold.design.penalised)
        self._single_vectors = single_block(TOGETHER, self._n).reshape(TOGETHER, 1, -1)
        self._table = np.zeros((TABLE_ROWS, 0))

    def _reserve(self, places: int) -> None:
        """Kernels read and write up to a vector past the last place."""
        table = self._table
        if table.shape[1] < places + TOGETHER:
            self._table = aligned_zeros(TABLE_ROWS * padded(3 * places // 2 + TOGETHER)).reshape(TABLE_ROWS, -1)
            self._table[:MOVED_ROWS, : table.shape[1]] = table[:MOVED_ROWS]

    def start_at(self, coordinates: Array, beta: Array, signs: Array | float) -> None:
        self.active = coordinates
        self._state.counts[ACTIVE] = len(coordinates)
        self._reserve(len(coordinates))
        self._table[BETA, : len(coordinates)] = beta
        self._table[SIGN, : len(coordinates)] = signs

    def first_residuals(self) -> Array:
        """Of the fit on the coordinates that are active at the start."""
        self.pool.load([self.active])
        return self.solve(self.active, slice(1))[0].residuals[0]

    def solve(self, coordinates: Array, steps: slice) -> tuple[Batch, bool]:
        storage, single, count = self.pool.storage, self.pool.single(), len(coordinates)
        self._reserve(count)
        indices, picked = np.empty((INDEX_ROWS, count), np.int64), np.empty(count + 4, np.uint64)
        columns = storage.values, single.values, storage.rows, storage.width > 0, self._n
        work = WorkingColumns(*columns, indices, self._table, picked, self._single_vectors)
        longest = lay_out(work, coordinates, len(self.active), self.outputs, self._features, storage, single)
        l1, l2, tolerances = self._penalties[:, steps]
        batch = Batch.empty(coordinates, l1, l2, 1, self.outputs, self._n)
        solved, converged = solve_batch(work, self._state, batch, tolerances, self.held_out, longest, 0)
        while solved < len(l1):
            self._state = self._state.grown()
            solved, rest_converged = solve_batch(work, self._state, batch, tolerances, self.held_out, longest, solved)
            converged &= rest_converged
        self.active = coordinates[indices[POSITION, : self._state.counts[ACTIVE]]]
        return batch, converged
