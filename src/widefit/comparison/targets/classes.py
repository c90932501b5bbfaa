"""Classes, with probabilities calibrated on held-out rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.wording import brief
from widefit.comparison.targets.base import HeldOut, OutputOptions, Target, often
from widefit.families import Classes
from widefit.models.line import fit_line
from widefit.models.records import saved


def _class_columns(family: Classes, probabilities: Array) -> dict[str, Any]:
    likeliest = np.array(family.labels)[probabilities.argmax(axis=1)]
    return {"predicted": likeliest} | {f"p_{label}": column for label, column in zip(family.labels, probabilities.T)}


@saved("probabilities")
class Probabilities(NamedTuple):
    """A method's log-odds times `slope`, plus an offset for each class."""

    family: Classes
    slope: float
    offsets: Array

    def calibrated(self, prediction: Array) -> Array:
        return self.family.response(self.slope * self.family.link(prediction) + self.offsets)

    def columns(self, prediction: Array, request: OutputOptions) -> dict[str, Any]:
        return _class_columns(self.family, self.calibrated(prediction))

    def tolerance(self) -> float:
        return 0.5  # in log-odds, which moves an even chance to 0.62


class ClassTarget(Target):
    ranking = "auc"

    def metrics(self, held_out: HeldOut, prediction: Array, baseline: Array) -> dict[str, float]:
        """If no fold has two classes, the AUC must rank across folds. Each fit then leans away from the class that it
        did not see, so its class frequencies are taken out first."""
        found, family = super().metrics(held_out, prediction, baseline), self.family
        if len(np.unique(held_out.parts * len(family.labels) + held_out.y)) == len(np.unique(held_out.parts)):
            even = family.response((family.link(prediction) - family.link(baseline)).round(6))
            found["auc"] = family.auc(held_out.y, even, held_out.weights, held_out.parts)
        return found

    def largest_loss(self, n: int) -> float:
        return float(-np.log(self.family.limits(np.zeros(n), np.ones(n))[0]))

    def output(self, held_out: HeldOut, prediction: Array, times: Array | None = None) -> Probabilities:
        line = fit_line(self.family, held_out.y, self.family.link(prediction), held_out.weights_once, 1.0, least=0.0)
        return Probabilities(self.family, *line)

    def columns(self, held_out: HeldOut, prediction: Array, times: Array | None) -> dict[str, Any]:
        return {"observed": np.array(self.family.labels)[held_out.y]} | _class_columns(self.family, prediction)

    def in_words(self, scores: pd.Series, interval: Callable[[str], tuple[float, float]]) -> str:
        if np.isnan(scores.auc):  # No two samples of different classes were predicted by one fit.
            return f"an accuracy of {scores.accuracy:.0%} and a log loss of {brief(scores.log_loss)}"
        low, high = interval("auc")
        if len(self.family.labels) == 2:
            control, case = (repr(str(label)) for label in self.family.labels)
            return (
                f"an AUC of {scores.auc:.2f} (95% interval {low:.2f} to {high:.2f}), which means that it ranks a "
                f"sample of {case} above one of {control} {often(scores.auc)}, where guessing gives 50%"
            )
        return (
            f"a balanced accuracy of {scores.balanced_accuracy:.0%}, which is the share of each class that it labels "
            f"rightly, where guessing gives {1 / len(self.family.labels):.0%}, "
            f"and an AUC of {scores.auc:.2f} (95% interval {low:.2f} to {high:.2f})"
        )

    def baseline_in_words(self, scores: pd.Series) -> str:
        return f"a log loss of {brief(scores.log_loss)}" if np.isnan(scores.auc) else f"an AUC of {scores.auc:.2f}"
