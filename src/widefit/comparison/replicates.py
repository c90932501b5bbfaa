"""Rows that are all but identical, and so are likely to be one sample measured again."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils.extmath import randomized_svd

from widefit._core.arrays import Array
from widefit.matrix.scaling import unit_columns

FEWEST_COLUMNS = 20  # With fewer, equal rows are no surprise.
_FEWEST_TELLING_CELLS = 10  # Rows that are at the usual value in all but a few cells can be equal by chance.
_NEIGHBOURS = 12  # more than the replicates of one sample
_CLOSE = 0.1  # of a squared distance, so about a third as far
_ALL_PAIRS = 2000
_LEAF = 256
_TREES = 4  # Each parts a close pair about one time in three.


def _leaves(points: Array, rng: np.random.Generator) -> Iterator[Array]:
    """The rows, halved along random directions until few are left together."""
    pending = [np.arange(len(points))]
    projections = points @ rng.standard_normal((points.shape[1], 32), dtype=np.float32)
    while pending:
        rows = pending.pop()
        if len(rows) <= _LEAF:
            yield rows
        else:
            order = np.argpartition(projections[rows, len(rows).bit_length() % 32], len(rows) // 2)
            pending += np.array_split(rows[order], 2)


def near_duplicates(X: Array) -> Array:
    """Labels that rows share when they are far closer to each other than to their other neighbours.

    X has measurements only: sharing a category makes no replicate. The three main directions are removed first, or
    the neighbours along a smooth trend would count.
    """
    n, p = X.shape
    if p < FEWEST_COLUMNS:
        return np.arange(n)
    usual = np.median(X[:: -(-n // 1000)], axis=0)
    telling = np.count_nonzero(usual != X, axis=1) >= _FEWEST_TELLING_CELLS
    units = unit_columns(X).astype(np.float32)
    U, singular, V = randomized_svd(units, min(3, n // 10), n_iter=4, random_state=0)
    trend, total = U * singular, np.einsum("ij,ij->i", units, units)
    if (singular**2).sum() < 0.9999 * total.sum():
        units -= trend @ V
        # A stray column, such as the number of a scan, follows no trend and would now outweigh all the others.
        left = np.linalg.norm(units, axis=0)
        units *= np.minimum(1, np.quantile(left, 0.9) / np.where(left > 0, left, np.inf))
    squares, rng = np.einsum("ij,ij->i", units, units), np.random.default_rng(0)
    parts = [np.arange(n)] if n <= _ALL_PAIRS else [rows for _ in range(_TREES) for rows in _leaves(units, rng)]
    floor, reach, links = 1e-5 * squares.mean(), _CLOSE * total.mean(), []
    for rows in parts:
        block, k = units[rows], min(_NEIGHBOURS, len(rows) // 2)
        distances = squares[rows, None] + squares[rows] - 2 * block @ block.T
        limit = np.maximum(_CLOSE * np.partition(distances, k, axis=1)[:, k], floor)
        i, j = (rows[places] for places in np.nonzero(distances <= limit[:, None]))
        close = (((trend[i] - trend[j]) ** 2).sum(axis=1) <= reach) & telling[i] & telling[j]
        links.append((i[close], j[close]))
    i, j = map(np.concatenate, zip(*links))
    return connected_components(coo_array((np.ones(len(i)), (i, j)), shape=(n, n)), directed=False)[1]
