"""Predictions from a model's scores through a straight line, and Platt's method for that line on classes."""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from widefit._core.arrays import Array
from widefit.families import Classes, Family
from widefit.models.line import fit_line
from widefit.models.records import Record, saved
from widefit.tuning.stacking import StackingRows
from widefit.tuning.workspace import Workspace

_LEAST_SLOPE = 0.05  # Held-out rows can miss a weak signal. A small slope costs nothing, and keeps its ranking.


@saved("calibrated")
class Calibrated(NamedTuple):
    """The family's response to slope x scores + offsets. The scores are the predictions of `parts`, side by side."""

    family: Family
    slope: float
    offsets: Array
    parts: tuple[Record, ...] = ()

    def of(self, scores: Array) -> Array:
        return self.family.response(self.slope * scores + self.offsets)

    def predict(self, X: Array) -> Array:
        return self.of(np.column_stack([part.predict(X) for part in self.parts]))

    def used(self, p: int) -> Array:
        return np.any([part.used(p) for part in self.parts], axis=0)


@dataclass(frozen=True)
class _Doubted(Classes):
    """Classes whose labels are each right but for a share `doubt`, which is spread over all classes."""

    doubt: float = 0.0

    def indicators(self, y: Array) -> Array:
        return (1 - self.doubt) * super().indicators(y) + self.doubt / len(self.labels)

    def null(self, y: Array, weights: Array) -> Array:
        return self.link(np.average(self.indicators(y), axis=0, weights=weights)[None])[0]


def as_counts(weights: Array) -> Array:
    """Weights as numbers of rows, whatever their unit: the lightest row is one, unless it is far below the mean."""
    positive = weights[weights > 0]
    return weights / max(positive.min(), positive.mean() / 4)


def calibrate(family: Family, y: Array, scores: Array, weights: Array) -> Calibrated:
    """The likeliest line from held-out scores (rows x outputs) to class probabilities.

    The labels are smoothed by one row of doubt in all, so that separated classes get a finite slope and a class
    without rows a small probability. Scores that point the wrong way get the slope 0.
    """
    counts = as_counts(weights)
    doubted = _Doubted(cast(Classes, family).labels, 1 / (counts.sum() + 1))
    return Calibrated(family, *fit_line(doubted, y, scores, counts, spread=np.inf, least=0.0))


def score_line(workspace: Workspace, held: StackingRows, scores: Array) -> Calibrated:
    """The line that turns held-out predictions of `residual_scores` into eta."""
    family, y, weights = workspace.family, workspace.y, workspace.weights
    if family.is_least_squares:
        return Calibrated(family, 1.0, family.null(y, weights))
    if family.has_labels:
        return calibrate(family, held.y, scores, held.weights)
    slope = family.score_slope(y, weights)
    return Calibrated(family, *fit_line(family, held.y, scores, held.weights, slope, slope, _LEAST_SLOPE * slope))
