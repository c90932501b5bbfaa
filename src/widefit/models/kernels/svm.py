"""Support vector machines on scikit-learn, for numbers and for classes."""

from dataclasses import KW_ONLY, dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.svm import SVC, SVR

from widefit._core.arrays import Array, shares
from widefit._core.checks import real_number
from widefit._core.errors import ParameterError
from widefit.matrix import Matrix
from widefit.models.base import TuningCurve
from widefit.models.calibration import as_counts
from widefit.models.records import saved
from widefit.models.scoring import Scaled, ScoringClassifier, ScoringModel, ScoringRegressor
from widefit.tuning.workspace import Workspace

_TOLERANCE = 1e-9  # At libsvm's usual 1e-3, the order of the rows shows in the predictions.


@saved("radial")
class Radial(NamedTuple):
    """A weighted sum of Gaussian bumps around some of the training rows. `heights` may have a column a class."""

    mean: Array
    inverse_scale: Array
    centres: Array
    heights: Array
    gamma: Array
    intercept: Array
    sample: Array | None = None  # the numbers of the rows at the centres

    def without_rows(self) -> Radial:
        return self._replace(centres=self.centres[:0])

    def with_rows(self, X: Matrix) -> Radial:
        return self._replace(centres=(X.subset(np.asarray(self.sample)).dense() - self.mean) * self.inverse_scale)

    def predict(self, X: Array) -> Array:
        distances = _squared_distances((X - self.mean) * self.inverse_scale, self.centres)
        return np.exp(-self.gamma * distances) @ self.heights + self.intercept

    def used(self, p: int) -> Array:
        return self.inverse_scale.reshape(p) != 0


Radial.holds_rows = True  # type: ignore[attr-defined]


