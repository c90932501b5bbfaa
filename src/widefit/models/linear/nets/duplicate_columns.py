"""Identical columns, between which the lasso cannot choose."""

import numpy as np

from widefit._core.arrays import Array
from widefit.models.linear.design import Columns

_SAME = 1e-9  # Columns of unit length that differ by less are the same but for rounding.


class Duplicates:
    """Finds them by their products with one random vector, which are equal in size for identical columns."""

    def __init__(self, columns: Columns, w1: Array) -> None:
        self._columns = columns
        self._w1 = w1
        vector = np.random.default_rng(0).standard_normal(len(columns.root)) * (columns.root > 0)
        self._keys = np.where(columns.inverse > 0, np.abs(columns.correlate(columns.project(vector))), -1.0)
        self._sorted = np.sort(self._keys)

    def _copies(self, j: int) -> tuple[Array, Array]:
        """The features whose column and penalty are those of feature j, and the sign of each."""
        near = np.flatnonzero(np.abs(self._keys - self._keys[j]) <= _SAME)
        block = self._columns.take(near)
        column = block[np.searchsorted(near, j)]
        signs = np.where(block @ column < 0, -1.0, 1.0)
        same = np.abs(block - np.outer(signs, column)).max(axis=1) < _SAME
        same &= np.isclose(self._w1[near], self._w1[j], _SAME, 0)
        return near[same], signs[same]

    def shared(self, features: Array, beta: Array) -> tuple[Array, Array]:
        """With each coefficient (the last axis) divided equally among identical columns, which may add features."""
        keys = self._keys[features]
        low, high = (np.searchsorted(self._sorted, keys + margin) for margin in (-_SAME, _SAME))
        groups = [self._copies(j) for j in features[(high - low > 1) & (keys >= 0)]]
        if not groups:
            return features, beta
        wider = np.unique(np.concatenate([features, *(copies for copies, _ in groups)]))
        table = np.zeros((*beta.shape[:-1], len(wider)))
        table[..., np.searchsorted(wider, features)] = beta
        for copies, signs in groups:
            places = np.searchsorted(wider, copies)
            table[..., places] = (table[..., places] @ signs)[..., None] * (signs / len(signs))
        return wider, table
