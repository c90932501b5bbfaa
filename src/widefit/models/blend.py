"""The record of models that are averaged on the scale of eta, within bounds that no new sample can break."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.families import Family
from widefit.models.kernels.views import spans
from widefit.models.records import Record, saved
from widefit.tuning.workspace import Workspace

_MOST_CELLS = 2**24  # of new rows that are dense at one time


def widened(ranges: Array, width: int) -> Array:
    """Lows and highs, each moved out by the length of its range. Any further columns are covariates', and unbounded."""
    return np.hstack([2 * ranges - ranges[::-1], np.outer([-np.inf, np.inf], np.ones(width - ranges.shape[1]))])


def prediction_limits(workspace: Workspace) -> Array:
    """The least and the greatest prediction that a member may give."""
    kept = workspace.weighted_rows()
    return np.array(kept.family.limits(kept.y, kept.weights))


@saved("blend")
class Blend(NamedTuple):
    """The family's response to the weighted sum of its parts' etas.

    New values are first kept within `bounds`, and each part's prediction within `limits`.
    """

    family: Family
    bounds: Array
    limits: Array
    weights: Array
    parts: tuple[Record, ...]

    def predict(self, X: Array) -> Array:
        eta = np.zeros((X.shape[0], self.family.outputs))
        for span in spans(X.shape[0], X.shape[1], _MOST_CELLS):
            block = np.clip(X[span], *self.bounds)
            for weight, part in zip(self.weights, self.parts, strict=True):
                eta[span] += weight * self.family.link(np.clip(part.predict(block), *self.limits))
        return self.family.response(eta)

    def used(self, p: int) -> Array:
        return np.any([part.used(p) for part in self.parts], axis=0) & np.less(*self.bounds.reshape(2, p))


def blend_of(workspace: Workspace, weights: Array, parts: tuple[Record, ...]) -> Blend:
    bounds = widened(workspace.weighted_rows().matrix.range, workspace.width)
    return Blend(workspace.family, bounds, prediction_limits(workspace), weights, parts)
