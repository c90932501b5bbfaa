"""The random forest for censored times."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.families.ranks import concordance
from widefit.families.survival import Baseline
from widefit.models.base import SurvivalModel
from widefit.models.records import predicted, saved
from widefit.models.trees.bagging import Response
from widefit.models.trees.base import Forest, calibration_line, scored_rows
from widefit.models.trees.nodes import Trees
from widefit.tuning.workspace import Workspace

_PRIOR_EVENTS = 0.05  # of the mean row's: added to both counts, so that leaves without an event have a finite risk
_SLOPE_SPREAD = 1.0  # The prior's deviation, which matters only where events are few.


@saved("hazard_forest")
class HazardForest(NamedTuple):
    """A node holds its rows' mean excess of events over those expected, and the mean number expected.

    The risk is slope x (log(observed / expected) - centre), with both counts averaged over the trees first.
    """

    trees: Trees
    prior_events: float
    centre: float = 0.0
    slope: float = 1.0

    def risk(self, means: Array) -> Array:
        excess, expected = means.T
        return self.slope * (np.log1p(excess / (expected + self.prior_events)) - self.centre)

    def predict(self, X: Array, n_jobs: int | None = None) -> Array:
        return self.risk(self.trees.predict(X, n_jobs))

    def used(self, p: int) -> Array:
        return self.trees.used(p)


@dataclass(eq=False, repr=False)
class SurvivalForest(SurvivalModel, Forest):
    """A random forest for right-censored times, with exact splits on log-rank scores.

    A row's score is its event less the Nelson-Aalen hazard of all rows at its time. Scores are computed once, so the
    splits are not those of the log-rank statistic within each node. The risk is the log of observed over expected
    events in a row's leaves, scaled by a Cox model of the out-of-bag rows. Survival curves assume that hazards are
    proportional in that risk.

    Attributes
    ----------
    calibration_slope_ : float
        The Cox model's coefficient. It is 1 without a bootstrap.
    oob_prediction_ : ndarray of shape (n_samples,)
        With `oob_score`, `held_out_` under scikit-learn's name.
    oob_score_ : float
        With `oob_score`, Harrell's C-index of those risks.
    """

    _: KW_ONLY
    max_features: float | str | None = "sqrt"
    min_samples_leaf: float = 3

    def _fit(self, workspace: Workspace) -> None:
        y, weights, family = workspace.y, workspace.weights, workspace.family
        scores = family.scores(y, weights, workspace.offset)[:, 0]
        out_of_bag = self._grow(workspace, Response(np.stack([scores, y[:, 1] - scores])))
        prior_events = _PRIOR_EVENTS * (np.average(y[:, 1], weights=weights) or 1.0)
        raw = HazardForest(self.trees_, prior_events)
        risk = raw.risk(out_of_bag)
        slope = calibration_line(workspace, risk[:, None], _SLOPE_SPREAD)[0]
        if np.isnan(risk).any():  # The baseline needs every row, and takes a fitted risk where there is no other.
            risk = np.where(np.isnan(risk), predicted(raw, workspace.matrix), risk)
        centre = np.average(risk, weights=weights)
        self._record = raw._replace(centre=centre, slope=slope)
        self.calibration_slope_ = slope
        self.baseline_ = Baseline.breslow(y, slope * (risk - centre), weights)
        self.held_out_ = self._record.risk(out_of_bag)
        if self.oob_score:
            rows = scored_rows(out_of_bag, weights)
            time, event = y[rows].T
            self.oob_prediction_ = self.held_out_
            self.oob_score_ = concordance(time, event, self.held_out_[rows], weights[rows], np.zeros(len(time), int))

    def record(self) -> Any:
        return self._record

    def chosen(self) -> dict[str, Any]:
        return {"calibration_slope": self.calibration_slope_}
