"""Heritability by restricted maximum likelihood, from the spectrum of the kinship or a quadrature of it.

For many rows, Lanczos's method on the target and on random vectors gives Gauss rules for y' V^-1 y and log |V|. They
serve every h at once, since h only shifts and scales K.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from widefit._core.arrays import Array
from widefit.models.genomic.kinship import Kinship

_HIGHEST = 0.99  # V must stay invertible where rows have the same genotypes.
_PROBES = 15  # They add a fifteenth to the variance of the estimate.
_MOST_STEPS = 80
_SOLVED = 0.02  # the relative residual of V^-1 y. The error of the likelihood is about its square.
_MOST_DIRECTIONS = 40
_SETTLED = 0.15  # the residual of a direction, relative to its eigenvalue


class Quadrature(NamedTuple):
    """Eigenvalues of K or nodes that stand for them, with weights for a trace and for a quadratic form in y."""

    trace_nodes: Array
    trace_weights: Array
    target_nodes: Array
    target_weights: Array

    def deviance(self, h: float) -> float:
        squares = self.target_weights @ (1 / (h * self.target_nodes + 1 - h))
        return self.trace_weights @ np.log(h * self.trace_nodes + 1 - h) + self.trace_weights.sum() * np.log(squares)

    def likeliest(self) -> float:
        """A grid comes first, since a small sample can have two maxima."""
        grid = np.linspace(0, _HIGHEST, 34)
        best = int(np.argmin([self.deviance(h) for h in grid]))
        found = minimize_scalar(self.deviance, bounds=(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]))
        return float(min(found.x, grid[best], key=self.deviance))

    def standard_error(self, h: float) -> float:
        """From the expected information, with s2 unknown."""
        slopes = (self.trace_nodes - 1) / (h * self.trace_nodes + 1 - h)
        information = self.trace_weights @ (slopes - np.average(slopes, weights=self.trace_weights)) ** 2 / 2
        return float(max(information, 1e-12) ** -0.5)


class MixedFit(NamedTuple):
    heritability: float
    se: float
    solved: Array  # V^-1 y
    values: Array  # eigenvalues of K: all of them for few rows, and otherwise those of populations and large families
    directions: Array  # their vectors

    def inverse_times(self, vectors: Array) -> Array:
        """V^-1 times projected vectors, taking any eigenvalue that is not known as 1."""
        changes = 1 / (self.heritability * self.values + 1 - self.heritability) - 1
        return vectors + (vectors @ self.directions.T * changes) @ self.directions


def _exactly(kinship: Kinship, y: Array) -> MixedFit:
    # C is given an eigenvalue below all others, so that it is told from directions in which the rows do not differ.
    values, directions = np.linalg.eigh(kinship.whole - kinship.fixed @ kinship.fixed.T)
    values, directions = values[-kinship.freedom :].clip(0), directions.T[-kinship.freedom :]
    rule = Quadrature(values, np.ones(len(values)), values, (directions @ y) ** 2)
    fit = MixedFit(h := rule.likeliest(), rule.standard_error(h), y, values, directions)
    return fit._replace(solved=fit.inverse_times(y))


def _leading(basis: Array, images: Array) -> tuple[Array, Array]:
    """The eigenvalues and vectors of K that some vectors and their images have found, by Rayleigh and Ritz's method."""
    sizes, axes = np.linalg.eigh(basis @ basis.T)
    whitening = (axes / np.sqrt(sizes.clip(1e-30)))[:, sizes > 1e-4].T
    values, mixtures = np.linalg.eigh(whitening @ (basis @ images.T) @ whitening.T)
    values, mixtures = values[-_MOST_DIRECTIONS:], mixtures.T[-_MOST_DIRECTIONS:] @ whitening
    directions = mixtures @ basis
    is_settled = np.linalg.norm(mixtures @ images - values[:, None] * directions, axis=1) < _SETTLED * values
    return values[is_settled], directions[is_settled]


def _by_lanczos(kinship: Kinship, y: Array, rng: np.random.Generator) -> MixedFit:
    starts = np.vstack([y, kinship.projected(rng.choice([-1.0, 1.0], (_PROBES, len(y))))])
    basis, images = [starts / np.linalg.norm(starts, axis=1, keepdims=True)], []
    bands = np.zeros((len(starts), _MOST_STEPS + 1, _MOST_STEPS + 1))  # the lower half of each start's tridiagonal
    for step in range(_MOST_STEPS):
        images.append(kinship.times(basis[step]))
        bands[:, step, step] = np.einsum("ki,ki->k", images[step], basis[step])
        following = images[step].copy()
        for earlier in basis:
            following -= np.einsum("ki,ki->k", following, earlier)[:, None] * earlier
        lengths = bands[:, step + 1, step] = np.linalg.norm(following, axis=1)
        nodes, vectors = np.linalg.eigh(bands[:, : step + 1, : step + 1])
        nodes, weights = nodes.clip(0), vectors[:, 0] ** 2
        rule = Quadrature(nodes[1:].ravel(), weights[1:].ravel() * kinship.freedom / _PROBES, nodes[0], weights[0])
        h = rule.likeliest()
        # The rule must also hold somewhat above the estimate, or an early one of 0 would end the search.
        tried = min(h + 0.1, _HIGHEST)
        residuals = (
            tried * lengths * np.abs((vectors[:, step] * vectors[:, 0] / (tried * nodes + 1 - tried)).sum(axis=1))
        )
        if step >= 3 and residuals.max() < _SOLVED:
            break
        basis.append(following / lengths.clip(1e-12)[:, None])
    stacked = np.array(basis[: len(images)])
    solved = np.linalg.norm(y) * vectors[0] @ (vectors[0, 0] / (h * nodes[0] + 1 - h)) @ stacked[:, 0]
    leading = _leading(stacked.reshape(-1, len(y)), np.concatenate(images))
    return MixedFit(h, rule.standard_error(h) * np.sqrt(1 + 1 / _PROBES), solved, *leading)


def fit_mixed_model(kinship: Kinship, y: Array, seed: int = 0) -> MixedFit:
    """`y` is projected, and not all zero."""
    return _exactly(kinship, y) if kinship.is_small else _by_lanczos(kinship, y, np.random.default_rng(seed))
