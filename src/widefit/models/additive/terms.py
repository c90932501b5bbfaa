"""The averaged model as arrays."""

from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks
from widefit.models.additive.axes import AXIS_ROWS, LINE_MARGIN, fill_axis
from widefit.models.additive.shapes import SHAPES, SPARE_ROWS, write_basis
from widefit.models.records import saved

_CELLS_IN_A_BLOCK = 2**20


@saved("terms")
class Terms(NamedTuple):
    """intercept + clip(X, low, high) @ slopes + the terms' basis functions times `coefficients[0]`."""

    intercept: Array
    slopes: Array  # of the dense part and the covariates
    low: Array
    high: Array
    columns: Array  # the features that some term uses
    scales: Array  # for each of them: mean, deviation, and the scale that axes.py describes
    layout: Array  # for each term: its shape's code, two places in `columns`, and its first and last + 1 coefficient
    settings: Array
    centres: Array  # the training mean of each basis function
    coefficients: Array  # the posterior mean, then posterior draws
    limits: Array  # the least and the most that the terms may add

    @classmethod
    def linear(cls, ranges: Array, slopes: Array) -> Terms:
        """A model without terms, whose slopes level off some way beyond the features' ranges."""
        low, high = ranges
        margin = LINE_MARGIN * (high - low)
        return cls(
            intercept=np.zeros(()),
            slopes=slopes,
            low=low - margin,
            high=high + margin,
            columns=np.zeros(0, np.int64),
            scales=np.zeros((0, 8)),
            layout=np.zeros((0, 5), np.int64),
            settings=np.zeros((0, 2)),
            centres=np.zeros(0),
            coefficients=np.zeros((2, 0)),
            limits=np.zeros(2),
        )

    def bases(self, values: Array, terms: Any) -> tuple[Array, Array]:
        """The centred basis functions of some terms at rows of X[:, columns], and the places of their coefficients."""
        layout = self.layout[terms].tolist()
        axes = {k: np.empty((AXIS_ROWS, len(values))) for row in layout for k in row[1:3]}
        for k, axis in axes.items():
            fill_axis((values[:, k] - self.scales[k, 0]) / self.scales[k, 1], self.scales[k, 2:].copy(), axis)
        places = np.array([place for *_, start, stop in layout for place in range(start, stop)], dtype=np.intp)
        bases, row = np.empty((len(places) + SPARE_ROWS, len(values))), 0
        for (shape, a, b, start, stop), settings in zip(layout, self.settings[terms].tolist()):
            if stop - start != SHAPES[shape].width:
                raise ValueError(f"A term of shape {shape} cannot have {stop - start} coefficients.")
            write_basis(shape, axes[a], axes[b], *settings, bases[row:])
            row += stop - start
        return bases[:row] - self.centres[places, None], places

    def contribution(self, values: Array, terms: Any = slice(None), versions: Any = slice(None)) -> Array:
        """What some terms add at rows of X[:, columns]: a row for the posterior mean, then one for each draw."""
        out = []
        for rows in blocks(len(values), _CELLS_IN_A_BLOCK // (len(self.centres) + 1)):
            bases, places = self.bases(values[rows], terms)
            out.append(self.coefficients[versions][:, places] @ bases)
        return np.hstack(out)

    def predict(self, X: Array) -> Array:
        prediction = self.intercept + np.clip(self.contribution(X[:, self.columns], versions=slice(1))[0], *self.limits)
        if self.slopes.any():
            for rows in blocks(len(X), _CELLS_IN_A_BLOCK // X.shape[1]):
                prediction[rows] += np.clip(X[rows], self.low, self.high) @ self.slopes
        return prediction

    def used(self, p: int) -> Array:
        mask = self.slopes.reshape(p) != 0
        mask[self.columns] = True
        return mask
