"""The classification tree and the random forest for classes."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.families import Family
from widefit.models.base import Classifier
from widefit.models.records import saved
from widefit.models.trees.bagging import Response
from widefit.models.trees.base import Forest, Tree, calibration_line, scored_rows
from widefit.models.trees.nodes import Trees
from widefit.tuning.workspace import Workspace

_SLOPE_SPREAD = 2.0  # A wide prior, since votes on wide data are often far too timid.


def _indicators(y: Array, classes: int) -> Response:
    return Response(1.0 * (np.arange(classes)[:, None] == y), classes)


@saved("calibrated_votes")
class CalibratedVotes(NamedTuple):
    """Probabilities whose log-odds are a straight line in those of the votes."""

    trees: Trees
    family: Family
    frequencies: Array
    slope: float
    offsets: Array
    prior_votes: float = 0.02  # The share given to the class frequencies, so that a unanimous vote has finite log-odds.

    def log_odds(self, votes: Array) -> Array:
        return self.family.link((1 - self.prior_votes) * votes + self.prior_votes * self.frequencies)

    def probabilities(self, votes: Array) -> Array:
        return self.family.response(self.slope * self.log_odds(votes) + self.offsets)

    def predict(self, X: Array, n_jobs: int | None = None) -> Array:
        return self.probabilities(self.trees.predict(X, n_jobs))

    def used(self, p: int) -> Array:
        return self.trees.used(p)


class ClassificationTree(Classifier, Tree):
    """A classification tree with exact splits on Gini impurity.

    Its probabilities are the class shares of a leaf.
    """

    def _fit(self, workspace: Workspace) -> None:
        self._grow(workspace, _indicators(workspace.y, len(self.classes_)))


@dataclass(eq=False, repr=False)
class RandomForestClassifier(Classifier, Forest):
    """A random forest for two or more classes, with exact splits on Gini impurity.

    A tree votes with the class shares of a leaf, and the probabilities are the mean vote.

    Parameters
    ----------
    calibrate : bool
        Whether to map the votes' log-odds by the straight line that fits the out-of-bag rows best.

    Attributes
    ----------
    calibration_slope_ : float
        With `calibrate`, the slope of that line.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        With `oob_score`, `held_out_` under scikit-learn's name.
    oob_score_ : float
        With `oob_score`, the accuracy of those predictions.
    """

    _: KW_ONLY
    max_features: float | str | None = "sqrt"
    calibrate: bool = False

    def _fit(self, workspace: Workspace) -> None:
        y, weights = workspace.y, workspace.weights
        self.held_out_ = self._grow(workspace, _indicators(y, len(self.classes_)))
        self._record: Trees | CalibratedVotes = self.trees_
        rows = scored_rows(self.held_out_, weights)
        if self.calibrate:
            frequencies = np.bincount(y, weights, len(self.classes_)) / weights.sum()
            votes = CalibratedVotes(self.trees_, workspace.family, frequencies, 1.0, np.zeros(1))
            self.calibration_slope_, offsets = calibration_line(
                workspace, votes.log_odds(self.held_out_), _SLOPE_SPREAD
            )
            self._record = votes._replace(slope=self.calibration_slope_, offsets=offsets)
            self.held_out_ = self._record.probabilities(self.held_out_)
        if self.oob_score:
            right = self.held_out_[rows].argmax(axis=1) == y[rows]
            self.oob_decision_function_ = self.held_out_
            self.oob_score_ = float(np.average(right, weights=weights[rows])) if rows.any() else np.nan

    def record(self) -> Any:
        return self._record

    def chosen(self) -> dict[str, Any]:
        return {"calibration_slope": self.calibration_slope_} if self.calibrate else {}
