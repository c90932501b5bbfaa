"""The SparseAdditive estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import erf, ndtri

from widefit._core.arrays import Array
from widefit._core.checks import real_number
from widefit._core.errors import InputError
from widefit._core.seeds import Seed, seed_from
from widefit._runtime.threads import one_blas_thread
from widefit.matrix import as_matrix
from widefit.models.additive.averaging import Average
from widefit.models.additive.description import describe_terms, selected
from widefit.models.additive.features import ScreenedFeatures
from widefit.models.additive.schedule import sample_models
from widefit.models.additive.space import Space
from widefit.models.additive.terms import Terms
from widefit.models.base import Regressor
from widefit.models.records import Record, predicted
from widefit.tuning.stacking import agreement_within
from widefit.tuning.workspace import Workspace

_FEWEST_ROWS = 6  # beyond the covariates; with fewer there is no search


def _independence(residuals: Array, weights: Array, groups: Array | None) -> Array:
    """How much of an observation each row is: less, the more the targets of its group agree."""
    power = weights / weights.mean()
    if groups is None:
        return power
    return power / (1 + (np.bincount(groups)[groups] - 1) * agreement_within(residuals, groups, residuals.var(ddof=1)))


def _with_fixed_part(
    model: Terms, features: ScreenedFeatures, y: Array, fixed: Array, covariates: Array, weights: Array
) -> Terms:
    """The intercept and the covariates' slopes, by least squares on what the terms leave."""
    root = np.sqrt(weights)
    left = y - predicted(model, features.matrix)
    origin = np.median(left)
    solution = np.linalg.lstsq((fixed * root).T, (left - origin) * root)[0]
    deviation = features.deviation[covariates]
    model.slopes[covariates] = solution[1:] / np.where(deviation > 0, deviation, np.inf)
    model.low[covariates], model.high[covariates] = -np.inf, np.inf
    intercept = origin + solution[0] - features.mean[covariates] @ model.slopes[covariates]
    return model._replace(intercept=np.array(intercept))


@dataclass(eq=False, repr=False)
class SparseAdditive(Regressor):
    """A few lines, curves, steps and two-feature interactions, plus a dense ridge part if the data call for one.

    It averages over many Bayesian models and needs no tuning. The rows of a group count as fewer, the more their
    targets agree.

    Parameters
    ----------
    covariates : list of int or str, or a mask
        Features that always enter, linearly and without a penalty.
    effort : float
        Multiplies the length of the search; at least 0.2.

    Attributes
    ----------
    terms_ : DataFrame
        The terms that at least a fifth of the models have: `term`, `kind`, `probability`, `effect` (the standard
        deviation of what it adds) and `features` (positions).
    inclusion_probabilities_ : ndarray
        The share of the models with a term on each feature.
    support_ : ndarray of bool
        The features that three quarters of the models have, counting near copies as one.
    feature_importances_ : ndarray
        Each feature's share of the standard deviations that the features add.
    held_out_ : ndarray
        An estimate of each row's prediction from a fit without the row's group; NaN if there was nothing to search.
    model_ : record
        The fitted model as arrays.
    """

    _: KW_ONLY
    covariates: ArrayLike | None = None
    effort: float = 1.0
    random_state: Seed = 0

    def _search(
        self, features: ScreenedFeatures, y: Array, fixed: Array, weights: Array, groups: Array | None
    ) -> Average | None:
        """None if there are too few rows, no free feature, or nothing left to explain."""
        effort = real_number("effort", self.effort, 0.2)
        rng = np.random.default_rng(seed_from(self.random_state))
        centred = y - y[0] - (y - y[0]).mean()
        residuals = centred - np.linalg.lstsq(fixed.T, centred)[0] @ fixed
        unit = np.abs(residuals).max()
        if not len(features) or unit <= 1e-13 * np.abs(centred).max() or len(y) < len(fixed) - 1 + _FEWEST_ROWS:
            self._noise = np.array([[residuals.var()]]), np.ones((1, 1))
            return None
        target = features.target(residuals / unit, _independence(residuals / unit, weights, groups), fixed)
        with one_blas_thread:  # The search makes many small products, which threads only slow down.
            average = Average(Space(features, target), unit, rng)
            sample_models(average, groups, rng, effort)
        self._noise = average.noise()
        return average

    def _name(self, column: int) -> str:
        return str(self.feature_names_in_[column]) if hasattr(self, "feature_names_in_") else f"x{column}"

    def _fit(self, workspace: Workspace) -> None:
        rows, kept = workspace.weights > 0, workspace.weighted_rows()
        X, y, weights, groups = kept.matrix, kept.y, kept.weights, kept.groups
        covariates = self._columns("covariates", self.covariates)
        features = ScreenedFeatures(X, covariates)
        fixed = np.vstack([np.ones(len(y)), features.matrix.standardised(covariates)])
        average = self._search(features, y, fixed, weights, groups)
        inclusion = np.zeros(X.shape[1])
        inclusion[covariates] = 1.0
        self.held_out_ = np.full(len(workspace.y), np.nan)
        if average is None:
            model = Terms.linear(X.range, np.zeros(X.shape[1]))
        else:
            model, weights = average.record(), average.weights
            inclusion[features.columns] = average.inclusions / average.count
            self.held_out_[rows] = y - average.held_out_errors()
        self.model_ = _with_fixed_part(model, features, y, fixed, covariates, weights)
        self.terms_, self.feature_importances_ = describe_terms(self.model_, average, features, covariates, self._name)
        self.inclusion_probabilities_ = inclusion
        self.support_ = selected(features, inclusion)

    def chosen(self) -> dict[str, Any]:
        return {"n_features": int(self.support_.sum())}

    def record(self) -> Record:
        return self.model_

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Array:
        """Lower and upper limits (rows x 2) for new observations, from the noise and the uncertainty of the terms.

        Parameters
        ----------
        X : array or frame
            New samples.
        level : float
            The coverage of the intervals.
        """
        if not 0 < real_number("level", level) < 1:
            raise InputError(f"level must lie between 0 and 1, not {level}.")
        X, (variances, chances) = as_matrix(self._new_data(X)).dense(), self._noise
        deviations, noise = np.sqrt(2 * variances), 0.0
        if top := deviations.max():
            noise = top * brentq(
                lambda width: (erf(width * top / deviations) * chances).sum() - level, 0, 10, xtol=1e-30
            )
        uncertainty = self.model_.contribution(X[:, self.model_.columns])[1:].std(axis=0)
        return self.model_.predict(X)[:, None] + np.outer(
            np.hypot(noise, ndtri((1 + level) / 2) * uncertainty), [-1, 1]
        )
