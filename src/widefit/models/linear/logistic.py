"""Penalised logistic regression, for two classes or many."""

from typing import Self

from numpy.typing import ArrayLike

from widefit._core.arrays import Array
from widefit.matrix import as_matrix
from widefit.models.base import Classifier
from widefit.models.linear import entries
from widefit.models.linear.nets.family_net import FamilyNet, FamilyNetCV, GeneralisedNet


class _Logistic(Classifier, GeneralisedNet):
    def _as_coef(self, table: Array) -> Array:
        return table

    def decision_function(self, X: ArrayLike) -> Array:
        """The log-odds of the second class, or with more classes rows x classes of linear predictors."""
        eta = self._eta(as_matrix(self._new_data(X)))
        return eta[:, 0] if len(self.classes_) == 2 else eta


class LogisticNet(_Logistic, FamilyNet):
    __doc__ = f"""Binomial or multinomial logistic regression with the elastic-net penalty.

    It minimises the mean negative log-likelihood plus alpha sum(penalty_factor (l1_ratio |b| + (1 - l1_ratio) b^2 /
    2)), so `alpha` is glmnet's `lambda`.

    Parameters
    ----------
    {entries.ALPHA}
    {entries.L1_RATIO}
    {entries.STANDARDIZE}
    {entries.PENALTY_FACTOR}

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted. Of two, the second is the case class.
    coef_ : ndarray of shape (1, p) or (classes, p)
        The coefficients of the second class's log-odds, or of each of more classes.
    intercept_ : ndarray of shape (1,) or (classes,)
        The intercepts.
    {entries.FITTED_FEATURE_IMPORTANCES}
    {entries.FITTED_SUPPORT}
    {entries.FITTED_N_FEATURES_IN}
    {entries.FITTED_FEATURE_NAMES_IN}
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        return self.fit_on(self._workspace(X, y, sample_weight, groups))


class LogisticNetCV(_Logistic, FamilyNetCV):
    __doc__ = f"""`LogisticNet` with alpha chosen by cross-validated log loss.

    Parameters
    ----------
    {entries.ALPHAS}
    l1_ratio : float or list
        The lasso's share of the penalty: 1 is the lasso and 0 is ridge. A list is cross-validated too.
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
    classes_ : ndarray
        The labels, sorted. Of two, the second is the case class.
    coef_ : ndarray of shape (1, p) or (classes, p)
        The coefficients of the second class's log-odds, or of each of more classes.
    intercept_ : ndarray of shape (1,) or (classes,)
        The intercepts.
    {entries.FITTED_FEATURE_IMPORTANCES}
    {entries.FITTED_SUPPORT}
    {entries.FITTED_L1_RATIO}
    {entries.FITTED_ALPHA}
    {entries.FITTED_ALPHAS}
    cv_mean_ : ndarray
        The cross-validated log loss at each alpha.
    {entries.FITTED_CV_SE}
    {entries.FITTED_COEF_PATH}
    {entries.FITTED_HELD_OUT}
    {entries.FITTED_N_FEATURES_IN}
    {entries.FITTED_FEATURE_NAMES_IN}
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        return self.fit_on(self._workspace(X, y, sample_weight, groups))
