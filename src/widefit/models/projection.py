"""Taking the covariates out of those features that lose nothing by it."""

import numpy as np
from scipy.special import fdtrc

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks
from widefit.matrix import Matrix, as_matrix
from widefit.matrix.base import CELLS_IN_A_BLOCK
from widefit.matrix.scaling import standardised

# A residual turns tied values, such as zeros or genotypes, into noise. It does the same to the many small values of a
# skewed feature, so those are changed only where the covariates clearly matter.
_TIED, _SKEWED, _CLEAR = 0.15, 1.0, 1e-3  # a share of the rows; a table's median skewness; a p-value
_PROBES = 5  # rows whose values are looked for among the others
_ROWS_SURVEYED, _FEATURES_SURVEYED = 300, 2000


def _has_ties(block: Array) -> Array:
    probes = [block.min(axis=0), block.max(axis=0), *block[:: -(-len(block) // _PROBES)]]
    return np.max([np.count_nonzero(block == probe, axis=0) for probe in probes], axis=0) > max(_TIED * len(block), 3)


def _faint_share(residuals: Array, rank: int, groups: Array | None) -> float:
    """The variance along a typical direction among the rows, over what it would be for independent features."""
    rows = np.arange(len(residuals))
    if groups is not None and groups.max() > 3 * rank + 10:  # Inner folds hold out whole groups.
        rows = np.unique(groups, return_index=True)[1]
    sample = standardised(residuals[rows[:_ROWS_SURVEYED], :: -(-residuals.shape[1] // _FEATURES_SURVEYED)].T)
    if len(sample) < sample.shape[1] - rank - 1:  # Then no fit passes through the rows.
        return 0.0
    values = np.linalg.eigvalsh(sample.T @ sample)[min(rank + 1, sample.shape[1] - 1) :]
    return float(max(np.median(values), 0) / len(sample) * len(residuals) / len(rows))


def projected(matrix: Matrix, columns: Array, weights: Array, groups: Array | None) -> tuple[Matrix, Array, Array]:
    """The matrix to learn from, the features that were changed, and their slopes on the centred columns.

    Plain residuals obey one linear equation for each column, as those of the target do. With more features than rows,
    an inner cross-validation could solve those for its held-out rows, and see skill in noise. So each direction that
    was taken out gets as much noise as a typical direction has, which breaks the equations and keeps every row.
    """
    (n, p), root = matrix.shape, np.sqrt(weights / weights.mean())[:, None]
    unchanged = matrix, np.zeros(0, np.intp), np.zeros((columns.shape[1], 0))
    if matrix.is_compact:
        return unchanged
    parts = blocks(p, CELLS_IN_A_BLOCK // n)
    is_smooth = ~np.concatenate([_has_ties(matrix.dense(part)) for part in parts])
    if not is_smooth.any():
        return unchanged
    lengths = np.linalg.norm(columns * root, axis=0).clip(np.finfo(float).tiny)
    basis, sizes, axes = np.linalg.svd(columns * root / lengths, full_matrices=False)
    rank = int(np.count_nonzero(sizes > 1e-8))
    basis, to_slopes = basis[:, :rank], (axes[:rank] / sizes[:rank, None] / lengths).T
    along = matrix.products((basis * root).T)
    variances = matrix.moments(weights[None] / weights.sum())[1][0] ** 2
    explained = np.minimum((along**2).sum(axis=0) / n / np.where(variances > 0, variances, np.inf), 1)
    some = matrix.standardised(np.flatnonzero(is_smooth)[:_FEATURES_SURVEYED])
    if abs(np.median((some**3).mean(axis=1))) > _SKEWED:
        left = max(n - rank - 1, 1)
        is_smooth &= fdtrc(rank, left, explained / np.maximum(1 - explained, 1e-12) * left / rank) < _CLEAR
    if not is_smooth.any():
        return unchanged
    along *= is_smooth
    X, directions = np.array(matrix.dense()), basis / root
    for part in parts:
        X[:, part] -= directions @ along[:, part]
    # A feature that the columns explain is left with rounding errors, which standardising would blow up.
    is_spent = is_smooth & (explained > 1 - 1e-12)
    X[:, is_spent] = X[0, is_spent]
    noise = np.sqrt(variances * (1 - explained) * _faint_share(X, rank, groups)) * (is_smooth & ~is_spent)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (rank, p))
    for part in parts:
        X[:, part] += directions @ (signs[:, part] * noise[part])
    return as_matrix(X), np.flatnonzero(is_smooth), to_slopes @ along[:, is_smooth]
