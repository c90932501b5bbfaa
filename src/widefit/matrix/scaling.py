"""Centring and scaling a block that is already in memory, along its last axis. It may have gaps."""

import numpy as np

from widefit._core.arrays import Array


def centred(values: Array) -> Array:
    """Less the mean of what is observed. Gaps become 0, as does what varies by rounding alone."""
    gaps = np.isnan(values)
    count = np.full(1, max(values.shape[-1], 1), dtype=values.dtype)
    if has_gaps := gaps.any():
        values = np.where(gaps, 0, values)
        count = np.maximum(count - np.count_nonzero(gaps, axis=-1, keepdims=True), 1).astype(values.dtype)
    mean = values.sum(axis=-1, keepdims=True) / count
    result = values - mean
    if has_gaps:
        result[gaps] = 0
    spread = np.sqrt(np.einsum("...i,...i->...", result, result)[..., None] / count)
    result[(spread <= 64 * np.finfo(values.dtype).eps * np.abs(mean))[..., 0]] = 0
    return result


def spreads(centred_values: Array) -> Array:
    """The root mean square, with its axis kept. It is infinite for a constant, to divide by."""
    squares = np.einsum("...i,...i->...", centred_values, centred_values)[..., None]
    return np.where(squares > 0, np.sqrt(squares / centred_values.shape[-1]), np.inf)


def standardised(values: Array) -> Array:
    """With mean 0 and deviation 1, or all 0 if constant."""
    scores = centred(values)
    scores /= spreads(scores)
    return scores


def unit_columns(X: Array) -> Array:
    """The columns centred and of length 1, so that their products are correlations."""
    return standardised(X.T).T / np.sqrt(len(X))


def orthonormal(columns: Array) -> Array:
    """A basis of the columns' span, whatever their units."""
    lengths = np.linalg.norm(columns, axis=0)
    basis, sizes, _ = np.linalg.svd(columns[:, lengths > 0] / lengths[lengths > 0], full_matrices=False)
    return basis[:, sizes > 1e-9]
