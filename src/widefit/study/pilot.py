"""A user's matrix as a population: its own rows, or any number of new rows like them.

A new row is put together from several of the pilot's. One gives its scores on the common factors. What the factors
leave falls into clusters of features whose correlation is beyond chance, and each cluster comes from a row of its own,
so that the chance correlations of a small sample are not passed on. Each feature is then given the pilot's
distribution. Those steps would blur near copies, so each group of those takes the values of the pilot's nearest row.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import ndtri

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._runtime.fingerprint import describe
from widefit._runtime.memory import require_memory
from widefit._runtime.threads import blocks
from widefit.tables import Dataset

_COLUMNS_AT_A_TIME = 512
# Near copies are looked for this many columns back, which keeps the time linear. Where there are more features than
# that, as along a genome, the correlated ones are neighbours.
_COLUMNS_BACK = 25_000
_CHANCE_LINKS = 0.05  # for each feature
_NEAR = 0.7  # Below this correlation, blurring does not change which features can be told apart.
_LEAST_VARIED = 0.1  # An effect of a feature that is the same in nine rows of ten would rest on a few samples.
_COPIES_TO_PREPARE = 4


class _Parts(NamedTuple):
    scores: Array  # rows x factors
    loadings: Array  # factors x features
    residuals: Array
    clusters: Array  # of each feature
    near_copies: list[Array]  # groups of features
    ordered: Array  # each column sorted


def _factors(X: Array) -> Array:
    """Orthonormal scores of the principal components that stand above the Marchenko-Pastur edge of the rest."""
    n, p = X.shape
    variances, vectors = np.linalg.eigh(X @ X.T if n <= p else X.T @ X)
    variances = variances[::-1]
    count = 0
    # A quarter of the dimensions at most, so that the residuals can still show their correlations.
    while count < min(n, p) // 4 and variances[count] > 1e-9 * variances[0]:
        rows, columns = n - 1 - count, p - count
        if variances[count] <= variances[count:].sum() * (rows**-0.5 + columns**-0.5) ** 2:
            break
        count += 1
    leading = vectors[:, ::-1][:, :count]
    return leading if n <= p else X @ leading / np.sqrt(variances[:count])


def _links(residuals: Array, freedom: int) -> Array:
    """Each feature with the earlier one that it resembles most, if Fisher's z is beyond chance; the closest first."""
    p = residuals.shape[1]
    unit = (residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-12)).astype(np.float32)
    nearest = np.empty(p, dtype=np.intp)
    closeness = np.empty(p)
    for own in blocks(p, _COLUMNS_AT_A_TIME):
        first = max(0, own.start - _COLUMNS_BACK)
        likeness = np.abs(unit[:, own].T @ unit[:, first : own.stop])
        likeness[:, own.start - first :] *= np.tri(len(likeness), k=-1, dtype=np.float32)
        nearest[own] = first + likeness.argmax(axis=1)
        closeness[own] = likeness.max(axis=1)
    by_chance = np.tanh(-ndtri(_CHANCE_LINKS / min(p, _COLUMNS_BACK)) / np.sqrt(max(freedom - 2, 1)))
    order = np.argsort(-closeness, kind="stable")[: np.count_nonzero(closeness > by_chance)]
    return np.column_stack([order, nearest[order]])


def _joined(links: Array, p: int, largest: int) -> tuple[Array, Array]:
    """Each feature's cluster, and the links that were used. A link that would make too large a cluster is cut."""
    sets = DisjointSet(range(p))
    used = [sets.subset_size(a) + sets.subset_size(b) <= largest and sets.merge(a, b) for a, b in links.tolist()]
    return np.unique([sets[j] for j in range(p)], return_inverse=True)[1], links[np.array(used, dtype=bool)]


def _near_copies(X: Array, links: Array) -> list[Array]:
    correlations = np.einsum("ij,ij->j", X[:, links[:, 0]], X[:, links[:, 1]]) / len(X)
    groups = _joined(links[np.abs(correlations) > _NEAR], X.shape[1], X.shape[1])[0]
    members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
    return [group for group in members if len(group) > 1]


class Pilot:
    """`X` is standardised and complete."""

    def __init__(self, X: Array) -> None:
        self.X = X

    @cached_property
    def description(self) -> Any:
        return describe(np.ascontiguousarray(self.X))

    @cached_property
    def varied(self) -> Array:
        """Which features are fit to carry an effect."""
        return (np.median(self.X, axis=0) != self.X).mean(axis=0) > _LEAST_VARIED

    @cached_property
    def parts(self) -> _Parts:
        require_memory(_COPIES_TO_PREPARE * self.X.nbytes, "Simulating rows like the pilot's")
        n = len(self.X)
        scores = _factors(self.X)
        loadings = scores.T @ self.X
        residuals = self.X - scores @ loadings
        freedom = n - 1 - scores.shape[1]
        # Each factor was fitted to these rows, and took one dimension's worth of the residuals with it.
        explained = (loadings**2).sum(axis=0)
        surplus = np.minimum(explained, (n - explained) * scores.shape[1] / freedom)
        loadings *= np.sqrt(1 - surplus / np.maximum(explained, 1e-12))
        residuals *= np.sqrt(1 + surplus / np.maximum(n - explained, 1e-12))
        # A cluster of more features than this would be collinear only because the pilot is small.
        clusters, links = _joined(_links(residuals, freedom), self.X.shape[1], max(2, freedom * 2 // 3))
        return _Parts(scores, loadings, residuals, clusters, _near_copies(self.X, links), np.sort(self.X, axis=0))

    def rows_like(self, count: int, rng: np.random.Generator) -> Array:
        scores, loadings, residuals, clusters, near_copies, ordered = self.parts
        n, p = self.X.shape

        def donors(*shape: int) -> Array:
            return (n * rng.random(shape)).astype(np.int32)

        common = scores[donors(count)]
        sources = donors(clusters.max() + 1, count)
        quantiles = ((np.arange(count) + 0.5) * n / count).astype(np.intp)
        new = np.empty((p, count))
        for own in blocks(p, _COLUMNS_AT_A_TIME):
            mixed = loadings[:, own].T @ common.T + np.take_along_axis(residuals[:, own].T, sources[clusters[own]], 1)
            np.put_along_axis(new[own], mixed.argsort(axis=1, kind="stable"), ordered[quantiles, own].T, 1)
        for group in near_copies:
            real = self.X[:, group]
            new[group] = real[(new[group].T @ real.T - (real**2).sum(axis=1) / 2).argmax(axis=1)].T
        return np.ascontiguousarray(new.T)


def standardised(data: Dataset, name: str) -> Array:
    """The numeric features that vary, with missing cells at the mean."""
    require_memory(_COPIES_TO_PREPARE * 8 * math.prod(data.values.shape), name)
    X = data.values.dense()
    X = X[:, ~data.schema.is_text[: X.shape[1]] & (np.fmax.reduce(X) > np.fmin.reduce(X))]
    if not X.size:
        raise InputError(f"{name} has no numeric column that varies.")
    X = np.nan_to_num(X - np.nanmean(X, axis=0), copy=False)
    return X / X.std(axis=0)
