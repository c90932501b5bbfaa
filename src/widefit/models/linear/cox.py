"""Penalised proportional hazards."""

from dataclasses import KW_ONLY, dataclass

from widefit._core.arrays import Array
from widefit._core.checks import one_of
from widefit.families import Survival
from widefit.families.likelihood import Likelihood
from widefit.families.survival import Baseline
from widefit.models.base import SurvivalModel
from widefit.models.linear.nets.family_net import FamilyNet, FamilyNetCV, GeneralisedNet
from widefit.tuning.workspace import Workspace


class _Cox(SurvivalModel, GeneralisedNet):
    """With a choice of how to treat ties.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        How tied events enter the likelihood. R's coxph uses Efron's method, and glmnet Breslow's.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
        The log hazard ratios, in the caller's units.
    intercept_ : float
        What gives the mean training row a risk of 0.
    """

    @property
    def _is_efron(self) -> bool:
        return one_of("ties", self.ties, ("efron", "breslow")) == "efron"

    def _likelihood(self, workspace: Workspace, weights: Array) -> Likelihood:
        return Survival().likelihood(workspace.y, weights, efron=self._is_efron)

    def _fit(self, workspace: Workspace) -> None:
        super()._fit(workspace)
        estimate = Baseline.efron if self._is_efron else Baseline.breslow
        self.baseline_ = estimate(workspace.y, self._eta(workspace.inputs)[:, 0], workspace.weights)


@dataclass(eq=False, repr=False)
class CoxNet(_Cox, FamilyNet):
    """Cox's proportional hazards with the elastic-net penalty.

    It minimises the mean negative log-likelihood plus alpha sum(penalty_factor (l1_ratio |b| + (1 - l1_ratio) b^2 /
    2)), so `alpha` is glmnet's `lambda`.
    """

    _: KW_ONLY
    ties: str = "efron"


@dataclass(eq=False, repr=False)
class CoxNetCV(_Cox, FamilyNetCV):
    """`CoxNet` with alpha chosen by the cross-validated partial likelihood.

    A fold's loss is what its rows add to the deviance of the training rows, so no risk set is cut down to one fold's
    rows, and a fold may have few events or none.
    """

    _: KW_ONLY
    ties: str = "efron"
