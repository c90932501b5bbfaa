"""Ridge under a family's likelihood. With more features than rows, it is solved in as many dimensions as rows.

The solution lies in the span of the training rows. So each fold's penalised features are replaced by as many
components, the columns of a Cholesky factor of the rows' Gram matrix, which have the same ridge fits. Pivoting leaves
them only mildly correlated, so that a diagonal is a fair preconditioner. Where some are very faint, as in spectra, they
are rotated to principal components.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from widefit._core.arrays import Array
from widefit._runtime.threads import one_blas_thread
from widefit.families import Family
from widefit.families.likelihood import Likelihood
from widefit.models.linear.design import Coefficients, Design, Fold
from widefit.models.linear.model import Path, dense_path
from widefit.models.linear.nets.newton.generalised import Generalised
from widefit.models.linear.nets.problem import Mix, Solutions

_MOST_SPARSE_ROWS = 2000  # Beyond, the rows' Gram matrix outgrows the sparse matrix that it stands for.
_DEEPEST = 1e-100  # Unscaled features can differ by so much that the ratio of their variances underflows.
_FAINTEST_IN_SINGLE = 0.02  # pivot over the first. Its square is still 4000 times the rounding of single precision.


class Ridged(Generalised):
    """With no lasso penalty. Its curve is smooth, and may have its minimum anywhere over many decades."""

    points_in_a_decade = 10

    def _variances(self, fold: Fold) -> Array:
        """Of the penalised features in the penalty's units, times the null model's curvature."""
        eta = np.tile(self._family.null(self._y, fold.weights), (len(self._y), 1))
        curvature = self._family.quadratic(self._y, eta, fold.weights / fold.weights.sum())[1].sum(axis=0).max()
        return (curvature or 1.0) / (fold.penalty_weights(2)[fold.usable] if fold.n_usable else np.ones(1))

    def largest_alpha(self, fold: Fold) -> float:
        """No direction has more than the total variance, so none keeps more than a hundredth of its effect."""
        return float(100 * self._variances(fold).sum())

    def depth(self, fold: Fold) -> float:
        """To where even the faintest direction is all but unpenalised."""
        return max(float(1e-6 * self._variances(fold).min() / self.largest_alpha(fold)), _DEEPEST)

    def counted_depth(self, fold: Fold) -> float:
        return 1e3 * self.depth(fold)

    def _is_flat(self, held_out: Array, training: Array) -> Array:
        """A flat stretch may only be the gap between strong and faint directions."""
        return np.zeros(len(held_out), dtype=bool)


class _Components:
    """A fold's, which are `rough` if they only have to give a held-out loss."""

    def __init__(self, original: Fold, *, rough: bool) -> None:
        self._original = original
        design = original.design
        self._scale = original.columns.inverse / np.sqrt(original.penalty_weights(2))
        gram = self._factor_gram(np.float32 if rough else np.float64)
        if rough and not self.is_well_conditioned:
            gram = self._factor_gram(np.float64)
        others = np.setdiff1d(np.arange(len(gram)), self._pivots, assume_unique=True)
        rank = len(self._pivots)
        # A constant column changes nothing, and leaves a design even where no feature varies.
        X = np.zeros((len(gram), rank + len(design.free) + 1))
        X[self._pivots, :rank] = self._lower
        X[others, :rank] = self._solve(gram[others][:, self._pivots], "N")
        if not self.is_well_conditioned:
            self._rotation = np.linalg.eigh(self._lower.T @ self._lower)[1]
            X[:, :rank] = X[:, :rank] @ self._rotation
        X[:, rank:-1] = design.matrix.dense(design.free)
        factors = np.concatenate([np.ones(rank), np.zeros(len(design.free)), [1.0]])
        self.fold = Design(X, None, design.weights, factors, standardize=False).folds([original.weights])[0]

    def _factor_gram(self, dtype: type) -> Array:
        """Returns the Gram matrix of all rows, and keeps the factor of the training rows that span the others."""
        original, train = self._original, np.flatnonzero(self._original.weights)
        with np.errstate(over="ignore", invalid="ignore"):  # What single precision cannot hold is done again.
            gram = original.design.matrix.row_gram(original.mean, self._scale, dtype=dtype)
        with one_blas_thread:  # SciPy has its own BLAS, whose threads would fight with NumPy's.
            lower, order, rank, _ = dpstrf(gram[train][:, train].T, lower=True, overwrite_a=True)
        rank = min(rank, len(train) - 1)  # The rows are centred.
        self._pivots, self._lower = train[order[:rank] - 1], np.tril(lower[:rank, :rank])
        sizes = self._lower.diagonal()
        is_complete = 0 < rank == len(train) - 1 and np.isfinite(gram).all()
        self.is_well_conditioned = bool(is_complete and sizes[-1] > _FAINTEST_IN_SINGLE * max(sizes[0], 1e-10))
        return gram

    def _solve(self, rows: Array, transposed: str) -> Array:
        with one_blas_thread:
            return solve_triangular(self._lower, rows.T, transposed, lower=True, check_finite=False).T

    def on_features(self, fits: Coefficients, at_mean: Array) -> Coefficients:
        original, rank = self._original, len(self._pivots)
        table = fits.dense()
        dual = np.zeros((table.shape[0] * table.shape[1], len(original.weights)))
        beta = table[..., :rank].reshape(len(dual), rank)
        dual[:, self._pivots] = self._solve(beta if self.is_well_conditioned else beta @ self._rotation.T, "T")
        dual -= dual.sum(axis=1, keepdims=True) * original.columns.root**2  # in place of centring the features
        coef = original.design.matrix.products(dual).reshape(*table.shape[:2], -1)
        coef *= self._scale**2
        coef[..., original.design.free] = table[..., rank:-1]
        return original.with_intercept(None, coef, at_mean)


class DualRidge(Ridged):
    _whole: _Components

    def prepared(self, folds: list[Fold]) -> list[Fold]:
        self._whole = _Components(folds[-1], rough=False)
        return [
            *(_Components(fold, rough=self._whole.is_well_conditioned).fold for fold in folds[:-1]),
            self._whole.fold,
        ]

    def _on_components(self, fold: Fold, solutions: Solutions) -> tuple[Coefficients, Array]:
        return super().coefficients(fold, solutions, 0.0), self._by_feature(fold, solutions)[2]

    def coefficients(self, fold: Fold, solutions: Solutions, relax: float) -> Coefficients:
        return self._whole.on_features(*self._on_components(fold, solutions))

    def path(self, fold: Fold, solutions: Solutions, relax: float) -> Path:
        fits, at_mean = self._on_components(fold, solutions)
        return dense_path(partial(self._whole.on_features, fits, at_mean), self.whole.design.matrix, at_mean.size)


def likelihood_problem(
    whole: Fold, mix: Mix, family: Family, y: Array, likelihood: Callable[[Array], Likelihood]
) -> Generalised:
    """Of the kind that suits the penalty and the shape of the data."""
    matrix, n = whole.design.matrix, len(y)
    is_wide = whole.n_usable >= n and not (matrix.is_sparse and n > _MOST_SPARSE_ROWS)
    kind = Generalised if mix.l1 else DualRidge if is_wide else Ridged
    return kind(whole, mix, family, y, likelihood)
