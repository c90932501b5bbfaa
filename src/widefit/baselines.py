"""Methods to compare against: the mean, and scikit-learn's PLS and SVR with their tuning."""

import warnings
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.svm import SVR

from widefit.base import Array, Parts, Regressor, group_codes, real_number, shares, whole_number
from widefit.linear.design import Design, Fold
from widefit.linear.model import LinearRegressor
from widefit.tuning import Curve, held_out_error, make_splits, training_weights


class Mean(LinearRegressor):
    """Predicts the training mean."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._training_data(X, y, sample_weight)
        self.intercept_ = float(np.average(y, weights=weights))
        self.coef_, self.feature_importances_ = np.zeros((2, X.shape[1]))
        return self


def _component_effects(fold: Fold, most: int) -> Array:
    """The effects with 0, 1, ... `most` components, all from one fit. Past the data's rank the last repeats."""
    effects, usable = np.zeros((most + 1, len(fold.mean))), fold.usable
    if len(usable) and fold.columns.target.any():
        stretch = 1 / fold.penalty_weights(1)[usable]
        block = fold.columns.take(usable).T * (stretch / stretch.max())
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # A perfect fit ends it early.
            pls = PLSRegression(min(most, len(usable), fold.rank_left), scale=False).fit(block, fold.columns.target)
        spread = np.linalg.norm(pls.x_scores_, axis=0)
        steps = np.nan_to_num(pls.x_rotations_ * pls.y_loadings_ * (spread > 1e-8 * spread[0]))
        effects[1 : steps.shape[1] + 1, usable] = steps.T * (stretch / stretch.max())
    return effects.cumsum(axis=0)


class PLSCV(LinearRegressor):
    """Partial least squares with the number of components (`n_components_`) chosen by cross-validation."""

    def __init__(
        self,
        max_components: int = 20,
        *,
        cv: Any = 5,
        rule: str = "min",
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.max_components = max_components
        self.cv = cv
        self.rule = rule
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, design = self._design(X, y, None)
        most, weights = min(whole_number("max_components", self.max_components, 1), *X.shape), design.weights
        splits = make_splits(self.cv, X, design.y, weights, group_codes(groups, len(X)), self.random_state)
        *folds, whole = design.folds([*(training_weights(weights, train) for train, _ in splits), weights])
        errors = [fold.held_out_errors(_component_effects(fold, most), test) for fold, (_, test) in zip(folds, splits)]
        curve = Curve.from_errors(np.array(errors))
        self.cv_mean_, self.cv_se_, self.n_components_ = curve.mean, curve.se, curve.choose(self.rule)
        self._keep(whole, _component_effects(whole, most), self.n_components_)
        return self


class Radial(NamedTuple):
    """A weighted sum of Gaussian bumps around some of the training rows."""

    mean: Array
    inverse_scale: Array
    centres: Array
    heights: Array
    gamma: Array
    intercept: Array

    def predict(self, X: Array) -> Array:
        distances = _squared_distances((X - self.mean) * self.inverse_scale, self.centres)
        return np.exp(-self.gamma * distances) @ self.heights + self.intercept


def _squared_distances(A: Array, B: Array) -> Array:
    return np.maximum((A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * A @ B.T, 0)


class SVRCV(Regressor):
    """Support vector regression with a radial kernel, with `C` and `gamma` chosen by cross-validation.

    The target is standardised, and the features are scaled so that their variances sum to 1: `gamma=1` is
    scikit-learn's "scale". A feature's importance is the root mean square of the fit's slope along it.
    """

    def __init__(
        self,
        C: Any = (0.3, 3.0, 30.0, 300.0),
        gamma: Any = (0.01, 0.1, 1.0),
        *,
        epsilon: float = 0.1,
        cv: Any = 5,
        standardize: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.cv = cv
        self.standardize = standardize
        self.random_state = random_state

    def _scaled(self, fold: Fold) -> tuple[Array, Array]:
        scale = fold.columns.inverse / fold.penalty_weights(1)
        scale = scale / (np.linalg.norm(fold.standardised(scale)) or 1.0)
        return (fold.design.Z.T - fold.mean) * scale, scale

    def _solve(self, kernel: Array, y: Array, C: float) -> tuple[Array, float]:
        """The height at each training row and the intercept, in the target's units."""
        centre, spread, heights = y.mean(), y.std() or 1.0, np.zeros(len(y))
        svr = SVR(kernel="precomputed", C=C, epsilon=real_number("epsilon", self.epsilon))
        svr.random_state = 0  # Otherwise it draws a seed, which it never uses, from NumPy's global generator.
        svr.fit(kernel, (y - centre) / spread)
        heights[svr.support_] = svr.dual_coef_[0] * spread
        return heights, centre + svr.intercept_[0] * spread

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        X, y, weights = self._training_data(X, y)
        design = Design(X, y, weights, standardize=self.standardize)
        axes = (
            [real_number(name, v, 1e-12) for v in np.ravel(getattr(self, name)).tolist()] for name in ("gamma", "C")
        )
        grid, errors = list(product(*axes)), []
        for train, test in make_splits(self.cv, X, y, weights, group_codes(groups, len(y)), self.random_state):
            scaled = self._scaled(design.folds([training_weights(weights, train)])[0])[0]
            distances, predictions = _squared_distances(scaled, scaled[train]), []
            for gamma, C in grid:
                kernel = np.exp(-gamma * distances)
                heights, intercept = self._solve(kernel[train], y[train], C)
                predictions.append(kernel[test] @ heights + intercept)
            errors.append(held_out_error(np.array(predictions), y[test], weights[test]))
        gamma, C = grid[Curve.from_errors(np.array(errors)).choose("min")]
        whole = design.whole()
        scaled, scale = self._scaled(whole)
        kernel = np.exp(-gamma * _squared_distances(scaled, scaled))
        heights, intercept = self._solve(kernel, y, C)
        slopes = (kernel * heights) @ scaled - (kernel @ heights)[:, None] * scaled
        self.feature_importances_ = shares(whole.standardised(np.linalg.norm(slopes, axis=0) * scale))
        self.best_params_, used = {"C": C, "gamma": gamma}, heights != 0
        self.radial_ = Radial(
            whole.mean + design.origin, scale, scaled[used], heights[used], np.array(gamma), np.array(intercept)
        )
        return self

    def parts(self) -> Parts:
        return [(1.0, self.radial_)]
