"""Penalised Poisson regression, with an exposure."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit.families.likelihood import Likelihood
from widefit.models.base import CountRegressor
from widefit.models.linear.nets.family_net import FamilyNet, FamilyNetCV, GeneralisedNet
from widefit.tuning.workspace import Workspace


def _checked_exposure(exposure: Any, n: int) -> Array:
    values = np.asarray(1.0 if exposure is None else exposure, dtype=np.float64)
    if values.shape not in ((), (n,)):
        raise InputError(f"exposure has shape {values.shape}; it needs one number for each of the {n} rows.")
    if not np.all(np.isfinite(values) & (values > 0)):
        raise InputError("exposure must hold finite numbers above 0.")
    return np.broadcast_to(values, n)


class _Poisson(CountRegressor, GeneralisedNet):
    # Where scikit-learn routes metadata, an exposure that is given goes wherever it counts.
    __metadata_request__fit: ClassVar = {"exposure": True}
    __metadata_request__predict: ClassVar = {"exposure": True}
    __metadata_request__score: ClassVar = {"exposure": True}
    _had_exposure = False

    def _likelihood(self, workspace: Workspace, weights: Array) -> Likelihood:
        likelihood = workspace.family.likelihood(workspace.y, weights)
        return likelihood if workspace.offset is None else likelihood._replace(offset=workspace.offset[:, 0].copy())

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """The log of `exposure`, one positive number a row, is an offset to the log of the mean count."""
        workspace = self._workspace(X, y, sample_weight, groups)
        self._had_exposure = exposure is not None
        exposure = _checked_exposure(exposure, len(workspace.y))
        mean = np.average(exposure, weights=workspace.weights)  # The solver must not see the unit of exposure.
        self.fit_on(replace(workspace, offset=np.log(exposure / mean)[:, None]))
        self.intercept_ -= float(np.log(mean))
        if isinstance(self, FamilyNetCV):
            self.held_out_ *= exposure / mean
        return self

    def predict(self, X: ArrayLike, exposure: ArrayLike | None = None) -> Array:
        """The expected count of each row at its `exposure`, or else the rate for one unit of it."""
        rates = self._prediction(X)
        return rates * _checked_exposure(exposure, len(rates))

    def score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, exposure: ArrayLike | None = None
    ) -> float:
        """R² of the counts expected at each row's `exposure`, which a model that was fitted with one needs."""
        if exposure is None and self._had_exposure:
            raise InputError(
                "The model was fitted with an exposure, so score needs one too: exposure=1 if y holds rates. "
                "scikit-learn's searches pass it on after sklearn.set_config(enable_metadata_routing=True)."
            )
        return float(r2_score(y, self.predict(X, exposure), sample_weight=sample_weight))


class PoissonNet(_Poisson, FamilyNet):
    """Poisson regression with a log link and the elastic-net penalty.

    It minimises the mean negative log-likelihood plus alpha sum(penalty_factor (l1_ratio |b| + (1 - l1_ratio) b^2 /
    2)), so `alpha` is glmnet's `lambda`.
    """


class PoissonNetCV(_Poisson, FamilyNetCV):
    """`PoissonNet` with alpha chosen by cross-validated deviance."""
