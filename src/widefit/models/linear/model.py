"""What the linear estimators share: the design, fitted attributes, prediction, and choosing among alphas."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from widefit._core.arrays import Array, shares
from widefit._core.errors import InputError, ParameterError
from widefit.families import Family, Numeric
from widefit.matrix import Matrix, as_matrix
from widefit.models.base import Estimator, Regressor, TuningCurve
from widefit.models.linear.design import Coefficients, Design, Fold, checked_factors
from widefit.models.records import Record, saved
from widefit.tuning.curves import Curve
from widefit.tuning.workspace import Covariates, Workspace

_REFINED_POINTS = 11
_MOST_CELLS_KEPT = 2**23  # of a dense path: 67 MB

Path = Callable[[], Coefficients]


class GridEdgeWarning(UserWarning):
    """The best of the alphas that the user gave is the first or the last."""


@saved("linear")
class Linear(NamedTuple):
    coef: Array
    intercept: Array

    def predict(self, X: Array) -> Array:
        return X @ self.coef.T + self.intercept

    def used(self, p: int) -> Array:
        return self.coef.reshape(p) != 0


def design_of(workspace: Workspace, penalty_factor: Any = None, standardize: bool = True) -> Design:
    """The one that all linear models with these settings share. Any covariates are its last columns, and free."""
    matrix, factors = workspace.inputs, checked_factors(penalty_factor, workspace.matrix.shape[1])
    factors = np.pad(factors, (0, matrix.shape[1] - len(factors)))
    y = workspace.y if workspace.family.is_least_squares else None
    key = "design", None if penalty_factor is None else factors.tobytes(), bool(standardize)
    return workspace.cached(key, lambda: Design(matrix, y, workspace.weights, factors, standardize))


@dataclass(eq=False, repr=False)
class LinearModel(Estimator):
    """A model with a coefficient for each feature.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    l1_ratio : float
        The lasso's share of the penalty: 1 is the lasso and 0 is ridge.
    standardize : bool
        Whether the penalty applies to features scaled to unit variance. `coef_` is in the caller's units either way.
    penalty_factor : array-like or None
        What multiplies each feature's penalty: 0 keeps it in unpenalised, and infinity leaves it out.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
        The coefficients, in the caller's units.
    intercept_ : float
        The intercept.
    feature_importances_ : ndarray of shape (p,)
        Each feature's share of the absolute standardised coefficients.
    """

    _family = cast(Family, Numeric())

    _: KW_ONLY
    standardize: bool = True
    penalty_factor: ArrayLike | None = None

    def takes(self, covariates: Covariates) -> bool:
        return not covariates.need_prior

    def _design(self, workspace: Workspace) -> Design:
        return design_of(workspace, self.penalty_factor, self.standardize)

    def _eta(self, matrix: Matrix) -> Array:
        """Rows x outputs, from the features in use and without making any other dense."""
        coef = np.atleast_2d(self._coef)[:, : matrix.shape[1]]
        features = np.flatnonzero(coef.any(axis=0))
        at_origin = self.intercept_ + coef @ matrix.origin
        return matrix.combine(coef[:, features], features).T + at_origin

    def _prediction(self, X: ArrayLike) -> Array:
        values = self._new_data(X)
        if (matrix := as_matrix(values)).is_compact:
            return self._family.response(self._eta(matrix))
        return self.record().predict(self._at_mean_covariates(values))

    def _as_coef(self, table: Array) -> Array:
        """From ... x outputs x features to the shape of `coef_`."""
        return table[..., 0, :]

    def _keep(self, fold: Fold, fit: Coefficients) -> None:
        coef = fit.dense()[0]
        self._coef = self._as_coef(coef)  # with those of any covariates
        self.coef_ = self._coef[..., : self.n_features_in_]
        self.intercept_: Any = fit.intercept[0] if self.coef_.ndim == 2 else float(fit.intercept[0, 0])
        self.feature_importances_ = shares(fold.standardised(coef).sum(axis=0)[: self.n_features_in_])


class LinearRegressor(LinearModel, Regressor):
    def record(self) -> Record:
        return Linear(self._coef, np.array(self.intercept_))


class TunedAlpha(LinearModel):
    """A model that chooses among `alphas` by `rule`. A subclass sets `_path`.

    Parameters
    ----------
    alphas : array-like, int or None
        A grid, or its number of points. By default the grid falls from a model with next to no features until the
        cross-validated loss has turned or flattened.
    refine : bool
        Whether to add a finer second pass around the best alpha.
    n_jobs : int or None
        Threads for the folds. The result does not depend on it.

    Attributes
    ----------
    alpha_ : float
        The chosen alpha.
    alphas_ : ndarray
        The grid, falling.
    cv_mean_ : ndarray
        The cross-validated loss at each alpha: the mean squared error, log loss or deviance a row.
    cv_se_ : ndarray
        Its standard error.
    coef_path_ : ndarray
        `coef_` at each alpha, computed on access.
    held_out_ : ndarray
        Each row's prediction at the chosen setting by a fit that did not see it, or NaN.
    """

    _path: Path

    @property
    def _has_grid(self) -> bool:
        """Whether the user gave the alphas themselves, rather than their number or nothing."""
        return not (self.alphas is None or isinstance(self.alphas, Integral))

    def _choose_alpha(self, alphas: Array, curve: Curve) -> int:
        self.alphas_, self.cv_mean_, self.cv_se_ = alphas, curve.mean, curve.se
        best = curve.choose("min", last_of_equals=True)
        if self._has_grid and len(alphas) > 2 and best in (0, len(alphas) - 1) and alphas[best] > 0:
            neighbour = curve.mean[1 if best == 0 else -2]
            if neighbour > curve.mean[best] * (1 + 1e-4):  # A flatter curve has nothing to gain beyond the edge.
                end = "largest" if best == 0 else "smallest"
                advice = "Extend the grid, or leave alphas unset."
                warnings.warn(f"The best alpha, {alphas[best]:g}, is the {end} given. {advice}", GridEdgeWarning, 5)
        chosen = curve.choose(self.rule, last_of_equals=True)
        self.alpha_ = float(alphas[chosen])
        return chosen

    @property
    def coef_path_(self) -> Array:
        """The coefficients at each of `alphas_`, which are spread over all the features only when asked for."""
        check_is_fitted(self, "alphas_")
        path = self._as_coef(self._path().dense())[..., : self.n_features_in_]
        path[np.flatnonzero(self.alphas_ == self.alpha_)[0]] = self.coef_
        return path

    def chosen(self) -> dict[str, Any]:
        return {"alpha": self.alpha_}

    def tuning_curve(self) -> TuningCurve:
        return TuningCurve("alpha", self.alphas_, self.cv_mean_, self.cv_se_, self.alpha_)


@dataclass
class StoredPath:
    fits: Coefficients

    def __call__(self) -> Coefficients:
        return self.fits


class _DeferredPath:
    """A path that is computed from X whenever it is asked for."""

    def __init__(self, compute: Path, matrix: Matrix) -> None:
        self._compute = compute
        self._matrix = matrix
        self._sample = self._some_columns()

    def _some_columns(self) -> Array:
        return self._matrix.take(slice(None, None, self._matrix.shape[1] // 64 + 1))

    def __call__(self) -> Coefficients:
        if not np.array_equal(self._some_columns(), self._sample):
            raise InputError("coef_path_ is computed from X, which has changed since the fit. Read it first, or refit.")
        return self._compute()


def dense_path(compute: Path, matrix: Matrix, vectors: int) -> Path:
    """A path of so many vectors with a coefficient for every feature, which is stored only if it is small."""
    return StoredPath(compute()) if vectors * matrix.shape[1] <= _MOST_CELLS_KEPT else _DeferredPath(compute, matrix)


def checked_alphas(alphas: Any) -> Array:
    """The user's grid, without repeats and falling."""
    try:
        grid = np.unique(np.asarray(alphas, dtype=np.float64))[::-1]
    except (TypeError, ValueError) as error:
        raise ParameterError(f"alphas must be a list of numbers: {error}") from error
    if not (len(grid) and np.isfinite(grid).all() and grid[-1] >= 0):
        raise ParameterError("alphas must hold at least one number, and each must be finite and at least 0.")
    return grid.copy()


def refined(alphas: Array, curve: Curve) -> Array:
    """The grid with evenly spaced points added between the neighbours of its best alpha."""
    best = curve.choose("min", last_of_equals=True)
    high, low = alphas[max(best - 1, 0)], alphas[min(best + 1, len(alphas) - 1)]
    return checked_alphas(
        np.r_[alphas, np.linspace(low, alphas[best], _REFINED_POINTS), np.linspace(alphas[best], high, _REFINED_POINTS)]
    )
