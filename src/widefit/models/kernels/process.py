"""Kernels of inner products and distances, and fitted Gaussian processes as a record."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.matrix import Matrix, Stored, as_matrix
from widefit.matrix.survey import evenly
from widefit.models.kernels.views import View, quantiles, spans
from widefit.models.records import saved

type Matern = tuple[float, float]  # the order, and the length in typical distances between rows
KERNELS: dict[str, Matern | None] = {"linear": None, "curved": (2.5, 4.0), "local": (2.5, 1.0), "rough": (0.5, 2.0)}
_CACHED_CELLS = 2**15
_SLOPE_ROWS = 32  # enough for a root mean square


def distances(gram: Array, left: Array, right: Array) -> Array:
    """From the inner products of two sets of rows and their squared norms."""
    found = np.empty(gram.shape)
    for span in spans(len(left), len(right), _CACHED_CELLS):
        total = np.add.outer(left[span], right)
        squares = total - 2 * gram[span]
        np.sqrt(squares * (squares > 1e-13 * total), out=found[span])  # The root would magnify rounding.
    return found


def covariance(matern: Matern | None, gram: Array, distance: Array) -> Array:
    if matern is None:
        return gram
    order, length = matern
    values = np.empty(distance.shape)
    for span in spans(len(values), distance.shape[1], _CACHED_CELLS):
        scaled = distance[span] * (-np.sqrt(2 * order) / length)
        np.exp(scaled, out=values[span])
        if order > 1:
            values[span] *= 1 + scaled * (scaled / 3 - 1)
    return values


def _decay(matern: Matern, distance: Array) -> Array:
    """Minus the kernel's derivative by distance, over the distance."""
    order, length = matern
    rate = np.sqrt(2 * order) / length
    if order < 1:
        return rate * np.exp(-rate * distance) / np.where(distance > 0, distance, np.inf)
    return rate**2 / 3 * (1 + rate * distance) * np.exp(-rate * distance)


@saved("process_mean", 2)
class ProcessMean(NamedTuple):
    """z = kernel @ dual + intercept, rows x outputs. Unless `side` is 0, the mean is side * max(z, 0)² + shift."""

    matern: Matern | None
    dual: Array
    intercept: Array
    side: Array
    shift: Array

    def warped(self, gram: Array, distance: Array) -> Array:
        return covariance(self.matern, gram, distance) @ self.dual + self.intercept

    def unwarped(self, z: Array) -> Array:
        return self.side * np.maximum(z, 0) ** 2 + self.shift if self.side else z

    def slope_mixing(self, gram: Array, distance: Array, rows: Array, output: int) -> Array:
        """The matrix that turns the viewed training rows into the slopes of the mean at some of them."""
        dual = self.dual[:, output]
        if self.matern is None:
            mixing = np.broadcast_to(dual, gram.shape)
        else:
            mixing = _decay(self.matern, distance) * dual
            mixing[np.arange(len(rows)), rows] -= mixing.sum(axis=1)
        return mixing * (2 * self.side * np.maximum(self.warped(gram, distance), 0)) if self.side else mixing


@saved("process_term")
class ViewProcesses(NamedTuple):
    """The weighted means of some processes on one view, in which the training rows have the squared `norms`."""

    view: View
    norms: Array
    weights: Array
    means: tuple[ProcessMean, ...]


@saved("process")
class Process(NamedTuple):
    """A sum of Gaussian processes' means, which needs the training rows. It predicts rows x outputs."""

    rows: Stored
    terms: tuple[ViewProcesses, ...]
    sample: Array | None = None  # the numbers of those rows

    def without_rows(self) -> Process:
        """Quantiles go too, since they are a good part of a short column's values."""
        return self._with((), lambda view: view.knots[:0])

    def with_rows(self, X: Matrix) -> Process:
        rows = X.subset(np.asarray(self.sample))
        return self._with(rows.stored(), lambda _: quantiles(rows))

    def _with(self, rows: Stored, knots: Callable[[View], Array]) -> Process:
        views = (t.view._replace(knots=knots(t.view)) if t.view.transform == "ranks" else t.view for t in self.terms)
        return Process(rows, tuple(term._replace(view=view) for term, view in zip(self.terms, views)), self.sample)

    def predict(self, X: Array) -> Array:
        total = np.zeros((X.shape[0], len(self.terms[0].means[0].intercept)))
        for term in self.terms:
            for span in spans(X.shape[0], len(term.norms)):
                gram, distance = geometry(term.view, term.norms, as_matrix(self.rows), as_matrix(X[span]))
                for weight, mean in zip(term.weights, term.means, strict=True):
                    total[span] += weight * mean.unwarped(mean.warped(gram, distance))
        return total

    def used(self, p: int) -> Array:
        return np.any([term.view.reads(term.view.scale.reshape(p) != 0) for term in self.terms], axis=0)

    def sensitivities(self, p: int) -> Array:
        """The root mean square, over some training rows, of the slope along each viewed feature times its spread."""
        training, total = as_matrix(self.rows), np.zeros(p)
        rows = evenly(training.shape[0], _SLOPE_ROWS)
        for view, norms, weights, means in self.terms:
            gram, distance = geometry(view, norms, training, training.subset(rows))
            outputs = range(len(means[0].intercept))
            mixings = [np.vstack([mean.slope_mixing(gram, distance, rows, k) for k in outputs]) for mean in means]
            mixing = np.tensordot(weights, mixings, 1)
            for span in view.runs(len(norms)):
                block = view.of(training, span)
                total[span] += np.linalg.norm(mixing @ block, axis=0) * np.sqrt(np.einsum("ij,ij->j", block, block))
        return total


Process.holds_rows = True  # type: ignore[attr-defined]


def geometry(view: View, norms: Array, rows: Matrix, new: Matrix) -> tuple[Array, Array]:
    """The inner products and the distances between new rows and the training rows."""
    gram = np.zeros((new.shape[0], len(norms)))
    new_norms = np.zeros(len(gram))
    for span in view.runs(max(gram.shape)):
        block = view.of(new, span)
        gram += block @ view.of(rows, span).T
        new_norms += np.einsum("ij,ij->i", block, block)
    return gram, distances(gram, new_norms, norms)
