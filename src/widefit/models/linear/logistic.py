"""Penalised logistic regression, for two classes or many."""

from numpy.typing import ArrayLike

from widefit._core.arrays import Array
from widefit.matrix import as_matrix
from widefit.models.base import Classifier
from widefit.models.linear.nets.family_net import FamilyNet, FamilyNetCV, GeneralisedNet


class _Logistic(Classifier, GeneralisedNet):
    """With a row of coefficients for each output.

    Attributes
    ----------
    coef_ : ndarray of shape (1, p) or (classes, p)
        The coefficients of the second class's log-odds, or of each of more classes.
    intercept_ : ndarray of shape (1,) or (classes,)
        The intercepts.
    """

    def _as_coef(self, table: Array) -> Array:
        return table

    def decision_function(self, X: ArrayLike) -> Array:
        """The log-odds of the second class, or with more classes rows x classes of linear predictors."""
        eta = self._eta(as_matrix(self._new_data(X)))
        return eta[:, 0] if len(self.classes_) == 2 else eta


class LogisticNet(_Logistic, FamilyNet):
    """Binomial or multinomial logistic regression with the elastic-net penalty.

    It minimises the mean negative log-likelihood plus alpha sum(penalty_factor (l1_ratio |b| + (1 - l1_ratio) b^2 /
    2)), so `alpha` is glmnet's `lambda`.
    """


class LogisticNetCV(_Logistic, FamilyNetCV):
    """`LogisticNet` with alpha chosen by cross-validated log loss."""