def _squared_distances(A: Array, B: Array) -> Array:
    return np.maximum((A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * A @ B.T, 0)


def _solution(machine: Any, kernel: Array, target: Array, counts: Array) -> Array:
    """The height at each row, then the intercept."""
    machine.random_state = 0  # Otherwise it draws a seed, which it never uses, from NumPy's global generator.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine.fit(kernel, target, counts)
    solution = np.zeros(len(target) + 1)
    solution[machine.support_] = machine.dual_coef_[0]
    solution[-1] = machine.intercept_[0]
    return solution


@dataclass(eq=False, repr=False)
class _SupportVectors(ScoringModel):
    """Machines with a radial kernel.

    Parameters
    ----------
    C : float or list of float
        The costs of an error to try.
    gamma : float or list of float
        The kernels exp(-gamma x squared distance) to try.

    Attributes
    ----------
    best_params_ : dict
        The chosen `C` and `gamma`.
    cv_mean_ : ndarray
        The held-out loss, by rising `gamma` and within it by rising `C`.
    feature_importances_ : ndarray
        Each feature's share of the root mean square slopes of the fit, per standard deviation.
    """

    C: ArrayLike = (0.3, 3.0, 30.0, 300.0)
    gamma: ArrayLike = (0.01, 0.1, 1.0)

    _tolerance_in_folds = _TOLERANCE

    def _solve(self, kernel: Array, target: Array, counts: Array, C: float, tolerance: float) -> Array:
        """`_solution` for one output."""
        raise NotImplementedError

    def _values(self, name: str) -> list[float]:
        if not (given := np.ravel(getattr(self, name)).tolist()):
            raise ParameterError(f"{name} must hold at least one number.")
        return sorted({real_number(name, value, 1e-12) for value in given})

    def _fit(self, workspace: Workspace) -> None:
        gammas, costs = self._values("gamma"), self._values("C")
        targets = self._targets(workspace)
        unit = as_counts(workspace.weights).sum() / workspace.weights.sum()

        def solve(kernel: Array, weights: Array, C: float, tolerance: float) -> Array:
            train = weights > 0
            return np.transpose(
                [self._solve(kernel[train], own, unit * weights[train], C, tolerance) for own in targets[train].T]
            )

        def score(weights: Array, test: Array) -> Array:
            rows = Scaled.of(workspace, weights, self.standardize).rows
            distances = _squared_distances(rows, rows)[:, weights > 0]
            scores = []
            for gamma in gammas:
                kernel = np.exp(-gamma * distances)
                for C in costs:
                    solution = solve(kernel, weights, C, self._tolerance_in_folds)
                    scores.append(kernel[test] @ solution[:-1] + solution[-1])
            return np.array(scores)

        best, scores, rows = self._tune(workspace, score, "min")
        gamma, C = list(product(gammas, costs))[best]
        self.best_params_ = {"C": C, "gamma": gamma}
        whole = Scaled.of(workspace, workspace.weights, self.standardize)
        kernel = np.exp(-gamma * _squared_distances(whole.rows, whole.rows))[:, workspace.weights > 0]
        solution = solve(kernel, workspace.weights, C, _TOLERANCE)
        used = solution[:-1].any(axis=1)
        sample = np.flatnonzero(workspace.weights)[used]
        centres = whole.rows[sample]
        squares = np.zeros(len(whole.scale))
        for heights in solution[:-1][used].T:
            bumps = kernel[:, used] * heights / np.abs(solution[:-1]).max()
            squares += workspace.weights @ (bumps @ centres - bumps.sum(axis=1)[:, None] * whole.rows) ** 2
        self.feature_importances_ = shares(np.sqrt(squares) * whole.scale * whole.deviation)
        solution = solution[:, 0] if targets.shape[1] == 1 else solution
        heights, intercept = solution[:-1][used], np.array(solution[-1])
        radial = Radial(whole.mean, whole.scale, centres, heights, np.array(gamma), intercept, sample)
        self._keep(workspace, (radial,), scores, rows)

    def chosen(self) -> dict[str, Any]:
        return dict(self.best_params_)

    def tuning_curve(self) -> TuningCurve:
        """The loss along `C`, at the chosen `gamma`."""
        costs = np.array(self._values("C"))
        first = self._values("gamma").index(self.best_params_["gamma"]) * len(costs)
        along = slice(first, first + len(costs))
        return TuningCurve("C", costs, self.cv_mean_[along], self.cv_se_[along], self.best_params_["C"])


@dataclass(eq=False, repr=False)
class SVRCV(ScoringRegressor, _SupportVectors):
    """Support vector regression with a radial kernel, tuned by cross-validation.

    The features are scaled so that their variances sum to 1: `gamma=1` is scikit-learn's "scale". The fitted model
    holds its support vectors, which are training rows.

    Parameters
    ----------
    epsilon : float
        The error that costs nothing, in standard deviations of the target.
    """

    _tolerance_in_folds = 1e-3  # The folds only choose a setting, and on spectra precision takes five times as long.

    _: KW_ONLY
    epsilon: float = 0.1

    def _solve(self, kernel: Array, target: Array, counts: Array, C: float, tolerance: float) -> Array:
        machine = SVR(kernel="precomputed", C=C, epsilon=real_number("epsilon", self.epsilon), tol=tolerance)
        centre = target[0] + np.average(target - target[0], weights=counts)
        spread = np.sqrt(np.average((target - centre) ** 2, weights=counts))
        solution = spread * _solution(machine, kernel, (target - centre) / (spread or 1.0), counts)
        solution[-1] += centre
        return solution


class SVCCV(ScoringClassifier, _SupportVectors):
    """As `SVRCV`, for each class against the rest, with probabilities calibrated on held-out scores."""

    def _solve(self, kernel: Array, target: Array, counts: Array, C: float, tolerance: float) -> Array:
        if np.ptp(target) == 0:  # No row is in the class, or all are: every score lies on that side's margin.
            return np.r_[np.zeros(len(target)), 2 * target[0] - 1]
        return _solution(SVC(kernel="precomputed", C=C, tol=tolerance), kernel, target, counts)
