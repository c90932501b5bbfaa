"""V^-1 times many vectors in the same passes over the markers, by conjugate gradients."""

import numpy as np

from widefit._core.arrays import Array
from widefit.models.genomic.heritability import MixedFit
from widefit.models.genomic.kinship import Kinship

_MOST_STEPS = 200


def _dots(one: Array, other: Array) -> Array:
    return np.einsum("ki,ki->k", one, other)[:, None]


def solve(
    kinship: Kinship,
    fit: MixedFit,
    targets: Array,
    start: Array,
    tolerances: Array,
    shares: Array | None = None,
    masks: Array | None = None,
) -> Array:
    """Each projected target is dropped once its relative residual is within its tolerance.

    `shares` is as for `Kinship.times`. With `masks`, each target is solved on its own rows, and must be 0 on the
    others. The fit's leading directions are the preconditioner.
    """
    h, solutions, open_ = fit.heritability, start.copy(), np.arange(len(targets))

    def masked(vectors: Array) -> Array:
        return vectors if masks is None else vectors * masks[open_]

    def times(vectors: Array) -> Array:
        return masked(h * kinship.times(vectors, None if shares is None else shares[:, open_]) + (1 - h) * vectors)

    residuals = targets - times(start) if start.any() else targets.copy()
    limits = tolerances**2 * _dots(targets, targets)[:, 0]
    heading, size = np.zeros(targets.shape), np.ones((len(targets), 1))
    for _ in range(_MOST_STEPS):
        going = _dots(residuals, residuals)[:, 0] > limits[open_]
        if not going.any():
            break
        open_, residuals, heading, earlier = open_[going], residuals[going], heading[going], size[going]
        descent = masked(fit.inverse_times(residuals))
        size = _dots(residuals, descent)
        heading = descent + size / earlier * heading
        image = times(heading)
        length = size / _dots(heading, image)
        solutions[open_] += length * heading
        residuals -= length * image
    return solutions
