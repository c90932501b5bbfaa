"""How far GBLUP's value for a new sample can be relied on: its squared correlation with the true genetic value.

That is the variance of the prediction over the variance of the value. Targets are drawn from the model, so that one
solve serves any number of new samples.
"""

import numpy as np

from widefit._core.arrays import Array, reciprocal
from widefit.matrix import Matrix
from widefit.models.genomic.heritability import MixedFit
from widefit.models.genomic.kinship import Blocks, Kinship
from widefit.models.genomic.solving import solve

_DRAWS_IF_SMALL, _DRAWS = 400, 48  # A variance errs by the root of 2 over their number, before it is shrunk.
_TOLERANCE = 0.05


def reliabilities(kinship: Kinship, fit: MixedFit, new: Matrix, rng: np.random.Generator) -> Array:
    """`new` has the same markers as the kinship's matrix, with its gaps filled."""
    h, draws = fit.heritability, _DRAWS_IF_SMALL if kinship.is_small else _DRAWS
    shares = (kinship.counted / kinship.counted.sum())[:, None]
    effects = rng.standard_normal((len(shares), draws), np.float32) * np.sqrt(h * shares, dtype=np.float32)

    def values(span: Blocks) -> Array:
        return np.sum([effects[markers].T @ Z for markers, Z in span], axis=0)

    noise = np.sqrt(1 - h) * rng.standard_normal((draws, kinship.n))
    targets = kinship.projected(sum(kinship.over_markers(values, width=1024), noise))
    solved = solve(kinship, fit, targets, 0 * targets, np.full(draws, _TOLERANCE))
    estimates = h * shares * kinship.products(solved)
    mean, scale = kinship.matrix.standard[0] + kinship.matrix.origin, reciprocal(kinship.matrix.standard[1])
    ratios = []
    for _, block in new.row_blocks():
        Z = (block.dense() - mean) * scale
        ratios.append(((Z @ estimates) ** 2).mean(axis=1) * reciprocal(h * Z**2 @ shares[:, 0]))
    found = np.concatenate(ratios)
    noise_share = 2 / draws * np.mean(found**2) / (found.var() or 1.0)  # of the differences between the samples
    return found + min(noise_share, 1.0) * (found.mean() - found)
