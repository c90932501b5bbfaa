"""The SparseAdditive estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import erf, ndtri
from threadpoolctl import threadpool_limits

from widefit.additive.averaging import Average
from widefit.additive.axes import LINE_REACH, fit_scale
from widefit.additive.chain import Space
from widefit.additive.likelihood import Target, dense_kernels
from widefit.additive.search import sample_models
from widefit.additive.shapes import SHAPES
from widefit.additive.terms import Terms
from widefit.base import Array, Parts, Regressor, group_codes, real_number, seed_from, shares
from widefit.errors import InputError

_SELECTED = 0.75
_INTERCHANGEABLE = 0.95
_LISTED = 0.2
_FEWEST_ROWS = 6
_OUTPUT_REACH = 1.5  # how far past their fitted range the terms may go together, in lengths of that range


def _independence(residuals: Array, weights: Array, groups: Array | None) -> Array:
    """How much of an observation each row is: less, the more the targets of its group agree."""
    power = weights / weights.mean()
    if groups is None:
        return power
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    if len(sizes) == len(groups) or not residuals.any():
        return power
    within = np.sum((residuals - (np.bincount(groups, residuals) / sizes)[groups]) ** 2) / (len(groups) - len(sizes))
    agreement = max(0.0, 1 - within / residuals.var(ddof=1))
    return power / (1 + (sizes[groups] - 1) * agreement)


def _standardised(X: Array) -> tuple[Array, Array, Array]:
    """The features as rows, their means, and their deviations, which are 0 where only rounding varies."""
    Z = np.subtract(X.T, X[0][:, None], order="C")
    shift = Z.mean(axis=1)
    Z -= shift[:, None]
    deviation = np.sqrt(np.einsum("ij,ij->i", Z, Z) / len(X))
    deviation[deviation <= 1e-15 * np.abs(X[0])] = 0
    Z *= np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)[:, None]
    return Z, X[0] + shift, deviation


class SparseAdditive(Regressor):
    """A few lines, curves, steps and two-feature interactions, plus a dense ridge part if the data call for one.

    It averages over many Bayesian models and needs no tuning. `covariates` (positions or names) always enter
    linearly. `effort` multiplies the length of the search.

    After fitting: `terms_`, a table of what was found; `inclusion_probabilities_`, the share of models with a term
    on each feature; `support_`, the features that most models have; and `feature_importances_`.
    """

    def __init__(self, *, covariates: Any = None, effort: float = 1.0, random_state: Any = 0) -> None:
        self.covariates = covariates
        self.effort = effort
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, weights = self._training_data(X, y, sample_weight)
        groups, effort = group_codes(groups, len(y)), real_number("effort", self.effort, 0.2)
        if not weights.all():
            X, y, groups, weights = (None if part is None else part[weights > 0] for part in (X, y, groups, weights))  # type: ignore[assignment]
        rng, forced = np.random.default_rng(seed_from(self.random_state)), self._columns("covariates", self.covariates)
        Z, mean, deviation = _standardised(X)
        fixed, free = np.vstack([np.ones(len(y)), Z[forced]]), np.setdiff1d(np.flatnonzero(deviation), forced)
        centred = y - y[0] - (y - y[0]).mean()
        residuals = centred - np.linalg.lstsq(fixed.T, centred)[0] @ fixed
        spread, average = np.abs(residuals).max(), None
        if len(free) and spread > 1e-13 * np.abs(centred).max() and len(y) >= len(forced) + _FEWEST_ROWS:
            Z = Z if len(free) == len(Z) else Z[free]
            target = Target(
                residuals / spread, _independence(residuals / spread, weights, groups), fixed, dense_kernels(Z)
            )
            with threadpool_limits(1):  # The search makes many small products, which threads only slow down.
                space = Space(Z, target)
                average = Average(space, rng)
                for chain in sample_models(space, rng, effort):
                    average.add(chain)
        self.model_ = self._assemble(X, average, free, mean, deviation, spread)
        self._add_fixed_part(X, y, fixed, forced, mean, deviation, weights if average is None else average.weights)
        self._describe(X, average, free, forced, deviation)
        self._noise = np.array([[residuals.var()]]), np.ones((1, 1))
        if average is not None:
            variances, chances = map(np.array, zip(*average.noise))
            self._noise = variances * spread**2, chances / average.count
        return self

    @staticmethod
    def _assemble(
        X: Array, average: Average | None, free: Array, mean: Array, deviation: Array, spread: float
    ) -> Terms:
        visited, slopes = {} if average is None else average.terms, np.zeros(X.shape[1])
        columns = np.unique([free[j] for _, features, _ in visited for j in features]).astype(np.int64)
        scales = [[mean[j], deviation[j], *fit_scale((X[:, j] - mean[j]) / deviation[j])] for j in columns]
        tables = [np.zeros((2, 0))]
        if average is not None:
            slopes[free] = average.dense_slopes() * spread / deviation[free]
            tables = [average.coefficients(models) * spread for models in visited.values()] or tables
        ends = np.cumsum([0, *(table.shape[1] for table in tables)])
        layout = [
            [shape, *np.searchsorted(columns, free[[on[0], on[-1]]]), *ends[k : k + 2]]
            for k, (shape, on, _) in enumerate(visited)
        ]
        low, high = X.min(axis=0), X.max(axis=0)
        terms = Terms(
            np.zeros(()),
            slopes,
            low - LINE_REACH * (high - low),
            high + LINE_REACH * (high - low),
            columns,
            np.array(scales).reshape(-1, 8),
            np.array(layout, dtype=np.int64).reshape(-1, 5),
            np.array([settings for *_, settings in visited]).reshape(-1, 2),
            np.zeros(ends[-1]),
            np.hstack(tables),
            np.zeros(2),
        )
        bases = terms.bases(X[:, columns], slice(None))[0]
        fitted = terms.coefficients[0] @ bases
        reach, fitted = _OUTPUT_REACH * np.ptp(fitted), fitted - fitted.mean()
        return terms._replace(centres=bases.mean(axis=1), limits=np.array([fitted.min() - reach, fitted.max() + reach]))

    def _add_fixed_part(
        self, X: Array, y: Array, fixed: Array, forced: Array, mean: Array, deviation: Array, weights: Array
    ) -> None:
        model, root, left = self.model_, np.sqrt(weights), y - self.model_.predict(X)
        origin = np.median(left)
        solution = np.linalg.lstsq((fixed * root).T, (left - origin) * root)[0]
        model.slopes[forced] = solution[1:] / np.where(deviation[forced] > 0, deviation[forced], np.inf)
        model.low[forced], model.high[forced] = -np.inf, np.inf
        self.model_ = model._replace(intercept=np.array(origin + solution[0] - mean[forced] @ model.slopes[forced]))

    def _describe(self, X: Array, average: Average | None, free: Array, forced: Array, deviation: Array) -> None:
        model, names, values = self.model_, self._feature_names(), X[:, self.model_.columns]
        variance, inclusion = (model.slopes * deviation) ** 2, np.zeros(X.shape[1])
        rows: list[Any] = [(names[j], "covariate", 1.0, np.sqrt(variance[j]), (int(j),)) for j in forced]
        if average is not None:
            inclusion[free] = average.inclusions / average.count
            for group, count in average.groups.items():
                features, own = free[list(group)], self.terms_on(free[list(group)])
                effect, kinds = (
                    model.contribution(values, own, slice(1)).std(),
                    np.array([SHAPES[k].kind for k in model.layout[own, 0]]),
                )
                variance[features] += effect**2 / len(group)
                kind = max(
                    sorted(set(kinds)), key=lambda kind: model.contribution(values, own[kinds == kind], slice(1)).std()
                )
                rows += [
                    (" x ".join(names[features]), kind, count / average.count, effect, tuple(features.tolist()))
                ] * (count >= _LISTED * average.count)
            dense = model.slopes.copy()
            dense[forced] = 0
            if average.dense_models >= _LISTED * average.count and (effect := (X @ dense).std()) > 0.05 * np.sqrt(
                variance.sum()
            ):
                rows.append(("all features", "dense", average.dense_models / average.count, effect, ()))
        inclusion[forced] = 1.0
        table = pd.DataFrame(rows, columns=["term", "kind", "probability", "effect", "features"])
        self.terms_ = table.sort_values("effect", ascending=False, ignore_index=True)
        self.inclusion_probabilities_, self.feature_importances_ = inclusion, shares(np.sqrt(variance))
        # Features that can stand in for each other split their probability, so it is added up over them.
        seen = np.flatnonzero((inclusion > 0) & (deviation > 0))
        alike = np.abs(_standardised(X[:, seen])[0] @ _standardised(X[:, seen])[0].T) >= _INTERCHANGEABLE * len(X)
        self.support_ = np.isin(
            np.arange(X.shape[1]), seen[(alike @ inclusion[seen] >= _SELECTED) & (inclusion[seen] >= _LISTED)]
        )

    def terms_on(self, features: Any) -> Array:
        """The places in `model_` of the terms on exactly this feature, or this pair."""
        used = np.sort(self.model_.columns[self.model_.layout[:, 1:3]], axis=1)
        return np.flatnonzero((used == [min(features), max(features)]).all(axis=1))

    def parts(self) -> Parts:
        return [(1.0, self.model_)]

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Lower and upper limits (rows x 2) for new observations, from the noise and the uncertainty of the terms."""
        if not 0 < real_number("level", level) < 1:
            raise InputError(f"level must lie between 0 and 1, not {level}.")
        X, (variances, chances) = self._new_data(X), self._noise
        deviations, noise = np.sqrt(2 * variances), 0.0
        if top := deviations.max():
            noise = top * brentq(
                lambda width: (erf(width * top / deviations) * chances).sum() - level, 0, 10, xtol=1e-30
            )
        uncertainty = self.model_.contribution(X[:, self.model_.columns])[1:].std(axis=0)
        return self.model_.predict(X)[:, None] + np.outer(
            np.hypot(noise, ndtri((1 + level) / 2) * uncertainty), [-1, 1]
        )
