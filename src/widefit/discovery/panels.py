"""Small panels of features, chosen by forward selection with a ridge penalty.

Every family is fitted by least squares on its working response. The selection is repeated in inner folds, whose
held-out scores choose the penalty and set the slope from score to linear predictor. That slope undoes the optimism of
having picked the best of many features: on noise it is near zero.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from widefit._core.arrays import Array, reciprocal
from widefit.families import Family
from widefit.matrix import Matrix, as_matrix
from widefit.models.adjusting import remainder_of
from widefit.models.line import fit_line
from widefit.models.records import Record, saved
from widefit.tuning.workspace import Workspace

_USUAL_SIZES = (1, 2, 3, 5, 8, 12, 20, 32)
# On columns of unit length. With next to none, neighbouring wavelengths can cancel a baseline; with 1, correlated
# features are averaged, which suits noisy expression data.
_PENALTIES = np.array([1e-6, 0.03, 1.0])
# Each fold chooses among the columns that follow the target most closely. With many rows, fewer of them will do.
_CANDIDATES = (200, 1000)
_CANDIDATE_CELLS = 2**21
_INNER_FOLDS = 4


@saved("panel")
class Panel(NamedTuple):
    family: Family
    columns: Array  # in the order in which they were chosen
    coef: Array  # columns x outputs
    intercept: Array

    def predict(self, X: Array) -> Array:
        return self.family.response(X[:, self.columns] @ self.coef + self.intercept)

    def used(self, p: int) -> Array:
        mask = np.zeros(p, dtype=bool)
        mask[self.columns] = True
        return mask


def panel_sizes(n: int, p: int, wanted: int | None = None) -> list[int]:
    """Up to half the rows, beyond which a least-squares panel has little left to go on."""
    most = max(1, min(p, n // 2, _USUAL_SIZES[-1]))
    return sorted({size for size in _USUAL_SIZES if size < most} | {most, wanted or 1})


def _candidates(matrix: Matrix, shares: Array, residuals: Array, count: int) -> list[Array]:
    """The columns that each fold may choose. No fold sees its held-out rows in this."""
    n, p = matrix.shape
    if p <= count:
        return [np.arange(p)] * len(shares)
    deviation = matrix.moments(shares)[1]
    products = matrix.products(residuals.reshape(-1, n)).reshape(len(shares), -1, p)
    merit = np.linalg.norm(products, axis=1) / np.where(deviation > 0, deviation, np.inf)
    return list(np.sort(np.argpartition(merit, -count)[:, -count:]))


def _forward(Z: Array, products: Array, sizes: Sequence[int]) -> Iterator[list[tuple[Array, Array]]]:
    """For each size, the chosen columns and their coefficients under each penalty.

    Z has weighted columns of unit length or zero, and `products` their products with the target, outputs x columns.
    `factor` grows as a pivoted Cholesky factor of Z'Z plus the penalty.
    """
    runs, most = np.arange(len(_PENALTIES)), max(sizes)
    factor, chosen = np.zeros((len(runs), most, Z.shape[1])), np.zeros((len(runs), most), dtype=np.intp)
    along = np.zeros((len(runs), most, len(products)))
    gradient = np.tile(products, (len(runs), 1, 1))
    norms = np.einsum("ij,ij->j", Z, Z) + _PENALTIES[:, None]
    taken = np.zeros(norms.shape, dtype=bool)
    for k in range(most):
        gains = (gradient**2).sum(axis=1) / np.maximum(norms, _PENALTIES[:, None])
        best = chosen[:, k] = np.where(taken, -1, gains).argmax(axis=1)
        taken[runs, best] = True
        pivot = np.sqrt(np.maximum(norms[runs, best], _PENALTIES))
        row = Z[:, best].T @ Z - (factor[runs, :k, best][:, None] @ factor[:, :k])[:, 0]
        row[runs, best] = pivot**2
        factor[:, k] = row / pivot[:, None]
        along[:, k] = gradient[runs, :, best] / pivot[:, None]
        gradient -= along[:, k, :, None] * factor[:, k, None]
        norms -= factor[:, k] ** 2
        if k + 1 in sizes:
            yield [
                (members, solve_triangular(factor[run][: k + 1, members], along[run, : k + 1], check_finite=False))
                for run, members in enumerate(chosen[:, : k + 1])
            ]


def _fold_panels(
    matrix: Matrix, columns: Array, shares: Array, residuals: Array, sizes: Sequence[int]
) -> Iterator[list[tuple[Array, Array, Array]]]:
    """For each size and penalty: the columns, their slopes, and the centred scores of all rows."""
    part, rows = as_matrix(matrix.dense(columns), shares), np.flatnonzero(shares)
    (mean,), (deviation,) = part.moments(shares[None])
    block, inverse = part.standardised(slice(None), (mean, deviation)).T, reciprocal(deviation)
    weighted = block[rows]
    weighted *= np.sqrt(shares[rows, None])
    for fits in _forward(weighted, residuals @ block, sizes):
        yield [(columns[k], effects * inverse[k, None], block[:, k] @ effects) for k, effects in fits]


def _panels(workspace: Workspace, sizes: Sequence[int], seed: int) -> list[tuple[Panel, Array]]:
    """With the held-out predictions of each."""
    X, y, family, weights = workspace.matrix, workspace.y, workspace.family, workspace.weights
    information = family.information(y, weights)
    working = family.scores(y, weights, workspace.offset) / information
    splits = workspace.splits(_INNER_FOLDS, seed)
    shares = np.array([*(weights * np.isin(np.arange(len(y)), train) for train, _ in splits), weights])
    shares /= shares.sum(axis=1, keepdims=True)
    residuals = shares[:, None] * (working.T - (shares @ working)[:, :, None])
    reached = sorted({min(size, X.shape[1]) for size in sizes})
    count = max(int(np.clip(_CANDIDATE_CELLS // len(y), *_CANDIDATES)), reached[-1])
    folds = zip(_candidates(workspace.matrix, shares, residuals, count), shares, residuals)
    *inner, whole = (list(_fold_panels(workspace.matrix, *fold, reached)) for fold in folds)
    # Dividing the weights by the dispersion frees the slope's prior from the target's units.
    dispersion = information * np.average(working**2, axis=0, weights=weights).mean() or 1.0
    panels = {}
    for k, size in enumerate(reached):
        held_out = np.zeros((len(_PENALTIES), *working.shape))
        for fits, (_, test) in zip(inner, splits):
            held_out[:, test] = [scores[test] for *_, scores in fits[k]]
        agreement = (held_out * working).sum(axis=2) @ weights
        best = int(np.argmax(agreement / np.sqrt((held_out**2).sum(axis=2) @ weights + np.finfo(float).tiny)))
        slope, offsets = fit_line(family, y, held_out[best], weights / dispersion, spread=3.0, least=0.0)
        columns, coef, scores = whole[k][best]
        first = workspace.matrix.dense(columns)
        panel = Panel(family, columns, slope * coef, offsets + slope * (scores[0] - first[0] @ coef))
        panels[size] = panel, family.response(slope * held_out[best] + offsets)
    return [panels[min(size, X.shape[1])] for size in sizes]


def fit_panels(workspace: Workspace, sizes: Sequence[int], seed: int) -> list[tuple[Array, Record]]:
    """For each size, the columns and the record of a panel: of all the columns, if they are fewer."""
    if (remainder := remainder_of(workspace)) is None:
        return [(panel.columns, panel) for panel, _ in _panels(workspace, sizes, seed)]
    found = _panels(remainder.workspace, sizes, seed)
    return [(panel.columns, remainder.joined(panel, held_out)[0]) for panel, held_out in found]
