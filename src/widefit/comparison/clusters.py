"""Clusters of strongly correlated features, which share the credit for an effect."""

import numpy as np
from scipy.special import betaincinv

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks
from widefit.matrix import Matrix
from widefit.matrix.scaling import unit_columns

STRONG = 0.85  # One of two such features explains about three quarters of the other.
_MOST_LEADERS = 200
_MOST_ROWS = 500  # They give a correlation near 0.85 to within 0.03.
_CELLS_IN_A_BLOCK = 2**20


def correlated_clusters(X: Matrix, candidates: Array, independent_rows: int) -> Array:
    """For each column, the first of the candidates that it follows closely, or else itself.

    A candidate that follows an earlier one leads no cluster. With few rows the bar rises above what chance gives.
    """
    X = X.subset(slice(None, None, -(-X.shape[0] // _MOST_ROWS)))
    (n, p), candidates = X.shape, candidates[:_MOST_LEADERS]
    chance = np.sqrt(1 - betaincinv(max(independent_rows - 2, 1) / 2, 0.5, 0.05 / p))
    bar, leader = min(max(STRONG, chance), 0.9999), np.arange(p)
    units = unit_columns(X.dense(candidates)).astype(np.float32)
    alike, leading = np.abs(units.T @ units) >= bar, np.zeros(len(candidates), dtype=bool)
    for k in range(len(candidates)):
        leading[k] = not alike[k, leading].any()
    if leading.any():
        for part in blocks(p, _CELLS_IN_A_BLOCK // n):
            follows = np.abs(unit_columns(X.dense(part)).astype(np.float32).T @ units[:, leading]) >= bar
            leader[part] = np.where(follows.any(axis=1), candidates[leading][follows.argmax(axis=1)], leader[part])
    return leader
