"""Ridge solutions for every alpha from one eigendecomposition of the smaller Gram matrix."""

import numpy as np

from widefit.base import Array
from widefit.errors import InputError
from widefit.linear.design import Fold
from widefit.threads import blocks

_CELLS_IN_A_BLOCK = 2**20


class Spectrum:
    """Minimises sum(w (y - Xb)^2) + alpha sum(factor b^2) on one fold. Alpha 0 gives the minimum-norm solution."""

    def __init__(self, fold: Fold, flattening: float = 0.0) -> None:
        """`flattening`, from 0 to 1, moves the penalty from the faint directions of the features to the strong."""
        self.fold, columns = fold, fold.columns
        self._stretch = 1 / np.sqrt(fold.penalty_weights(2))
        self._rows = np.flatnonzero(fold.weights)
        self._wide = len(fold.usable) >= fold.rank_left
        if self._wide:
            self._kernel = self._row_products()
            values, self._vectors = self._decompose_rows()
            self._target = columns.target[self._rows] @ self._vectors
        else:
            stretch = self._stretch[fold.usable]
            values, self._vectors = np.linalg.eigh(fold.gram() * stretch * stretch[:, None])
            self._target = (columns.correlate(columns.target)[fold.usable] * stretch) @ self._vectors
        self._real = values > np.finfo(float).eps * max(len(values), 64) * values.max(initial=0)
        self._values = np.where(self._real, values, 0.0)
        self._tilt = np.where(self._real, self._values / (values.max(initial=0) or 1.0), 1.0) ** flattening

    def _row_products(self) -> Array:
        """Inner products between all the standardised rows, held-out ones too."""
        fold, p, n = self.fold, len(self.fold.mean), len(self.fold.weights)
        products, scale = np.zeros((n, n)), fold.columns.inverse * self._stretch
        for part in blocks(p, max(n, _CELLS_IN_A_BLOCK // n)):
            block = fold.design.Z[part] - fold.mean[part, None]
            block *= scale[part, None]
            products += block.T @ block
        return products

    def _decompose_rows(self) -> tuple[Array, Array]:
        rows, columns = self._rows, self.fold.columns
        root, basis = columns.root[rows], columns.basis[:, rows]
        gram = self._kernel[np.ix_(rows, rows)] * root * root[:, None]
        gram -= (gram @ basis.T) @ basis
        gram -= basis.T @ (basis @ gram)
        # A negative eigenvalue sets the unpenalised directions apart from any others in which the rows do not vary.
        gram -= (np.trace(gram) / len(rows) or 1.0) * basis.T @ basis
        values, vectors = np.linalg.eigh(gram)
        return values[len(basis) :], vectors[:, len(basis) :]

    def default_alphas(self, count: int) -> Array:
        """From where the fit is all but the mean to where it is all but unpenalised."""
        values = (self._values / self._tilt)[self._real] if self._real.any() else np.ones(1)
        return np.geomspace(1e3 * values.max(), 1e-5 * values.min(), count) * self.fold.weights.sum()

    def _shifted(self, alphas: Array) -> Array:
        return self._values + self._tilt * alphas[:, None] / self.fold.weights.sum()

    def _solve(self, alphas: Array) -> Array:
        return (self._target * self._real / np.where(self._real, self._shifted(alphas), 1.0)) @ self._vectors.T

    def effects(self, alphas: Array) -> Array:
        fold = self.fold
        if self._wide:
            dual = np.zeros((len(alphas), len(fold.weights)))
            dual[:, self._rows] = self._solve(alphas)
            return fold.columns.correlate(fold.columns.project(dual)) * self._stretch**2
        return self._as_effects(self._solve(alphas))

    def _as_effects(self, solutions: Array) -> Array:
        effects = np.zeros((len(solutions), len(self._stretch)))
        effects[:, self.fold.usable] = solutions * self._stretch[self.fold.usable]
        return effects

    def predict(self, alphas: Array, rows: Array) -> Array:
        """Predictions of the design's target, alphas x rows."""
        fold = self.fold
        if not self._wide:
            return fold.predict(self.effects(alphas), rows)
        dual = self._solve(alphas) * (fold.columns.root[self._rows] * fold.target_scale)
        return fold.complete(dual @ self._kernel[self._rows])[:, rows]

    def left_out_errors(self, alphas: Array, groups: Array | None) -> tuple[Array, Array]:
        """The MSE of each row, or group, when it is left out (units x alphas), and each unit's weight.

        The residuals are M y with M = outside + U diag(alpha / (value + alpha)) U'; leaving out the rows g
        turns theirs into inverse(M[g, g]) (M y)[g]. For wide data U is complete, so nothing cancels as alpha nears 0.
        """
        fold, rows = self.fold, self._rows
        target, shifted = fold.columns.target[rows], self._shifted(alphas + 1e-300)
        if self._wide:
            U, stiffness = self._vectors, shifted / self._tilt
            keep = stiffness.min(axis=1, keepdims=True, initial=np.inf) / stiffness
            residuals, spanned = (keep * self._target) @ U.T, None
        else:
            U = fold.columns.combine(
                self._as_effects((self._vectors[:, self._real] / np.sqrt(self._values[self._real])).T)
            ).T[rows]
            keep = -(self._values / shifted)[:, self._real]
            residuals, spanned = target + (keep * (target @ U)) @ U.T, fold.columns.basis[:, rows]
        units = np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
        if units.max() == 0:
            raise InputError(
                f"Leaving out needs at least 2 groups or samples; got 1 {'sample' if groups is None else 'group'}."
            )
        if groups is None:
            diagonal = keep @ (U * U).T + (0 if spanned is None else 1 - (spanned**2).sum(axis=0))
            # A row that the unpenalised features fit exactly has the same error at every alpha.
            errors = (np.divide(residuals, diagonal, out=np.zeros_like(residuals), where=diagonal > 1e-14) ** 2).T
        else:
            errors = np.empty((units.max() + 1, len(alphas)))
            for unit, g in enumerate(np.split(np.argsort(units, kind="stable"), np.cumsum(np.bincount(units))[:-1])):
                outside = (
                    np.zeros((len(g), len(g))) if spanned is None else np.eye(len(g)) - spanned[:, g].T @ spanned[:, g]
                )
                errors[unit] = _group_errors(U[g], keep, outside, residuals[:, g])
        share = np.bincount(units, fold.columns.root[rows] ** 2)
        return errors * (fold.target_scale**2 / share[:, None]), share


def _group_errors(U: Array, keep: Array, outside: Array, residuals: Array) -> Array:
    errors = np.empty(len(keep))
    for part in blocks(len(keep), _CELLS_IN_A_BLOCK // max(U.size, outside.size)):
        M = (U * keep[part, None, :]) @ U.T + outside + 1e-15 * np.eye(len(U))
        errors[part] = (np.linalg.solve(M, residuals[part, :, None]) ** 2).sum(axis=(1, 2))
    return errors
