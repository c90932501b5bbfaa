"""Partial least squares, for numbers and for classes."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from widefit._core.arrays import Array, shares
from widefit._core.checks import whole_number
from widefit.models.base import TuningCurve
from widefit.models.linear.model import Linear
from widefit.models.scoring import Scaled, ScoringClassifier, ScoringModel, ScoringRegressor
from widefit.tuning.workspace import Workspace

_EXHAUSTED = 1e-10  # of the first component's covariance with the targets; less is rounding


def _slopes(rows: Array, targets: Array, weights: Array, most: int) -> tuple[Array, Array, Array]:
    """For centred rows: coefficients (components x columns x outputs) with 0 to `most` components, each component's
    direction times the root of what it explains, and the targets' mean. Past the data's rank the last fit repeats.

    The components are those of NIPALS. Only the targets are deflated, and each direction is a singular vector.
    """
    root = np.sqrt(weights / weights.sum())
    origin = targets[weights.argmax()]
    mean = origin + np.average(targets - origin, axis=0, weights=weights)
    residuals = (targets - mean) * root[:, None]
    directions, rotations = np.zeros((2, most, rows.shape[1]))
    scores, loadings = np.zeros((most, len(rows))), np.zeros((most, targets.shape[1]))
    least = 0.0
    for k in range(most):
        _, sizes, axes = np.linalg.svd((residuals.T * root) @ rows, full_matrices=False)
        if sizes[0] <= least:
            break
        least = max(least, _EXHAUSTED * sizes[0])
        score = root * (rows @ axes[0])
        overlaps = scores @ score
        score -= overlaps @ scores
        length = np.linalg.norm(score)
        scores[k] = score / length
        rotations[k] = (axes[0] - overlaps @ rotations) / length
        loadings[k] = scores[k] @ residuals
        directions[k] = axes[0] * np.linalg.norm(loadings[k])
        residuals -= np.outer(scores[k], loadings[k])
    steps = np.zeros((most + 1, rows.shape[1], targets.shape[1]))
    steps[1:] = rotations[:, :, None] * loadings[:, None]
    return steps.cumsum(axis=0) * (rows != 0).any(axis=0)[:, None], directions, mean


@dataclass(eq=False, repr=False)
class _PLS(ScoringModel):
    """Components that covary most with the target.

    Parameters
    ----------
    max_components : int
        The most components to try.

    Attributes
    ----------
    n_components_ : int
        The number chosen, which is 0 if no component helps.
    cv_mean_ : ndarray
        The held-out loss with 0, 1, ... components.
    coef_ : ndarray
        The linear scores in the features' units. A classifier has a row for each class, or one for two classes.
    intercept_ : float or ndarray
        Their intercepts.
    feature_importances_ : ndarray
        Each feature's share of the absolute standardised coefficients.
    vip_ : ndarray
        Wold's variable importance in projection, whose mean square is 1; zeros without a component.
    """

    max_components: int = 20
    _: KW_ONLY
    rule: str = "min"

    def _fit(self, workspace: Workspace) -> None:
        most = min(whole_number("max_components", self.max_components, 1), *workspace.matrix.shape)
        targets = self._targets(workspace)

        def score(weights: Array, test: Array) -> Array:
            rows = Scaled.of(workspace, weights, self.standardize).rows
            slopes, _, mean = _slopes(rows, targets, weights, most)
            return rows[test] @ slopes + mean

        self.n_components_, scores, rows = self._tune(workspace, score, self.rule)
        whole = Scaled.of(workspace, workspace.weights, self.standardize)
        slopes, directions, mean = _slopes(whole.rows, targets, workspace.weights, max(self.n_components_, 1))
        coef = slopes[self.n_components_].T * whole.scale
        intercept = mean - coef @ whole.mean
        self._keep(workspace, tuple(Linear(own, np.array(at)) for own, at in zip(coef, intercept)), scores, rows)
        self.coef_, self.intercept_ = coef, intercept
        self.vip_ = np.sqrt(coef.shape[1] * shares(np.sum(directions[: self.n_components_] ** 2, axis=0)))
        self.feature_importances_ = shares(np.linalg.norm(coef * whole.deviation, axis=0))

    def chosen(self) -> dict[str, Any]:
        return {"n_components": self.n_components_}

    def tuning_curve(self) -> TuningCurve:
        return TuningCurve(
            "n_components", np.arange(len(self.cv_mean_)), self.cv_mean_, self.cv_se_, self.n_components_
        )


class PLSCV(ScoringRegressor, _PLS):
    """Partial least squares with the number of components chosen by cross-validation."""

    def _fit(self, workspace: Workspace) -> None:
        super()._fit(workspace)
        self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])


class PLSClassifierCV(ScoringClassifier, _PLS):
    """PLS-DA: partial least squares on class indicators, with probabilities calibrated on held-out scores."""
