"""A model fitted to the logarithms of the features, which finds a few effects among skewed counts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from widefit._core.arrays import Array
from widefit.matrix import as_matrix
from widefit.models.base import Estimator
from widefit.models.kernels.views import View, ViewChoice, view_choices
from widefit.models.records import Record, saved
from widefit.tuning.workspace import Covariates, Workspace

_LOGS = ViewChoice("logs", standardised=False)


@saved("on_view")
class OnView(NamedTuple):
    """A record that was fitted to a view of the features."""

    view: View
    part: Record

    def predict(self, X: Array) -> Array:
        features, covariates = np.split(X, [len(self.view.scale)], axis=1)
        return self.part.predict(np.hstack([self.view.of(as_matrix(features)), covariates]))

    def used(self, p: int) -> Array:
        features, covariates = np.split(self.part.used(p), [len(self.view.scale)])
        return np.r_[self.view.reads(features), covariates]


def is_skewed(workspace: Workspace) -> bool:
    return _LOGS in view_choices(workspace.matrix, np.flatnonzero(workspace.weights), False, workspace.assay)


class Logged(Estimator):
    """One of widefit's cross-validated estimators on log(x + c), where c is about the least amount detected."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def takes(self, covariates: Covariates) -> bool:
        return self.estimator.takes(covariates)

    def _fit(self, workspace: Workspace) -> None:
        self.view_ = _LOGS.blank(workspace.weighted_rows().matrix)
        self.view_.scale[:] = 1
        logs = workspace.with_features("logs", lambda: as_matrix(self.view_.of(workspace.matrix), workspace.weights))
        self.estimator_ = logs.fit(self.estimator)
        self.held_out_ = self.estimator_.held_out()
        self.feature_importances_ = self.estimator_.feature_importances_

    def record(self) -> Record:
        return OnView(self.view_, self.estimator_.record())

    def predict(self, X: ArrayLike) -> Array:
        """What the estimator predicts from the logarithms of X."""
        return self.estimator_.predict(self.view_.of(as_matrix(self._new_data(X))))
