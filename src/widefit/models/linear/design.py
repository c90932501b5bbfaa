"""A data set as the linear solvers see it: standardised inside each fold, with the unpenalised part projected out."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array, reciprocal
from widefit._core.errors import InputError
from widefit._runtime.threads import blocks
from widefit.matrix import Matrix, as_matrix
from widefit.tuning.curves import held_out_error
from widefit.tuning.splits import Split, training_weights

_EPS = float(np.finfo(np.float64).eps)
_CELLS_OF_PREDICTIONS = 2**16  # as many as stay in the cache until they are scored


def checked_factors(penalty_factor: Any, p: int) -> Array:
    if penalty_factor is None:
        return np.ones(p)
    factors = np.array(penalty_factor, dtype=np.float64)
    if factors.shape != (p,):
        raise InputError(f"penalty_factor has shape {factors.shape}; it needs one number for each of the {p} features.")
    if not np.all(factors >= 0):
        raise InputError("penalty_factor must hold numbers of at least 0.")
    return factors


class Columns(NamedTuple):
    """Columns of unit length that are never stored: column j is root * Z[j] * inverse[j], less its part in `basis`."""

    matrix: Matrix
    root: Array  # square roots of weights that sum to 1; zero on held-out rows
    inverse: Array  # zero for a feature that is constant, unpenalised or excluded
    basis: Array  # orthonormal rows that span the intercept and the unpenalised features
    target: Array  # weighted and projected like a column, and of unit length unless it is zero

    def project(self, vectors: Array) -> Array:
        vectors -= (vectors @ self.basis.T) @ self.basis
        return vectors

    def take(self, features: Array) -> Array:
        """The columns of these features, as rows."""
        block = self.matrix.take(features)
        block *= self.root
        block *= self.inverse[features, None]
        return self.project(block)

    def combine(self, beta: Array, features: Array) -> Array:
        """The sum of these features' columns times their coefficients."""
        return self.project(self.matrix.combine(beta * self.inverse[features], features) * self.root)

    def correlate(self, residuals: Array) -> Array:
        """Every column's product with each residual, which must already be projected."""
        products = self.matrix.products(residuals * self.root)
        products *= self.inverse
        return products


