"""What the elastic nets for classes, counts and survival share."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.checks import real_number
from widefit.families import Family
from widefit.families.likelihood import Likelihood
from widefit.models.linear.design import Fold
from widefit.models.linear.nets.net import Net, NetCV
from widefit.models.linear.nets.newton.ridge import likelihood_problem
from widefit.models.linear.nets.problem import Mix, PenalisedProblem
from widefit.models.records import Record, saved
from widefit.tuning.workspace import Workspace


@saved("generalised_linear")
class GeneralisedLinear(NamedTuple):
    family: Family
    coef: Array  # outputs x features
    intercept: Array

    def predict(self, X: Array) -> Array:
        return self.family.response(X @ self.coef.T + self.intercept)

    def used(self, p: int) -> Array:
        return np.count_nonzero(self.coef.reshape(self.family.outputs, p), axis=0) > 0


class GeneralisedNet(Net):
    def _likelihood(self, workspace: Workspace, weights: Array) -> Likelihood:
        return workspace.family.likelihood(workspace.y, weights)

    def _problem(self, workspace: Workspace, whole: Fold, l1_ratio: Any) -> PenalisedProblem:
        self._family = workspace.family
        ratio, likelihood = real_number("l1_ratio", l1_ratio, 0, 1), partial(self._likelihood, workspace)
        return likelihood_problem(whole, Mix(ratio, 1 - ratio), workspace.family, workspace.y, likelihood)

    def record(self) -> Record:
        return GeneralisedLinear(self._family, np.atleast_2d(self._coef), np.atleast_1d(self.intercept_))


@dataclass(eq=False, repr=False)
class FamilyNet(GeneralisedNet):
    alpha: float = 0.01
    _: KW_ONLY
    l1_ratio: float = 1.0

    def _fit(self, workspace: Workspace) -> None:
        self._fit_at(workspace, self.l1_ratio)


@dataclass(eq=False, repr=False)
class FamilyNetCV(GeneralisedNet, NetCV):
    """With alpha chosen by cross-validation.

    Parameters
    ----------
    l1_ratio : float or list
        The lasso's share of the penalty: 1 is the lasso and 0 is ridge. A list is cross-validated too.

    Attributes
    ----------
    l1_ratio_ : float
        The l1_ratio that was used.
    """

    _: KW_ONLY
    l1_ratio: Any = 1.0

    def _fit(self, workspace: Workspace) -> None:
        self.l1_ratio_ = self._tune(workspace, self.l1_ratio).problem.mix.l1

    def chosen(self) -> dict[str, Any]:
        return super().chosen() | ({"l1_ratio": self.l1_ratio_} if np.ndim(self.l1_ratio) else {})
