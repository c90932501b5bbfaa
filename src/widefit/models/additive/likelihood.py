"""The marginal likelihood, with every coefficient and the noise variance integrated out.

In units of the noise variance the target's covariance is diag(1 / weights) + strength x K + the sum over terms of
B'B, where K is the features' linear kernel and B a term's basis times the root of its size. The intercept and the
covariates have a flat prior. The inverse is held as diag(weights) - E'E: `Background` has the rows of E for the
intercept, the covariates and the dense part, and `TermsFit` those for the terms.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from widefit._core.arrays import Array

_BLIND = 1e20  # an inflation at which a row has no say


class Regressand(NamedTuple):
    """`directions` are orthonormal once multiplied by sqrt(power): first the fixed part's, then K's eigenvectors."""

    y: Array
    power: Array  # how much of an independent observation each row is
    directions: Array
    fixed: int
    spectra: Array  # for each choice of K, its eigenvalues
    freedom: float


class DensePart(NamedTuple):
    kernel: int = 0
    strength: float = 0.0


def _factor(gram: Array) -> Array:
    """The upper Cholesky factor, in place."""
    return dpotrf(gram.T, lower=False, overwrite_a=True, clean=False)[0] if len(gram) else gram


def _divide(factor: Array, rows: Array, transposed: bool = True) -> Array:
    """Solve with the triangular factor's transpose, or with the factor."""
    return dtrsm(1.0, factor, rows.T, 1, 0, not transposed).T if len(rows) else rows


class Background:
    """The model without terms. `inflation` multiplies each row's noise variance."""

    def __init__(self, target: Regressand, inflation: Array, dense: DensePart) -> None:
        self.target = target
        self.inflation = inflation
        self.dense = dense
        self.weights = target.power / inflation
        variances = dense.strength * target.spectra[dense.kernel] if dense.strength else np.zeros(0)
        penalties = np.concatenate([np.zeros(target.fixed), 1 / variances])
        directions = target.directions[: len(penalties)]
        if inflation.max() == 1:
            diagonal = np.sqrt(1 + penalties)
            self.explained = directions * self.weights
            self.explained /= diagonal[:, None]
        else:
            root = np.sqrt(self.weights)
            weighted = directions * root
            gram = weighted @ weighted.T
            gram.flat[:: len(gram) + 1] += penalties + 1e-12
            factor = _factor(gram)
            diagonal = factor.diagonal()
            weighted *= root
            self.explained = _divide(factor, weighted)
        self.log_determinant = 2 * np.log(diagonal).sum() + np.log(variances).sum() + target.power @ np.log(inflation)
        # Without the fixed part's fit, a gross outlier cannot cancel the digits of the other rows.
        own = self.explained[: target.fixed]
        self.y = target.y - (own @ target.y) @ own / self.weights
        self.gradient = self.solve(self.y)

    def without(self, rows: Array) -> Background:
        """The same model, blind to some rows. At those, a fit's gradient over the weight is its error of prediction."""
        inflation = self.inflation.copy()
        inflation[rows] = _BLIND
        freedom = max(self.target.freedom - self.target.power[rows].sum(), 1.0)
        return Background(self.target._replace(freedom=freedom), inflation, self.dense)

    def solve(self, rows: Array) -> Array:
        """Rows times the inverse covariance."""
        return rows * self.weights - (rows @ self.explained.T) @ self.explained

    @cached_property
    def precisions(self) -> Array:
        """The diagonal of the inverse covariance."""
        return self.weights - np.einsum("ki,ki->i", self.explained, self.explained)


class TermsFit:
    """The model with some terms, from their bases and `background.solve` of those."""

    def __init__(self, background: Background, bases: Array, solved: Array) -> None:
        self.background = background
        self.bases = bases
        gram = solved @ bases.T
        gram.ravel()[:: len(gram) + 1] += 1
        self._factor = _factor(gram)
        self.explained = _divide(self._factor, solved)
        self._along = self.explained @ background.y
        # The inverse covariance times the target: what a new term has to correlate with.
        self.gradient = background.gradient - self._along @ self.explained
        self.squares = max(float(self.gradient @ background.y), 1e-24)

    @property
    def noise(self) -> float:
        return self.squares / self.background.target.freedom

    @property
    def log_likelihood(self) -> float:
        log_determinant = self.background.log_determinant + 2 * np.log(self._factor.diagonal()).sum()
        return float(-(log_determinant + self.background.target.freedom * np.log(self.squares)) / 2)

    @cached_property
    def precisions(self) -> Array:
        """The diagonal of the inverse covariance."""
        diagonal = self.background.precisions - np.einsum("ki,ki->i", self.explained, self.explained)
        return np.maximum(diagonal, 1e-12 * self.background.weights)

    def overlaps(self, rows: Array) -> Array:
        """Rows times E'."""
        first = self.background.explained
        if len(first) < len(rows):  # Copy whichever is smaller.
            return rows @ np.concatenate([first, self.explained]).T
        return np.concatenate([rows @ first.T, rows @ self.explained.T], axis=1)

    def coefficients(self, rng: np.random.Generator, draws: int) -> Array:
        """The posterior mean, then some draws."""
        errors = np.sqrt(self.noise) * rng.standard_normal((len(self.bases), 1 + draws))
        errors[:, 0] = 0
        return _divide(self._factor, self._along[:, None] + errors, transposed=False).T


def dense_log_likelihoods(target: Regressand, y: Array, bases: Array, variances: Array) -> Array:
    """The log likelihood without inflation, up to a constant, for each row of variances along K's eigenvectors."""
    both = np.concatenate([bases, y[None]])
    weighted = both * target.power
    along = weighted @ target.directions.T
    base = weighted @ both.T - along @ along.T
    base.ravel()[:: len(base) + 1] += np.append(np.ones(len(bases)), 1e-24)
    diagonals = np.ones((len(variances), len(base)))
    failures = np.zeros(len(variances))
    for k, shrinkage in enumerate(1 / np.sqrt(1 + variances)):
        scaled = along[:, target.fixed :] * shrinkage
        factor, failed = dpotrf((base + scaled @ scaled.T).T, overwrite_a=True, clean=False)
        diagonals[k], failures[k] = (1.0, np.inf) if failed else (factor.diagonal(), 0.0)
    logs = np.log(diagonals)
    return -np.log1p(variances).sum(axis=1) / 2 - logs[:, :-1].sum(axis=1) - target.freedom * logs[:, -1] - failures
