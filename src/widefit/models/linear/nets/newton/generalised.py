"""The elastic net under a family's likelihood, as a problem for the path driver."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from widefit._core.arrays import Array
from widefit.families import Family
from widefit.families.likelihood import Likelihood
from widefit.matrix import Matrix
from widefit.matrix.pool import Pool
from widefit.models.linear.design import Coefficients, Fold
from widefit.models.linear.nets.duplicate_columns import Duplicates
from widefit.models.linear.nets.newton.iteration import HeldOutLikelihood
from widefit.models.linear.nets.newton.solver import NewtonSolver
from widefit.models.linear.nets.newton.state import LARGEST_FACTOR
from widefit.models.linear.nets.path import FoldPaths
from widefit.models.linear.nets.problem import (
    HELD_OUT,
    TRAINING,
    Mix,
    PenalisedProblem,
    Solutions,
    Solver,
    change,
    has_passed_its_best,
    has_turned,
    is_cohort_sized,
    lagged,
)
from widefit.tuning.splits import training_weights

# Violations of the optimality conditions, relative to the penalty. A fold only has to give its held-out loss.
_FOLD_TOLERANCE, _PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-3, 1e-5, 1e-11
# Without a factor every digit costs many iterations. Like glmnet's, the tolerance is then one for the whole path, here
# relative to its largest penalty, but at most some share of the present one.
_SPARSE_FOLD_TOLERANCE, _SPARSE_PATH_TOLERANCE, _LOOSEST = 1e-3, 3e-5, 0.03
_LARGEST_SMALL_SPARSE = 500  # rows or features


def is_too_large_to_factor(matrix: Matrix) -> bool:
    """Whether a factor of its active set would take far longer to keep up than products with its columns take."""
    return min(matrix.shape) > _LARGEST_SMALL_SPARSE if matrix.is_sparse else is_cohort_sized(matrix)


class Generalised(PenalisedProblem):
    """`likelihood` gives the family's on `y` for some weights."""

    def __init__(
        self, whole: Fold, mix: Mix, family: Family, y: Array, likelihood: Callable[[Array], Likelihood]
    ) -> None:
        self.whole = whole
        self.mix = mix
        self._family = family
        self._y = y
        self._likelihood = likelihood
        self._pools: dict[Matrix, Pool] = {}

    def _unpenalised(self, fold: Fold) -> tuple[Array, Array]:
        """The coordinates of the intercepts and the free features, and their values in the null model."""
        outputs, p, free = self._family.outputs, len(fold.mean), fold.design.free
        features = (np.arange(outputs)[:, None] * p + free[fold.inverse_deviation[free] > 0]).ravel()
        if not self._family.has_intercept:
            return features, np.zeros(len(features))
        coordinates = np.concatenate([outputs * p + np.arange(outputs), features])
        return coordinates, np.concatenate([self._family.null(self._y, fold.weights), np.zeros(len(features))])

    def _capacity(self, fold: Fold) -> int:
        """The factor's at first. The lasso has no more coordinates than rows. With many more, a diagonal is quicker."""
        (n, p), outputs = fold.design.matrix.shape, self._family.outputs
        return min(outputs * (p + 1), (4 if self.mix.l2 else 1) * outputs * n + 64, LARGEST_FACTOR)

    def _solver(self, fold: Fold, alphas: Array, tolerance: Array | float, capacity: int) -> NewtonSolver:
        matrix = fold.design.matrix
        if matrix not in self._pools:
            self._pools[matrix] = matrix.pool(dense=False)
        penalties = np.array([alphas * self.mix.l1, alphas * self.mix.l2, np.full(len(alphas), tolerance)])
        solver = NewtonSolver(fold, self._pools[matrix], self._likelihood(fold.weights), penalties, capacity)
        solver.screens = self.mix.l1 > 0
        solver.start_at(*self._unpenalised(fold), 0.0)
        return solver

    def _test_weights(self, fold: Fold, test: Array) -> Array:
        """A row whose class the training rows lack has the same huge loss at every alpha, and is left out."""
        weights, strata = training_weights(fold.design.weights, test), self._family.strata(self._y)
        return weights if strata is None else weights * (np.bincount(strata, fold.weights) > 0)[strata]

    def solver(self, fold: Fold, test: Array | None, alphas: Array) -> Solver:
        if is_too_large_to_factor(fold.design.matrix) and alphas[-1] > 0:
            tolerance = _SPARSE_PATH_TOLERANCE if test is None else _SPARSE_FOLD_TOLERANCE
            solver = self._solver(fold, alphas, np.minimum(tolerance * alphas[0] / alphas, _LOOSEST), 0)
        else:
            tolerance = _PATH_TOLERANCE if test is None else _FOLD_TOLERANCE
            solver = self._solver(fold, alphas, tolerance, self._capacity(fold))
        if test is not None and (weights := self._test_weights(fold, test)).any():
            both = fold.weights + weights
            solver.held_out = HeldOutLikelihood(self._likelihood(both), float(weights.sum() / both.sum()))
        solver.is_rough = test is not None
        return solver

    def largest_alpha(self, fold: Fold) -> float:
        residuals = self._solver(fold, np.zeros(1), 0.0, self._capacity(fold)).first_residuals()
        gradient = np.abs(fold.design.matrix.products(residuals)).max(axis=0) * fold.columns.inverse
        return float((gradient / fold.penalty_weights(1)).max() / self.mix.l1) or 1.0

    def footprint(self, fold: Fold) -> int:
        (n, p), outputs = fold.design.matrix.shape, self._family.outputs
        return min(self._capacity(fold), outputs * n) ** 2 // 2 + outputs * (32 * n + 4 * p)

    def losses(self, fold: Fold, test: Array, solutions: Solutions) -> tuple[Array, Array]:
        return solutions.losses[:, TRAINING], np.maximum(solutions.losses[:, HELD_OUT], 0.0)

    def fold_weight(self, fold: Fold, test: Array) -> float:
        """Numbers weight the folds alike, as least squares does. The others weight them by size, as glmnet does."""
        return 1.0 if self._family.is_least_squares else float(self._test_weights(fold, test).sum())

    def is_settled(self, held_out: Array, training: Array) -> Array:
        """As for least squares, or once the loss is a tenth above its best, which lies a third of a decade back.

        These losses rise steeply once a fit grows overconfident, long before the training loss nears zero.
        """
        lag = self.points_in_a_decade // 2
        best = np.minimum.accumulate(held_out)
        has_risen = (held_out > 1.1 * best) & (best >= lagged(best, self.points_in_a_decade // 3))
        if is_cohort_sized(self.whole.design.matrix):
            has_risen = has_passed_its_best(held_out)
        return has_turned(held_out, training, lag) | has_risen | self._is_flat(held_out, training)

    def _is_flat(self, held_out: Array, training: Array) -> Array:
        """Relative to the null model, for the loss of separable classes falls towards zero for ever."""
        is_flat = change(held_out, training, self.points_in_a_decade // 2) <= 1e-4 * held_out[:1]
        is_flat[: 3 * self.points_in_a_decade] = False
        return is_flat

    def polished(self, fold: Fold, alpha: float, solution: Solutions) -> Solutions:
        alphas, unpenalised = np.array([alpha]), self._unpenalised(fold)[0]
        solver = self._solver(fold, alphas, _FINAL_TOLERANCE, self._capacity(fold))
        is_used = solution.beta[0, 0] != 0
        start = np.union1d(solution.coordinates[is_used], unpenalised)
        beta = np.zeros(len(start))
        beta[np.searchsorted(start, solution.coordinates[is_used])] = solution.beta[0, 0, is_used]
        signs = np.sign(beta * alpha * self.mix.l1)
        signs[np.searchsorted(start, unpenalised)] = 0.0
        solver.start_at(start, beta, signs)
        return FoldPaths(lambda *_: solver, [fold], [None], alphas, alpha).finish()[0]

    def _by_feature(self, fold: Fold, solutions: Solutions) -> tuple[Array, Array, Array]:
        """The features in use, fits x outputs x their coefficients, and fits x outputs of eta at their mean."""
        p, outputs = len(fold.mean), self._family.outputs
        coordinates, beta = solutions.coordinates, solutions.beta[0]
        is_slope = coordinates < outputs * p
        features, places = np.unique(coordinates[is_slope] % p, return_inverse=True)
        table, at_mean = np.zeros((len(beta), outputs, len(features))), np.zeros((len(beta), outputs))
        table[:, coordinates[is_slope] // p, places] = beta[:, is_slope]
        at_mean[:, coordinates[~is_slope] - outputs * p] = beta[:, ~is_slope]
        if outputs > 1:  # Only differences between the classes count, and no penalty settles these.
            at_mean -= at_mean.mean(axis=1, keepdims=True)
            table -= table.mean(axis=1, keepdims=True) * ~fold.design.penalised[features]
        return features, table, at_mean

    @cached_property
    def _duplicates(self) -> Duplicates:
        """Columns that differ by a free feature are not the same here, for nothing would make up the difference."""
        whole = self.whole
        return Duplicates(whole.columns._replace(basis=whole.columns.basis[:1]), whole.penalty_weights(1))

    def coefficients(self, fold: Fold, solutions: Solutions, relax: float) -> Coefficients:
        features, beta, at_mean = self._by_feature(fold, solutions)
        if self.mix.l2 == 0:
            features, beta = self._duplicates.shared(features, beta)
        fits = fold.with_intercept(features, beta * fold.inverse_deviation[features], at_mean)
        if self._family.outputs > 1:
            fits.intercept[:] -= fits.intercept.mean(axis=1, keepdims=True)
        return fits

    def eta(self, fold: Fold, solution: Solutions, relax: float, rows: Array) -> Array:
        features, beta, at_mean = self._by_feature(fold, solution)
        slopes = beta[0] * fold.inverse_deviation[features]
        level = at_mean[0] - slopes @ fold.mean[features]
        return fold.design.matrix.combine(slopes, features, rows).T + level
