"""The regression tree and the random forest."""

import numpy as np
from sklearn.metrics import r2_score

from widefit.models.base import Regressor
from widefit.models.trees.bagging import Response
from widefit.models.trees.base import Forest, Tree, scored_rows
from widefit.tuning.workspace import Workspace


class RegressionTree(Regressor, Tree):
    """A regression tree with exact splits on squared error."""

    def _fit(self, workspace: Workspace) -> None:
        self._grow(workspace, Response(workspace.y[None]))


class RandomForest(Regressor, Forest):
    """A random forest for numbers or counts, with exact splits on squared error.

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_samples,)
        With `oob_score`, `held_out_` under scikit-learn's name.
    oob_score_ : float
        With `oob_score`, the R² of those predictions.
    """

    def _fit(self, workspace: Workspace) -> None:
        y, weights = workspace.y, workspace.weights
        out_of_bag = self._grow(workspace, Response(y[None]))
        self.held_out_ = out_of_bag[:, 0]
        if self.oob_score:
            rows = scored_rows(out_of_bag, weights)
            self.oob_prediction_ = self.held_out_
            self.oob_score_ = np.nan
            if rows.sum() > 1:
                self.oob_score_ = r2_score(y[rows], self.held_out_[rows], sample_weight=weights[rows])
