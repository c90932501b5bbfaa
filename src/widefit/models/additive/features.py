"""What the search keeps of the features. X itself is read a block at a time and never copied whole."""

import numpy as np
from scipy.linalg import eigh, orth
from scipy.special import ndtri

from widefit._core.arrays import Array, reciprocal
from widefit._core.jit import summing_kernel
from widefit._runtime.threads import blocks
from widefit.matrix import Matrix
from widefit.matrix.base import CELLS_IN_CACHE
from widefit.matrix.ranks import ranks_of
from widefit.models.additive.likelihood import Regressand
from widefit.models.additive.prior import DOMINANT, FLATTENING

BINS = 24
_MOST_DENSE_DIRECTIONS = 1200  # Each change of the rows' weights costs the square of this for every row.


@summing_kernel
def _score_by_rank(doubled: Array, table: Array, bin_of: Array, scores: Array, bends: Array, bins: Array) -> bool:
    """Give each value the normal score, bend and bin of its midrank, and say whether any feature has ties.

    `doubled` has twice the midranks, by which the tables go. They standardise a feature without ties.
    """
    n = doubled.shape[1]
    any_ties = False
    for j in range(len(doubled)):
        squares = np.int64(0)
        for i in range(n):
            at = doubled[j, i]
            scores[j, i], bends[j, i], bins[j, i] = table[0, at], table[1, at], bin_of[at]
            squares += np.int64(at) * np.int64(at)
        has_ties = 3 * squares < 2 * (n - 1) * n * (2 * n - 1)  # Averaging any ranks lowers their sum of squares.
        any_ties |= has_ties
        for form in range(2 if has_ties else 0):
            values = bends[j] if form else scores[j]
            total = spread = 0.0
            for i in range(n):
                total += values[i]
                spread += np.float64(values[i]) * values[i]
            variance = spread / n - (total / n) * (total / n)
            inverse = 1 / np.sqrt(variance) if variance > 1e-8 else 0.0
            for i in range(n):
                values[i] = (values[i] - total / n) * inverse
    return any_ties


def _rank_tables(n: int) -> tuple[Array, Array]:
    place = (np.arange(2 * n - 1) + 1) / (2 * n)
    forms = np.array([ndtri(place), np.abs(ndtri(place)) ** 1.5])
    untied = forms[:, ::2]
    forms = (forms - untied.mean(axis=1, keepdims=True)) / (untied.std(axis=1, keepdims=True) + 1e-12)
    return forms.astype(np.float32), (place * BINS).astype(np.uint8)


class ScreenedFeatures:
    """The `columns` of X that vary and are not covariates. Feature j is columns[j], standardised.

    The screen reads single-precision rows: `lines`, the features; `scores`, their ranks as normal scores; `bends`,
    the size of those; and `bins`, their ranks in BINS classes.
    """

    def __init__(self, matrix: Matrix, covariates: Array) -> None:
        (n, p), (shift, self.deviation) = matrix.shape, matrix.standard
        self.matrix = matrix
        self.mean = matrix.origin + shift
        free = self.deviation > 0
        free[covariates] = False
        self.columns = np.flatnonzero(free)
        self.scores, self.bends, self.lines = np.empty((3, len(self), n), np.float32)
        self.bins = np.empty((len(self), n), np.uint8)
        self.has_ties = False
        self._row_products = matrix.row_gram(shift, reciprocal(self.deviation) * free) if p > n else None
        tables, ranks, end = _rank_tables(n), ranks_of(matrix), 0
        for part in blocks(p, max(CELLS_IN_CACHE // n, 64)):
            doubled = ranks.places(part)[1][free[part]]
            own = slice(end, end := end + len(doubled))
            self.lines[own] = matrix.standardised(part)[free[part]]
            self.has_ties |= _score_by_rank(doubled, *tables, self.scores[own], self.bends[own], self.bins[own])

    def __len__(self) -> int:
        return len(self.columns)

    def products(self, dual: Array) -> Array:
        """The product of each feature with a vector that sums to zero."""
        products = self.matrix.products(dual) - self.matrix.standard[0] * dual.sum()
        return products[self.columns] / self.deviation[self.columns]

    def _eigenvectors(self, root: Array, fixed: Array) -> tuple[Array, Array]:
        """Eigenvalues and orthonormal rows of the weighted linear kernel, outside the orthonormal rows `fixed`."""
        if self._row_products is None:
            Z = self.matrix.standardised(self.columns)
            Z *= root
            Z -= (Z @ fixed.T) @ fixed
            gram = Z @ Z.T
        else:
            gram = self._row_products * root * root[:, None]
            gram -= (gram @ fixed.T) @ fixed
            gram -= fixed.T @ (fixed @ gram)
        values, vectors = eigh(gram.T, overwrite_a=True, check_finite=False, driver="evd")
        kept = np.flatnonzero(values > 1e-9 * max(values[-1], 1e-3 * len(self)))[-_MOST_DENSE_DIRECTIONS:]
        values, vectors = values[kept], vectors.T[kept]
        if self._row_products is None:
            vectors = (vectors / np.sqrt(values)[:, None]) @ Z
        vectors -= (vectors @ fixed.T) @ fixed
        return values / len(self), vectors

    def target(self, y: Array, power: Array, fixed: Array) -> Regressand:
        """The dense part has ridge's kernel; and if a few directions dominate that, as in spectra, a flatter one."""
        root = np.sqrt(power)
        fixed = orth((fixed * root).T, rcond=1e-9).T
        values, vectors = self._eigenvectors(root, fixed)
        spectra = [values]
        if len(values) and values.max() >= DOMINANT * np.median(values):
            spectra.append(values**FLATTENING * values.sum() / np.sum(values**FLATTENING))
        directions = np.vstack([fixed, vectors])
        directions /= root
        return Regressand(
            y, power, directions, len(fixed), np.array(spectra), max(float(power.sum()) - len(fixed), 1.0)
        )
