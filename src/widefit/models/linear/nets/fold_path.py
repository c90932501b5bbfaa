"""One fold's progress down a path: its working sets, and the solutions that it has kept."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from widefit._core.arrays import Array
from widefit._core.jit import kernel
from widefit.matrix.base import CELLS_IN_CACHE
from widefit.models.linear.design import Fold
from widefit.models.linear.nets.pace import Pace
from widefit.models.linear.nets.problem import Batch, Solutions, Solver, is_cohort_sized
from widefit.models.linear.nets.screening import Screen


@kernel
def _record(batch: Batch, rows: Array, column_of: Array, coordinates: Array, count: int, table: Array) -> int:
    """Copy solutions to their rows of the table. A coordinate gets a column when first used. Returns the count."""
    for t, row in enumerate(rows):
        for k in range(len(batch.coordinates) if row >= 0 else 0):
            if batch.beta[0, t, k] != 0:
                j = batch.coordinates[k]
                if column_of[j] < 0:
                    if count == min(len(coordinates), table.shape[2]):
                        raise IndexError("There is no room for more coordinates.")
                    column_of[j] = count
                    coordinates[count] = j
                    count += 1
                for layer in range(len(table)):
                    table[layer, row, column_of[j]] = batch.beta[layer, t, k]
    return count


class _Kept:
    """So many solutions, with a column for each of the coordinates that any of them uses."""

    def __init__(self, layers: int, solutions: int, coordinates: int) -> None:
        self.reached = 0
        self._column_of = np.full(coordinates, -1, np.int32)
        self._count = 0
        self._coordinates = np.empty(0, np.int64)
        self._table = np.zeros((layers, solutions, 0))
        self._losses = np.zeros((solutions + 1, 2))  # Row -1 takes those that are not wanted.

    def add(self, batch: Batch, rows: Array) -> None:
        """The batch's first solutions, in these rows."""
        self._widen(self._count + len(batch.coordinates))
        self._count = _record(batch, rows, self._column_of, self._coordinates, self._count, self._table)
        self._losses[rows] = batch.losses[: len(rows)]
        self.reached += int(np.count_nonzero(rows >= 0))

    def _widen(self, needed: int) -> None:
        most, table = len(self._column_of), self._table
        if table.shape[2] < min(needed, most):
            width = min(2 * needed, most)
            self._table = np.zeros((*table.shape[:2], width))
            self._table[:, : self.reached, : self._count] = table[:, : self.reached, : self._count]
            self._coordinates = np.resize(self._coordinates, width)

    def solutions(self, start: int = 0, stop: int | None = None) -> Solutions:
        rows = slice(start, self.reached if stop is None else stop)
        return Solutions(self._coordinates[: self._count], self._table[:, rows, : self._count], self._losses[rows])


class FoldPath:
    """`rows` says which row of the solutions each of the solver's alphas fills, or -1 if it only eases the next.

    A rough solver's solutions are checked every `spacing` alphas and at the end of each batch.
    """

    def __init__(self, fold: Fold, solver: Solver, rows: Array, spacing: int) -> None:
        n, p = fold.design.matrix.shape
        self.solver = solver
        self.screens = solver.screens and n * p > CELLS_IN_CACHE
        self.screen: Screen | None = None
        self.done = 0  # of the solver's alphas
        self.kept = _Kept(solver.layers, rows.max() + 1, solver.outputs * (p + 1))
        self._fold = fold
        self._rows = rows
        self._spacing = spacing if solver.is_rough else 1
        self._pace = Pace(
            fold.n_usable,
            max(solver.column_length, 1),
            screens=self.screens,
            is_cohort=is_cohort_sized(fold.design.matrix),
        )
        # Past this share of the inactive coordinates, watching them all is quicker than checking the rest. Sparse
        # columns are checked for all folds in one pass, which costs little.
        self._most_screened = 0.9 if fold.design.matrix.is_sparse else 0.66
        self._is_complete = True  # whether the working set has every usable coordinate

    @property
    def is_finished(self) -> bool:
        return self.done == len(self._rows)

    def is_ahead_of(self, done: int) -> bool:
        return self.done >= done + self._pace.stride(len(self.solver.active))

    def working_set(self) -> Array:
        """The active coordinates, and the others that are most likely to join; or all, if those are too many."""
        active, outputs = self.solver.active, self.solver.outputs
        if self.screen is not None:
            count = self._pace.candidates(len(active), self.screen.count_due(active))
            self._is_complete = count >= self._most_screened * (outputs * self._fold.n_usable - len(active))
            if not self._is_complete:
                return np.concatenate([active, self.screen.likeliest(count)])
        inactive = np.tile(self._fold.columns.inverse > 0, outputs)
        inactive[active[active < len(inactive)]] = False
        return np.concatenate([active, inactive.nonzero()[0]])

    def attempt(self, working_set: Array) -> Array | None:
        """Solve the next few alphas. Returns the residuals that must be checked on the other features, if any."""
        before = len(self.solver.active)
        stride = self._pace.stride(before)
        self._batch, converged = self.solver.solve(working_set, slice(self.done, self.done + stride))
        if not converged:
            warnings.warn("The elastic-net solver stopped short of the optimum.", ConvergenceWarning, 2)
        self._entrants = len(self.solver.active) - before
        if self._is_complete:
            return None
        tried = len(self._batch.l1)
        self._checked_steps = np.arange((tried - 1) % self._spacing, tried, self._spacing)
        self._checked = self._batch if self._spacing == 1 else self._batch.to_check(self._checked_steps)
        return self._checked.residuals

    def accept(self, products: Array | None) -> None:
        """Given those residuals' products, keep the solutions up to the first that another coordinate would change."""
        tried = valid = len(self._batch.l1)
        if self.screen is not None and products is not None:
            passed = self.screen.count_valid(self._checked, products)
            valid = int(self._checked_steps[passed - 1]) + 1 if passed else 0
        if valid == tried:
            self._pace.succeeded(tried, self._entrants)
        else:
            self._pace.failed()
        self.solver.resume(self._batch, valid)
        self.kept.add(self._batch, self._rows[self.done : self.done + valid])
        self.done += valid
