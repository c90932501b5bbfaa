"""Penalised proportional hazards."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

from numpy.typing import ArrayLike

from widefit._core.arrays import Array
from widefit._core.checks import one_of
from widefit.families import Survival
from widefit.families.likelihood import Likelihood
from widefit.families.survival import Baseline
from widefit.models.base import SurvivalModel
from widefit.models.linear import entries
from widefit.models.linear.nets.family_net import FamilyNet, FamilyNetCV, GeneralisedNet
from widefit.tuning.workspace import Workspace


class _Cox(SurvivalModel, GeneralisedNet):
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
    __doc__ = f"""Cox's proportional hazards with the elastic-net penalty.

    It minimises the mean negative log-likelihood plus alpha sum(penalty_factor (l1_ratio |b| + (1 - l1_ratio) b^2 /
    2)), so `alpha` is glmnet's `lambda`.

    Parameters
    ----------
    {entries.ALPHA}
    {entries.L1_RATIO}
    ties : {{"efron", "breslow"}}
        How tied events enter the likelihood. R's coxph uses Efron's method, and glmnet Breslow's.
    {entries.STANDARDIZE}
    {entries.PENALTY_FACTOR}

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
        The log hazard ratios, in the caller's units.
    intercept_ : float
        What gives the mean training row a risk of 0.
    {entries.FITTED_FEATURE_IMPORTANCES}
    {entries.FITTED_SUPPORT}
    baseline_ : Baseline
        The cumulative hazard of a row with risk 0.
    {entries.FITTED_N_FEATURES_IN}
    {entries.FITTED_FEATURE_NAMES_IN}
    """

    _: KW_ONLY
    ties: str = "efron"

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """`y` has the columns time and event, or is scikit-survival's structured array."""
        return self.fit_on(self._workspace(X, y, sample_weight, groups))


@dataclass(eq=False, repr=False)
class CoxNetCV(_Cox, FamilyNetCV):
    __doc__ = f"""`CoxNet` with alpha chosen by the cross-validated partial likelihood.

    A fold's loss is what its rows add to the deviance of the training rows, so no risk set is cut down to one fold's
    rows, and a fold may have few events or none.

    Parameters
    ----------
    {entries.ALPHAS}
    l1_ratio : float or list
        The lasso's share of the penalty: 1 is the lasso and 0 is ridge. A list is cross-validated too.
    ties : {{"efron", "breslow"}}
        How tied events enter the likelihood. R's coxph uses Efron's method, and glmnet Breslow's.
    cv : int, splitter or list of splits
        A number gives shuffled, stratified folds that keep groups whole.
    {entries.RULE}
    {entries.REFINE}
    {entries.STANDARDIZE}
    {entries.PENALTY_FACTOR}
    {entries.N_JOBS}
    {entries.RANDOM_STATE}

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
        The log hazard ratios, in the caller's units.
    intercept_ : float
        What gives the mean training row a risk of 0.
    {entries.FITTED_FEATURE_IMPORTANCES}
    {entries.FITTED_SUPPORT}
    baseline_ : Baseline
        The cumulative hazard of a row with risk 0.
    {entries.FITTED_L1_RATIO}
    {entries.FITTED_ALPHA}
    {entries.FITTED_ALPHAS}
    cv_mean_ : ndarray
        The cross-validated deviance a row at each alpha.
    {entries.FITTED_CV_SE}
    {entries.FITTED_COEF_PATH}
    {entries.FITTED_HELD_OUT}
    {entries.FITTED_N_FEATURES_IN}
    {entries.FITTED_FEATURE_NAMES_IN}
    """

    _: KW_ONLY
    ties: str = "efron"

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """`y` has the columns time and event, or is scikit-survival's structured array."""
        return self.fit_on(self._workspace(X, y, sample_weight, groups))
