"""The baseline of each family, which uses no feature."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.families.survival import Baseline
from widefit.models.base import Classifier, Estimator, Regressor, SurvivalModel
from widefit.models.records import Record, saved
from widefit.tuning.workspace import Workspace


@saved("constant")
class Constant(NamedTuple):
    prediction: Array

    def predict(self, X: Array) -> Array:
        return np.repeat(self.prediction, len(X), axis=0)

    def used(self, p: int) -> Array:
        return np.zeros(p, dtype=bool)


class _Null(Estimator):
    takes_compact = True

    def _fit(self, workspace: Workspace) -> None:
        family = workspace.family
        self.prediction_ = family.response(family.null(workspace.y, workspace.weights)[None])
        self.feature_importances_ = np.zeros(self.n_features_in_)

    def record(self) -> Record:
        return Constant(self.prediction_)


class Mean(_Null, Regressor):
    """Predicts the training mean."""

    def _fit(self, workspace: Workspace) -> None:
        super()._fit(workspace)
        self.coef_ = np.zeros(self.n_features_in_)
        self.intercept_ = float(self.prediction_[0])


class Frequencies(_Null, Classifier):
    """Predicts the classes' shares of the training rows."""


class NoRisk(_Null, SurvivalModel):
    """Predicts one survival curve for everyone."""

    def _fit(self, workspace: Workspace) -> None:
        super()._fit(workspace)
        self.baseline_ = Baseline.breslow(workspace.y, np.zeros(len(workspace.y)), workspace.weights)
