"""The lasso and the elastic net, with a fixed or a cross-validated alpha."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from widefit._core.arrays import Array
from widefit._core.checks import real_number
from widefit.families import Numeric
from widefit.models.linear.design import Fold
from widefit.models.linear.model import LinearRegressor
from widefit.models.linear.nets.exact.least_squares import LeastSquares, duality_gap, is_tall
from widefit.models.linear.nets.net import Net, NetCV
from widefit.models.linear.nets.newton.generalised import is_too_large_to_factor
from widefit.models.linear.nets.newton.ridge import likelihood_problem
from widefit.models.linear.nets.problem import Mix, PenalisedProblem, Solutions
from widefit.models.linear.ridge.spectrum import whole_spectrum
from widefit.tuning.workspace import Workspace

_RELAXATIONS = np.linspace(0, 1, 5)
_LARGEST_GRAM = 2048  # features. Up to there, their Gram matrix is the quicker route even for a sparse matrix.


def _mix(l1_ratio: Any, fold: Fold) -> Mix:
    if l1_ratio is None:
        return Mix(fold.target_scale / (1 + fold.target_scale), 1 / (1 + fold.target_scale))
    ratio = real_number("l1_ratio", l1_ratio, 0, 1)
    return Mix(ratio, 1 - ratio)


def _relaxation(relax: Any) -> Array:
    return np.array([float(relax) if isinstance(relax, bool | np.bool_) else real_number("relax", relax, 0, 1)])


class _NumericNet(Net, LinearRegressor):
    """Under squared error.

    Attributes
    ----------
    dual_gap_ : float
        A bound on how far the objective is above its minimum.
    """

    def _relaxations(self) -> Array:
        return np.zeros(1)

    def _problem(self, workspace: Workspace, whole: Fold, l1_ratio: Any) -> PenalisedProblem:
        """The exact solver keeps a factor of its active columns, which a large compact matrix cannot afford."""
        mix, relaxations = _mix(l1_ratio, whole), self._relaxations()
        has_small_gram = is_tall(whole) and whole.n_usable <= _LARGEST_GRAM
        if is_too_large_to_factor(whole.design.matrix) and not has_small_gram and not relaxations.any():
            return likelihood_problem(whole, mix, Numeric(), workspace.y, partial(Numeric().likelihood, workspace.y))
        return LeastSquares(whole, mix, relaxations)

    def _keep_solution(
        self, problem: PenalisedProblem, fold: Fold, alpha: float, solution: Solutions, relax: float
    ) -> None:
        super()._keep_solution(problem, fold, alpha, solution, relax)
        whole, shrunk = problem.whole, problem.coefficients(fold, solution, 0.0).dense()[0, 0] if relax else self._coef
        features = np.flatnonzero((shrunk != 0) & (whole.columns.inverse > 0))
        beta = shrunk[features] / whole.slopes(np.ones(1), features)
        self.dual_gap_ = duality_gap(whole, features, beta, alpha, problem.mix) if alpha > 0 else 0.0

    def _solve(self, workspace: Workspace, problem: PenalisedProblem, alpha: float) -> None:
        """With no lasso penalty, the exact solution is in closed form."""
        if (alpha > 0 and problem.mix.l1 > 0) or not isinstance(problem, LeastSquares):
            super()._solve(workspace, problem, alpha)
            return
        whole = problem.whole
        beta = whole_spectrum(workspace, whole.design).beta(np.array([alpha * whole.weights.sum()]))
        solution = Solutions(whole.usable, beta[None, :, whole.usable], np.zeros((1, 2)))
        self._keep_solution(problem, whole, alpha, solution, 0.0)


@dataclass(eq=False, repr=False)
class ElasticNet(_NumericNet):
    """The elastic net, solved exactly up to rounding.

    It minimises mean(w (y - Xb - b0)^2) / 2 + alpha sum(penalty_factor (l1_ratio |b| + (1 - l1_ratio) b^2 / 2)).
    """

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5

    def _fit(self, workspace: Workspace) -> None:
        self._fit_at(workspace, self.l1_ratio)


@dataclass(eq=False, repr=False)
class Lasso(_NumericNet):
    """`ElasticNet` with `l1_ratio=1`. Identical columns share their coefficient equally.

    Parameters
    ----------
    relax : bool or float
        True refits the chosen features by least squares, and a number from 0 to 1 goes that share of the way.
    """

    alpha: float = 1.0
    _: KW_ONLY
    relax: float = False

    def _relaxations(self) -> Array:
        return _relaxation(self.relax)

    def _fit(self, workspace: Workspace) -> None:
        self._fit_at(workspace, 1.0)


@dataclass(eq=False, repr=False)
class ElasticNetCV(_NumericNet, NetCV):
    """`ElasticNet` with alpha chosen by cross-validation.

    Parameters
    ----------
    l1_ratio : float, list or None
        The lasso's share of the penalty. A list is cross-validated too. A fixed share acts more like ridge the larger
        the target's units are, so None is the share that acts as 0.5 does on a target of unit variance.

    Attributes
    ----------
    l1_ratio_ : float
        The l1_ratio that was used.
    """

    _: KW_ONLY
    l1_ratio: Any = None

    def _fit(self, workspace: Workspace) -> None:
        self.l1_ratio_ = self._tune(workspace, self.l1_ratio).problem.mix.l1

    def chosen(self) -> dict[str, Any]:
        return super().chosen() | {"l1_ratio": self.l1_ratio_}


@dataclass(eq=False, repr=False)
class LassoCV(_NumericNet, NetCV):
    """`Lasso` with alpha chosen by cross-validation.

    Parameters
    ----------
    relax : bool or float
        True also tunes how far to move towards least squares on the chosen features, and a number from 0 to 1 fixes it.

    Attributes
    ----------
    relax_ : float
        How far the fit moved towards least squares.
    """

    _: KW_ONLY
    relax: float = False

    def _relaxations(self) -> Array:
        return _RELAXATIONS if isinstance(self.relax, bool | np.bool_) and self.relax else _relaxation(self.relax)

    def _fit(self, workspace: Workspace) -> None:
        self.relax_ = self._tune(workspace, 1.0).relax

    def chosen(self) -> dict[str, Any]:
        return super().chosen() | ({"relax": self.relax_} if self.relax else {})