class Design:
    """The features and their penalty factors, which all folds share. `y` is the target of least squares, if any."""

    def __init__(
        self, X: Matrix | Array, y: Array | None, weights: Array, penalty_factor: Any = None, standardize: bool = True
    ) -> None:
        self.matrix = as_matrix(X, weights)
        self.weights = weights
        self.standardize = standardize
        self.factors = checked_factors(penalty_factor, self.matrix.shape[1])
        self.free = np.flatnonzero(self.factors == 0)
        self.penalised = (self.factors > 0) & np.isfinite(self.factors)
        y = np.zeros(len(weights)) if y is None else y
        observed = np.sort(y[weights > 0])
        self.y_origin = observed[len(observed) // 2]
        self.y = y - self.y_origin
        self._moments: dict[bytes, tuple[Array, Array]] = {}

    @cached_property
    def products(self) -> Array:
        return self.matrix.column_gram(self.weights)

    @cached_property
    def positive_factors(self) -> Array:
        """With 1 for a feature that has no place in the penalty, so that it is safe to divide by."""
        return np.where(self.penalised, self.factors, 1.0)

    def folds(self, weights: list[Array]) -> list[Fold]:
        """A fold for each vector of training weights. Their moments are found in one pass, and only once."""
        unknown = {w.tobytes(): w / w.sum() for w in weights if w.tobytes() not in self._moments}
        if unknown:
            mean, deviation = self.matrix.moments(np.array(list(unknown.values())))
            self._moments.update(zip(unknown, zip(mean, reciprocal(deviation))))
        return [Fold(self, w, *self._moments[w.tobytes()]) for w in weights]

    def whole(self) -> Fold:
        return self.folds([self.weights])[0]

    def folds_then_whole(self, splits: list[Split]) -> list[Fold]:
        return self.folds([*(training_weights(self.weights, train) for train, _ in splits), self.weights])


class Fold:
    """The training rows of one fit. Solvers return `beta`: coefficients of the unit columns on the unit target."""

    def __init__(self, design: Design, weights: Array, mean: Array, inverse_deviation: Array) -> None:
        self.design = design
        self.weights = weights
        self.mean = mean
        self.inverse_deviation = inverse_deviation
        root = np.sqrt(weights / weights.sum())
        self._lift, self._free_coef = self._unpenalised_basis(root)
        inverse = inverse_deviation if design.penalised.all() else inverse_deviation * design.penalised
        columns = Columns(design.matrix, root, inverse, self._lift * root, root * design.y)
        size = np.abs(columns.target).max()
        target = columns.project(columns.project(columns.target / (size or 1.0)))
        length = float(np.linalg.norm(target))
        explained = length <= 100 * _EPS
        self.columns = columns._replace(target=target * 0 if explained else target / length)
        self.target_scale = 1.0 if explained else length * size
        self.rank_left = int(np.count_nonzero(weights)) - len(columns.basis)

    def _unpenalised_basis(self, root: Array) -> tuple[Array, Array]:
        """The basis before weighting, which extends it to held-out rows, and the free features' part in each vector."""
        free = self.design.free
        lift, free_coef = np.ones((1, len(root))), np.zeros((1, len(free)))
        if not len(free):
            return lift, free_coef
        inverse = self.inverse_deviation[free]
        scaled = (self.design.matrix.take(free) - self.mean[free, None]) * inverse[:, None]
        U, singular, _ = np.linalg.svd(scaled * root, full_matrices=False)
        kept = singular > 1e-10
        mixing = (U[:, kept] / singular[kept]).T
        return np.vstack([lift, mixing @ scaled]), np.vstack([free_coef, mixing * inverse])

    @property
    def usable(self) -> Array:
        """The penalised features that vary in this fold."""
        return np.flatnonzero(self.columns.inverse > 0)

    @cached_property
    def n_usable(self) -> int:
        return int(np.count_nonzero(self.columns.inverse))

    def penalty_weights(self, power: int) -> Array:
        """What multiplies |beta| ** power in the penalty. It is positive even for a feature that takes no part."""
        factors, inverse = self.design.positive_factors, self.columns.inverse
        return factors if self.design.standardize else np.where(inverse > 0, factors * inverse**power, 1.0)

    def slopes(self, beta: Array, features: Any = slice(None)) -> Array:
        return beta * (self.columns.inverse[features] * self.target_scale)

    @cached_property
    def _overlaps(self) -> Array:
        """Each shifted feature's coordinates along the unpenalised basis, whose first vector is the intercept."""
        columns = self.columns
        if len(columns.basis) == 1:
            return self.mean[None]
        return np.vstack([self.mean, columns.matrix.products(columns.basis[1:] * columns.root)])

    def _along_basis(self, values: Array) -> Array:
        return (values * self.columns.root) @ self.columns.basis.T

    def _unpenalised_fit(self, slopes: Array, features: Array | None) -> Array:
        """The coordinates along the basis that go with the slopes of some or all features."""
        overlaps = self._overlaps if features is None else self._overlaps[:, features]
        return self._along_basis(self.design.y) - slopes @ overlaps.T

    def complete(self, fitted: Array) -> Array:
        """Predictions of `design.y` for all rows, from the penalised features' part of them."""
        return fitted + self._along_basis(self.design.y - fitted) @ self._lift

    def take_rows(self, rows: Array) -> Array:
        """Some rows of all the columns."""
        block = self.design.matrix.take_rows(rows).T - self._lift[:, rows].T @ self._overlaps
        return block * self.columns.inverse * self.columns.root[rows, None]

    def predict(self, beta: Array, rows: Array, features: Array | None = None) -> Array:
        """Predictions of `design.y` at some rows, for each vector of coefficients of some or all features."""
        slopes = self.slopes(beta, slice(None) if features is None else features)
        unpenalised = self._unpenalised_fit(slopes, features) @ self._lift[:, rows]
        return self.design.matrix.combine(slopes, features, rows) + unpenalised

    def held_out_errors(self, beta: Array, rows: Array, features: Array | None = None) -> Array:
        """The MSE of those predictions."""
        design, errors = self.design, np.zeros(beta.shape[:-1])
        total = design.weights[rows].sum()
        for part in blocks(len(rows), max(512, _CELLS_OF_PREDICTIONS // errors.size)):
            some = rows[part]
            if (weights := design.weights[some]).any():
                predictions = self.predict(beta, some, features)
                errors += held_out_error(predictions, design.y[some], weights) * (weights.sum() / total)
        return errors

    def gram(self) -> Array:
        """The inner products of the usable columns.

        They come from the whole data's by taking out the held-out rows, unless those hold outliers that would
        cancel more than three digits.
        """
        design, usable, total = self.design, self.usable, self.weights.sum()
        removed, inverse = design.weights - self.weights, self.columns.inverse[usable]
        if removed.min() >= 0 and (design.products.diagonal()[usable] * inverse**2).max(initial=0) < 1e3 * total:
            products = design.products - design.matrix.column_gram(removed)
        else:
            products = design.matrix.column_gram(self.weights)
        overlaps = self._overlaps[:, usable]
        products = products if len(usable) == len(products) else products[np.ix_(usable, usable)]
        products /= total
        products -= overlaps.T @ overlaps
        products *= inverse
        products *= inverse[:, None]
        return products

    def coefficients(self, beta: Array, features: Array | None = None) -> Coefficients:
        """In the caller's units, for each row of coefficients of all the features or of some penalised ones."""
        design, free = self.design, self.design.free
        coef = self.slopes(beta, slice(None) if features is None else features)
        free_coef = self._unpenalised_fit(coef, features) @ self._free_coef
        if features is None:
            coef[:, free] = free_coef
        else:
            features = np.concatenate([features, free])
            coef = np.hstack([coef, free_coef])
        at_mean = design.y_origin + self.columns.root**2 @ design.y
        return self.with_intercept(features, coef[:, None], at_mean)

    def with_intercept(self, features: Array | None, coef: Array, at_mean: Any) -> Coefficients:
        """From the coefficients of some or all features, and the linear predictor at the training rows' mean."""
        some = slice(None) if features is None else features
        intercept = (at_mean - coef @ self.mean[some]) - coef @ self.design.matrix.origin[some]
        return Coefficients(some, coef, intercept, len(self.mean))

    def standardised(self, coef: Array) -> Array:
        """The size of each coefficient for a step of one standard deviation."""
        inverse = self.inverse_deviation
        return np.divide(np.abs(coef), inverse, out=np.zeros(coef.shape), where=inverse > 0)


class Coefficients(NamedTuple):
    """Some fits in the caller's units. The coefficients of all other features are zero."""

    features: Array | slice
    coef: Array  # fits x outputs x features
    intercept: Array  # fits x outputs
    p: int

    def dense(self) -> Array:
        """Fits x outputs x all p features."""
        table = np.zeros((*self.coef.shape[:2], self.p))
        table[..., self.features] = self.coef
        return table
