"""Wild cells, corrupt rows, uneven noise and telling gaps, which would hide a finding or distort its effect."""

from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from widefit._core.arrays import Array
from widefit.discovery.samples import AnalysisRows
from widefit.discovery.targets import LatentRegression
from widefit.matrix import Matrix
from widefit.matrix.scaling import centred, orthonormal, spreads

_WILD = 4.0  # times the 90th percentile of the distances from the median: 6.6 standard deviations of a normal
_COLUMNS_INSPECTED, _FEWEST_COLUMNS = 200, 20
_CORRUPT = 0.25  # the share of a row's cells that are wild; skewed features make a few in a hundred so
_MOST_CORRUPT = 0.02  # More rows than this share, or than two, are a kind of sample and may be what is studied.
_COLUMNS_WITH_GAPS = 2000  # A failed batch leaves gaps in many features, so some of them are enough to show it.
_TELLING = 1e-3  # the p-value, over all columns, from which a column's gaps are taken to go with the target
_NOISE_FACTORS = 5  # Families and batches show in the first few.
_CLEARLY_UNEVEN = 1e-4  # a p-value that even noise next to never reaches
_LEAST_SQUARE = 0.02  # of the mean square, so that a residual near 0 does not dominate the logarithms


def _quantiles(values: Array, share: float) -> Array:
    """Of each column's observed values, without interpolation."""
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=1, keepdims=True) - 1, 0)
    return np.take_along_axis(np.sort(values, axis=1), (share * last).round().astype(np.intp), axis=1)


def wild_cells(values: Array) -> Array:
    """Of columns x rows. Cells at the median do not set the scale, or every carrier of a rare allele would be wild."""
    distances = np.abs(values - _quantiles(values, 0.5))
    return distances > _WILD * _quantiles(np.where(distances > 0, distances, np.nan), 0.9)


def without_corrupt_rows(X: Matrix, weights: Array) -> Array:
    """The weights, with 0 for rows that are wild in many features, such as one in other units.

    Any term can fit such a row, and it makes all features look alike. The target has no say, so no bias follows.
    """
    if X.shape[1] < _FEWEST_COLUMNS or not weights.any():
        return weights
    samples = AnalysisRows.of(X, np.zeros(len(weights)), None, None, weights, None)
    columns = samples.spaced_columns(_COLUMNS_INSPECTED)
    wild = np.sum([wild_cells(samples.read(block)).sum(axis=0) for block in samples.blocks(columns)], axis=0)
    corrupt = wild > _CORRUPT * len(columns)
    if corrupt.sum() > max(_MOST_CORRUPT * len(corrupt), 2):
        return weights
    weights = weights.copy()
    weights[samples.kept] *= ~corrupt
    return weights


def with_uneven_noise(regression: LatentRegression, factors: Array) -> LatentRegression:
    """With lower precisions where the features' leading factors clearly foretell a wider spread of the target.

    A noisy family of related rows would otherwise be fitted by products of the markers that set it apart.
    """
    response, root = regression.scales[-1], np.sqrt(regression.precisions)
    leading = orthonormal(centred(factors[:, :_NOISE_FACTORS].T).T)
    fixed = orthonormal(np.column_stack([np.ones(len(root)), regression.covariates, leading]) * root[:, None])
    count, freedom = leading.shape[1], len(root) - fixed.shape[1]
    if not response.exact or not count or freedom < 1:
        return regression
    values = response.start() * root
    squares = (values - fixed @ (fixed.T @ values)) ** 2
    logs = centred(np.log(squares + _LEAST_SQUARE * squares.mean() + 1e-300))
    fitted = leading @ (leading.T @ logs)
    ratio = fitted @ fitted / count / max(np.sum((logs - fitted) ** 2) / freedom, 1e-300)
    if fdtrc(count, freedom, ratio) > _CLEARLY_UNEVEN:
        return regression
    precisions = regression.precisions * np.exp(-fitted)
    return regression._replace(precisions=precisions / precisions.mean())


def adjusted_for_gaps(samples: AnalysisRows) -> AnalysisRows | None:
    """With one more covariate: the gaps of the column whose gaps go most with a numeric target, if any clearly do."""
    left = centred(samples.y - samples.covariates @ (samples.covariates.T @ samples.y))
    freedom = len(left) - samples.covariates.shape[1] - 2
    best, most, tested = None, 0.0, 0
    for block in samples.blocks(samples.spaced_columns(_COLUMNS_WITH_GAPS)):
        gaps = np.isnan(samples.read(block))
        patterns = centred(1.0 * gaps[gaps.any(axis=1)])
        shares = (patterns / spreads(patterns) @ (left / spreads(left)) / len(left)) ** 2
        tested += len(shares)
        if shares.max(initial=0) > most:
            best, most = patterns[shares.argmax()], shares.max()
    if best is None or freedom < 1 or tested * fdtrc(1, freedom, freedom * most / max(1 - most, 1e-12)) > _TELLING:
        return None
    return replace(samples, covariates=orthonormal(np.column_stack([samples.covariates, best])))
