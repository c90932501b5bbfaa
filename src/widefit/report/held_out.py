"""A method's held-out predictions, arranged for drawing."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import suggestion
from widefit.comparison.result import Comparison, Outcome


def outcome_of(result: Any, *families: str) -> Outcome:
    """What a comparison found, if it is one, and of one of the families that a figure serves."""
    if not isinstance(result, Comparison):
        raise InputError(f"This figure needs the result of `compare`, not a {type(result).__name__}.")
    family = result.outcome.family.name
    if families and family not in families:
        raise InputError(f"This figure is for the family {' or '.join(families)}, and the comparison is of {family}.")
    return result.outcome


def require_fitted(model: Any) -> None:
    if not hasattr(model, "n_features_in_"):
        raise InputError(
            f"This figure needs the result of `compare` or a fitted estimator, and this {type(model).__name__} is "
            "neither. Call an estimator's `fit` first."
        )


class Predictions(NamedTuple):
    outcome: Outcome
    method: str
    rows: pd.DataFrame  # a sample has one for each repeat

    @classmethod
    def of(cls, outcome: Outcome, method: str | None = None) -> Predictions:
        """By default the saved method's, unless that is a panel or a baseline: then the best method's."""
        methods = list(outcome.scores.method)
        method = method or (outcome.saved_method if outcome.saved_method in outcome.descriptions else outcome.best)
        if method not in methods:
            raise InputError(f"The comparison has no method {method!r}. {suggestion(method, methods)}")
        return cls(outcome, method, outcome.predictions[outcome.predictions.method == method])

    @property
    def scores(self) -> pd.Series:
        return self.outcome.scores.set_index("method").loc[self.method]

    @property
    def parts(self) -> Array:
        """Rows of one part were predicted by one fit."""
        return self.rows.groupby(["repeat", "fold"], sort=False).ngroup().to_numpy()

    def by_sample(self, **values: Any) -> pd.DataFrame:
        """The mean over the repeats of some values of the rows, by sample ID."""
        table = pd.DataFrame({name: np.asarray(column, dtype=np.float64) for name, column in values.items()})
        return table.groupby(self.rows.id.to_numpy(), sort=False).mean()


def flagged_samples(outcome: Outcome) -> pd.DataFrame:
    """Those that are outlying or sway the scores, the worst first."""
    samples = outcome.samples
    return samples[samples.outlying | samples.sways].sort_values(["sways", "distance"], ascending=False)


def equal_groups(values: Any, count: int) -> Array:
    """Codes from 0, by rising value, for at most `count` groups of about equal size. Equal values share a group."""
    shares = (pd.Series(np.asarray(values)).rank().to_numpy() - 0.5) / len(values)
    return np.unique((shares * count).astype(np.intp), return_inverse=True)[1]


def calibration_groups(predicted: Any) -> Array:
    """Groups of about twenty samples or more, since the share among fewer says little."""
    return equal_groups(predicted, int(np.clip(len(predicted) // 20, 3, 10)))
