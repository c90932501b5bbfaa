"""Each marker's score in a mixed model whose kinship leaves out the marker's own stretch of the genome.

With V_c from the markers outside stretch c, a standardised marker z of that stretch has the score z' V_c^-1 y, whose
variance is s2 z' V_c^-1 z. A kinship that held z would explain away its effect.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from widefit._core.arrays import Array
from widefit.matrix.survey import evenly
from widefit.models.genomic.heritability import MixedFit
from widefit.models.genomic.kinship import Blocks, Kinship
from widefit.models.genomic.solving import solve

_STRETCHES = 20  # where there is no map: as many as a mammal has chromosomes
_MOST_CHROMOSOMES = 32  # More are scaffolds, and neighbours among them are left out together.
_LARGEST_SHARE = 0.5  # of the markers. Without a larger chromosome, too few would be left to show who is related.
_CALIBRATING = 10  # markers. Each gives the ratio that they are for within a few percent.
# Relative residuals. A score errs by as many of its deviations, and a variance by about the square.
_FOR_SCORES, _FOR_VARIANCES = 0.02, 0.05


class Scan(NamedTuple):
    scores: Array  # of each marker
    information: Array  # z' V_c^-1 z
    residuals: Array  # V_c^-1 y for each stretch


def stretches_of(chromosomes: Array | None, p: int) -> Array:
    """Codes from 0 for the markers that are left out together. `chromosomes` are codes in the order of the markers."""
    if chromosomes is None or (sizes := np.bincount(chromosomes)).max() > _LARGEST_SHARE * p:
        order = np.arange(p) if chromosomes is None else np.argsort(np.argsort(chromosomes, kind="stable"))
        return np.unique(order * _STRETCHES // p, return_inverse=True)[1]
    if np.count_nonzero(sizes) > _MOST_CHROMOSOMES:
        chromosomes = ((sizes.cumsum() - sizes) * _MOST_CHROMOSOMES // p)[chromosomes]
    return np.unique(chromosomes, return_inverse=True)[1]


def _whitened(kinship: Kinship, root: Array, residuals: Array, span: Blocks) -> Array:
    """Some markers' scores and information, given V's Cholesky factor."""
    found = []
    for _, Z in span:
        whitened = solve_triangular(root, kinship.projected(Z).T.astype(np.float32), lower=True, check_finite=False)
        found.append([Z @ residuals, np.einsum("ij,ij->j", whitened, whitened)])
    return np.hstack(found)


def _exactly(kinship: Kinship, h: float, y: Array, stretches: Array) -> Scan:
    scores, information = np.zeros((2, len(stretches)))
    residuals, total = np.empty((stretches.max() + 1, len(y))), int(kinship.counted.sum())
    for stretch in range(len(residuals)):
        own = np.flatnonzero(stretches == stretch)
        counted = own[kinship.counted[own]]
        V = (kinship.whole * total - kinship.gram(counted)) * (h / max(total - len(counted), 1))
        V.flat[:: len(y) + 1] += 1 - h
        root = cholesky(V.T, lower=True, overwrite_a=True, check_finite=False)
        residuals[stretch] = cho_solve((root, True), y, check_finite=False)
        work = partial(_whitened, kinship, root.astype(np.float32), residuals[stretch])
        scores[own], information[own] = np.hstack(list(kinship.over_markers(work, own, width=512)))
    return Scan(scores, information, residuals)


def _iteratively(kinship: Kinship, fit: MixedFit, y: Array, stretches: Array) -> Scan:
    """The information is exact along the leading directions. In the rest it is a marker's length times one ratio."""
    h, count, counted = fit.heritability, stretches.max() + 1, np.flatnonzero(kinship.counted)
    chosen = counted[evenly(len(counted), _CALIBRATING)]
    markers = kinship.projected(kinship.matrix.standardised(chosen))
    is_kept = kinship.counted[:, None] & (stretches[:, None] != np.r_[np.arange(count), stretches[chosen]])
    sizes = np.maximum(is_kept.sum(axis=0), 1)
    targets = np.vstack([np.tile(y, (count, 1)), markers])
    start = np.vstack([np.tile(fit.solved, (count, 1)), fit.inverse_times(markers)])
    tolerances = np.repeat([_FOR_SCORES, _FOR_VARIANCES], [count, len(chosen)])
    solved = solve(kinship, fit, targets, start, tolerances, (is_kept / sizes).astype(np.float32))
    products = kinship.products(np.vstack([solved[:count], kinship.fixed.T, fit.directions])).astype(np.float64)
    scores, fixed, along = np.split(products, [count, count + kinship.fixed.shape[1]], axis=1)
    # A direction's eigenvalue without each stretch. That of an inversion, for one, goes with its chromosome.
    values = (is_kept[:, :count].T @ along**2 / sizes[:count, None])[stretches]
    leading = (along**2 / (h * values + 1 - h)).sum(axis=1)
    rest = (len(y) * (kinship.matrix.standard[1] > 0) - (fixed**2).sum(axis=1) - (along**2).sum(axis=1)).clip(0)
    ratio = (np.sum(markers * solved[count:]) - leading[chosen].sum()) / rest[chosen].sum()
    return Scan(scores[np.arange(len(scores)), stretches], leading + ratio * rest, solved[:count])


def scan(kinship: Kinship, fit: MixedFit, y: Array, stretches: Array) -> Scan:
    if kinship.is_small:
        return _exactly(kinship, fit.heritability, y, stretches)
    return _iteratively(kinship, fit, y, stretches)
