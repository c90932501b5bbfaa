"""Recognising samples that are unlike the training data."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from widefit._core.arrays import Array, reciprocal
from widefit.matrix import Matrix, as_matrix
from widefit.models.records import saved
from widefit.tuning.splits import shuffled_folds

_COMPONENTS = 5
_INFLUENTIAL = 0.02  # a share of the model's importance
_MOST_COLUMNS = 2000  # An odd sample shows in this many as well as in all.
_MOST_ROWS = 2000


@saved("domain")
class Domain(NamedTuple):
    """A sample is outside if it lies too far along the main directions or off them, or an influential feature does.

    The directions are those of `columns`, and `low` and `high` are the limits of `influential`.
    """

    columns: Array
    mean: Array
    inverse_scale: Array
    directions: Array
    spreads: Array
    limits: Array
    influential: Array
    low: Array
    high: Array

    def distances(self, X: Array) -> Array:
        """Of rows of `columns`: along the directions, and off them."""
        standard = (X - self.mean) * self.inverse_scale
        along = standard @ self.directions.T
        off = np.einsum("ij,ij->i", standard, standard) - (along**2).sum(axis=1)
        return np.sqrt(np.column_stack([((along / self.spreads) ** 2).sum(axis=1), np.maximum(off, 1e-6)]))

    def outside(self, X: Array) -> Array:
        watched = X[:, self.influential]
        far = np.c_[self.distances(X[:, self.columns]) > self.limits, self.low > watched, self.high < watched]
        return np.asarray(far.any(axis=1))


def _shape(X: Array) -> Domain:
    matrix = as_matrix(X[:: -(-len(X) // _MOST_ROWS)])
    (n, p), (shift, deviation) = matrix.shape, matrix.standard
    standard, count = matrix.standardised(slice(None)).T.astype(np.float32), max(1, min(_COMPONENTS, n // 5, p))
    _, singular, directions = randomized_svd(standard, count, n_iter=2, random_state=0)
    mean, inverse = matrix.origin + shift, reciprocal(deviation)
    spreads, unset = np.maximum(singular / np.sqrt(n), 1e-3), np.zeros(0)
    return Domain(unset, mean, inverse, directions.astype(np.float64), spreads, unset, unset, unset, unset)


def fit_domain(X: Matrix, importance: Array, groups: Array | None) -> tuple[Domain, Array]:
    """The domain, and each training row's two distances when it was held out.

    In wide data a held-out row lies much further off the directions than a fitted one, and less far along them. The
    limits allow for both.
    """
    columns = np.arange(0, X.shape[1], -(-X.shape[1] // _MOST_COLUMNS))
    influential = np.flatnonzero(importance >= _INFLUENTIAL)
    sample, watched = X.dense(columns), X.dense(influential)
    held_out = np.empty((len(sample), 2))
    for train, test in shuffled_folds(len(sample), 4, groups, 0):
        held_out[test] = _shape(sample[train]).distances(sample[test])
    shape = _shape(sample)
    middle, upper = np.quantile(np.maximum(held_out, shape.distances(sample)), [0.5, 0.95], axis=0)
    low, high = watched.min(axis=0), watched.max(axis=0)
    domain = shape._replace(
        columns=columns,
        limits=np.maximum(upper + 1.5 * (upper - middle), 1.1 * upper),
        influential=influential,
        low=low - (high - low) / 2,
        high=high + (high - low) / 2,
    )
    return domain, held_out
