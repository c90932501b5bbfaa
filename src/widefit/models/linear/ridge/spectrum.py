"""Ridge solutions for every alpha from one eigendecomposition of the smaller Gram matrix."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._runtime.threads import blocks
from widefit.matrix.base import CELLS_IN_CACHE
from widefit.models.linear.design import Coefficients, Design, Fold
from widefit.models.linear.ridge.eigen import eigen, is_real, ritz_pairs
from widefit.tuning.curves import Curve
from widefit.tuning.workspace import Workspace


class Spectrum:
    """Minimises sum(w (y - Xb)^2) + alpha sum(factor b^2) on one fold. Alpha 0 gives the minimum-norm solution."""

    def __init__(self, fold: Fold, alphas: Array | None = None, *, predicts: bool = False) -> None:
        """Given `alphas`, it may serve only those and larger ones, and no leaving out.

        `predicts` says that held-out rows will be predicted at all of them. For many alphas, the rows' products are
        then a quicker route than coefficients.
        """
        self._shift = None if alphas is None else alphas.min() / fold.weights.sum()
        self.fold, columns = fold, fold.columns
        self._scale = 1 / np.sqrt(fold.penalty_weights(2))
        self._rows = np.flatnonzero(fold.weights)
        self._wide = fold.n_usable >= fold.rank_left
        n, kept = len(fold.weights), len(self._rows)
        by_kernel = self._wide and predicts and alphas is not None and 4 * len(alphas) * n > n * n - kept * kept
        self._kernel = self._row_products(np.arange(n)) if by_kernel else None
        if self._wide:
            values, self._vectors = self._decompose_rows()
            self._target = columns.target[self._rows] @ self._vectors
        else:
            scale = self._scale[fold.usable]
            gram = fold.gram() * scale * scale[:, None]
            gradient = columns.correlate(columns.target)[fold.usable] * scale
            values, self._vectors = self._enough_pairs(gram, gradient) or eigen(gram)
            self._target = gradient @ self._vectors
        self._real = is_real(values)
        self._values = np.where(self._real, values, 0.0)

    def _enough_pairs(self, gram: Array, target: Array) -> tuple[Array, Array] | None:
        return None if self._shift is None else ritz_pairs(gram, target, self._shift)

    def _row_products(self, rows: Array) -> Array:
        """Inner products between some of the standardised rows."""
        return self.fold.design.matrix.row_gram(self.fold.mean, self.fold.columns.inverse * self._scale, rows)

    def _decompose_rows(self) -> tuple[Array, Array]:
        rows, columns = self._rows, self.fold.columns
        root, basis = columns.root[rows], columns.basis[:, rows]
        gram = self._row_products(rows) if self._kernel is None else self._kernel[np.ix_(rows, rows)]
        gram *= root
        gram *= root[:, None]
        gram -= (gram @ basis.T) @ basis
        gram -= basis.T @ (basis @ gram)
        if pairs := self._enough_pairs(gram, columns.target[rows]):
            return pairs
        # A negative eigenvalue sets the unpenalised directions apart from any others in which the rows do not vary.
        gram -= (np.trace(gram) / len(rows) or 1.0) * basis.T @ basis
        values, vectors = eigen(gram)
        return values[len(basis) :], vectors[:, len(basis) :]

    def default_alphas(self, count: int) -> Array:
        """From where the fit is all but the mean to where it is all but unpenalised."""
        values = self._values[self._real] if self._real.any() else np.ones(1)
        return np.geomspace(1e3 * values.max(), 1e-5 * values.min(), count) * self.fold.weights.sum()

    def _shifted(self, alphas: Array) -> Array:
        return self._values + alphas[:, None] / self.fold.weights.sum()

    def _solve(self, alphas: Array) -> Array:
        return (self._target * self._real / np.where(self._real, self._shifted(alphas), 1.0)) @ self._vectors.T

    def beta(self, alphas: Array) -> Array:
        fold = self.fold
        if self._wide:
            dual = np.zeros((len(alphas), len(fold.weights)))
            dual[:, self._rows] = self._solve(alphas)
            beta = fold.columns.correlate(fold.columns.project(dual))
            beta *= self._scale**2
            return beta
        return self._as_beta(self._solve(alphas))

    def _as_beta(self, solutions: Array) -> Array:
        beta = np.zeros((len(solutions), len(self._scale)))
        beta[:, self.fold.usable] = solutions * self._scale[self.fold.usable]
        return beta

    def coefficients(self, alphas: Array) -> Coefficients:
        return self.fold.coefficients(self.beta(alphas))

    def predict(self, alphas: Array, rows: Array) -> Array:
        """Alphas x some rows of predictions of `design.y`."""
        fold = self.fold
        if self._kernel is None:
            return fold.predict(self.beta(alphas), rows)
        dual = self._solve(alphas) * (fold.columns.root[self._rows] * fold.target_scale)
        return fold.complete(dual @ self._kernel[self._rows])[:, rows]

    def _directions(self, places: Array) -> Array:
        """The orthonormal directions of the fit, at some places among the training rows."""
        if self._wide:
            return self._vectors[places]
        return self.fold.take_rows(self._rows[places]) @ self._loadings

    @cached_property
    def _loadings(self) -> Array:
        return self._as_beta((self._vectors[:, self._real] / np.sqrt(self._values[self._real])).T).T

    def _left_out_residuals(self, alphas: Array, members: list[Array], grouped: bool) -> Iterator[Array]:
        """For each array of places, which is a group or else separate rows: alphas x their residuals when left out.

        The residuals are M y with M = outside + U diag(alpha / (value + alpha)) U'; leaving out the rows g
        turns theirs into inverse(M[g, g]) (M y)[g]. For wide data U is complete, so nothing cancels as alpha nears 0.
        """
        columns, shifted = self.fold.columns, self._shifted(alphas + 1e-300)
        outside = 0.0 if self._wide else 1.0
        if self._wide:
            keep = shifted.min(axis=1, keepdims=True, initial=np.inf) / shifted
            along = self._target
        else:
            keep = -(self._values / shifted)[:, self._real]
            along = self._target[self._real] / np.sqrt(self._values[self._real])
        for places in members:
            U, rows = self._directions(places), self._rows[places]
            spanned = columns.basis[:, rows]
            residuals = outside * columns.target[rows] + (keep * along) @ U.T
            if grouped:
                left_out = _group_residuals(U, keep, outside * (np.eye(len(U)) - spanned.T @ spanned), residuals)
            else:
                diagonal = keep @ (U * U).T + outside * (1 - (spanned**2).sum(axis=0))
                # A row that the unpenalised features fit exactly has the same error at every alpha.
                left_out = np.divide(residuals, diagonal, out=np.zeros_like(residuals), where=diagonal > 1e-14)
            yield left_out * (self.fold.target_scale / columns.root[rows])

    def leave_out(self, alphas: Array, groups: Array | None) -> LeftOut:
        """Each row, or group, in turn."""
        count = len(self._rows)
        if groups is None:
            height = max(256, CELLS_IN_CACHE // len(alphas))
            members = [np.arange(part.start, part.stop) for part in blocks(count, height)]
        else:
            units, sizes = np.unique(groups[self._rows], return_inverse=True, return_counts=True)[1:]
            members = np.split(np.argsort(units, kind="stable"), np.cumsum(sizes)[:-1])
            count = len(sizes)
        if count == 1:
            unit = "sample" if groups is None else "group"
            raise InputError(f"Leaving out needs at least 2 groups or samples; got 1 {unit}.")
        tests = [self._rows[places] for places in members]
        residuals = list(self._left_out_residuals(alphas, members, groups is not None))
        weights = self.fold.columns.root**2
        if groups is None:
            errors = (((some**2).T, weights[test]) for some, test in zip(residuals, tests))
            return LeftOut(Curve.from_blocks(errors), tests, residuals)
        totals = np.array([weights[test].sum() for test in tests])
        return LeftOut(Curve.from_blocks([(mean_squares(residuals, tests, weights), totals)]), tests, residuals)


class LeftOut(NamedTuple):
    curve: Curve
    tests: list[Array]
    residuals: list[Array]  # for each test, alphas x its rows


def mean_squares(residuals: list[Array], tests: list[Array], weights: Array) -> Array:
    """Tests x alphas."""
    return np.array([some**2 @ (weights[test] / weights[test].sum()) for some, test in zip(residuals, tests)])


def _group_residuals(U: Array, keep: Array, outside: Array, residuals: Array) -> Array:
    left_out = np.empty_like(residuals)
    for part in blocks(len(keep), 16 * CELLS_IN_CACHE // max(U.size, outside.size)):
        M = (U * keep[part, None, :]) @ U.T + outside + 1e-15 * np.eye(len(U))
        left_out[part] = np.linalg.solve(M, residuals[part, :, None])[..., 0]
    return left_out


def whole_spectrum(workspace: Workspace, design: Design) -> Spectrum:
    """The one for all the rows and all alphas, which the models on a workspace share."""
    return workspace.cached(("spectrum", design), lambda: Spectrum(design.whole()))
