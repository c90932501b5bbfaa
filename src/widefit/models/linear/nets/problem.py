"""What the path driver needs from a penalised problem and from its solver, and what they hand to each other.

A coordinate is one coefficient. With p features, that of feature j for output k is k p + j, and the intercept of
output k, for a solver that does not project it out, is outputs p + k.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.matrix import Matrix
from widefit.matrix.pool import Pool
from widefit.models.linear.design import Coefficients, Fold
from widefit.models.linear.model import Path, StoredPath

_COHORT_SIDE, _POINTS_PAST = 2500, 2
_CLEARLY_WORSE = 1.002  # The first few markers to enter can be false ones, which raise the loss by less.
DEPTH = 1e-7  # how far below the largest useful alpha a default path can go
RIDGE_L1 = 1e-3  # Ridge has no largest useful alpha. As in glmnet, it is taken to be that of this l1_ratio.
TRAINING, HELD_OUT = range(2)


class Mix(NamedTuple):
    """The penalty is alpha (l1 |b| + l2 b^2 / 2)."""

    l1: float
    l2: float


class Batch(NamedTuple):
    """A few consecutive alphas on one working set, with space for their solutions."""

    coordinates: Array  # the working set, the active ones first
    l1: Array
    l2: Array
    beta: Array  # layers x alphas x coordinates. A second layer holds least squares on the first's support.
    residuals: Array  # alphas x outputs x rows, weighted: its product with a standardised column is the gradient
    losses: Array  # alphas x (TRAINING, HELD_OUT)
    floors: Array  # by how much a gradient may exceed its penalty at each alpha

    @classmethod
    def empty(cls, coordinates: Array, l1: Array, l2: Array, layers: int, outputs: int, n: int) -> Batch:
        count = len(l1)
        beta, residuals = np.zeros((layers, count, len(coordinates))), np.zeros((count, outputs, n))
        return cls(coordinates, l1, l2, beta, residuals, np.zeros((count, 2)), np.zeros(count))

    def to_check(self, steps: Array) -> Batch:
        """With the penalties and residuals of some alphas only."""
        coordinates, l1, l2, beta, residuals, losses, floors = self
        return Batch(coordinates, l1[steps], l2, beta, residuals[steps], losses, floors[steps])


class Solutions(NamedTuple):
    """Consecutive solutions of one fold, on the coordinates that any of them uses. The rest is as in a batch."""

    coordinates: Array
    beta: Array
    losses: Array

    def relaxed(self, share: Any) -> Array:
        """Alphas x coordinates, moved by a share of the way towards least squares."""
        return self.beta[0] + share * (self.beta[-1] - self.beta[0])

    def at(self, alphas: slice) -> Solutions:
        return Solutions(self.coordinates, self.beta[:, alphas], self.losses[alphas])


class Solver(ABC):
    """One fold's solver, which starts each alpha from the solution of the last."""

    pool: Pool
    active: Array  # the coordinates that may be non-zero now
    column_length: int  # the values that a product with one column reads
    layers = 1
    outputs = 1
    screens = True  # whether working sets are worth the trouble
    is_rough = False  # whether only a held-out loss is wanted, to a few digits

    @abstractmethod
    def first_residuals(self) -> Array:
        """Outputs x rows, as in a batch, of a fit that is near the first one wanted."""

    @abstractmethod
    def solve(self, coordinates: Array, steps: slice) -> tuple[Batch, bool]:
        """Some of the alphas, on a working set whose columns are in the pool; and whether all converged."""

    def resume(self, batch: Batch, valid: int) -> None:  # noqa: B027
        """Learn that only so many of the last batch's solutions stand."""


class PenalisedProblem(ABC):
    """A loss and a mix of penalties, for the folds of one design. `test` is None for the whole data."""

    whole: Fold
    mix: Mix
    relaxations = np.zeros(1)
    points_in_a_decade = 25

    def prepared(self, folds: list[Fold]) -> list[Fold]:
        """The folds as all other methods take them."""
        return folds

    @abstractmethod
    def largest_alpha(self, fold: Fold) -> float:
        """The smallest alpha at which every penalised coefficient is zero; for ridge, one where all are small."""

    def depth(self, fold: Fold) -> float:
        """The last alpha of a default grid over the first."""
        return DEPTH

    def counted_depth(self, fold: Fold) -> float:
        """The same for a grid of which the user gave the number of points."""
        return 1e-3

    @abstractmethod
    def solver(self, fold: Fold, test: Array | None, alphas: Array) -> Solver: ...

    @abstractmethod
    def footprint(self, fold: Fold) -> int:
        """About how many doubles the fold's solver may hold."""

    @abstractmethod
    def losses(self, fold: Fold, test: Array, solutions: Solutions) -> tuple[Array, Array]:
        """The mean loss of the training rows at each alpha, and of the test rows at relaxations x alphas."""

    def fold_weight(self, fold: Fold, test: Array) -> float:
        """The fold's weight in the cross-validated loss."""
        return 1.0

    @abstractmethod
    def is_settled(self, held_out: Array, training: Array) -> Array:
        """For each alpha of a default path, whether the mean losses up to it allow the path to end there."""

    def polished(self, fold: Fold, alpha: float, solution: Solutions) -> Solutions:
        """One solution of the path, made exact."""
        return solution

    @abstractmethod
    def coefficients(self, fold: Fold, solutions: Solutions, relax: float) -> Coefficients: ...

    def path(self, fold: Fold, solutions: Solutions, relax: float) -> Path:
        return StoredPath(self.coefficients(fold, solutions, relax))

    @abstractmethod
    def eta(self, fold: Fold, solution: Solutions, relax: float, rows: Array) -> Array:
        """Some rows x outputs of one solution's linear predictor."""


def lagged(values: Array, lag: int) -> Array:
    """Each value's predecessor `lag` places before, or NaN, with which every comparison fails."""
    return np.concatenate([np.full(lag, np.nan), values])[: len(values)]


def has_turned(held_out: Array, training: Array, lag: int) -> Array:
    """Where the held-out loss has gained under 0.1% for `lag` alphas, and the fit has little left to learn.

    A rise alone is not enough, for on spectra the error can rise and then fall far. The fit must also follow its
    training rows five times more closely than any fit predicts.
    """
    best = np.minimum.accumulate(held_out)
    return (best >= lagged(best, lag) * (1 - 1e-3)) & (training <= 0.2 * best)


def is_cohort_sized(matrix: Matrix) -> bool:
    """Whether these are genotypes of so many rows that a path's end would hold thousands of long columns."""
    return matrix.is_compact and not matrix.is_sparse and min(matrix.shape) > _COHORT_SIDE


def has_passed_its_best(held_out: Array) -> Array:
    """With thousands of rows the held-out loss is smooth, and markers have no faint directions to lower it again."""
    best = np.minimum.accumulate(held_out)
    return (best >= lagged(best, _POINTS_PAST)) & (held_out > _CLEARLY_WORSE * best)


def change(held_out: Array, training: Array, lag: int) -> Array:
    """How far both losses have moved over the last `lag` alphas."""
    return np.abs(held_out - lagged(held_out, lag)) + np.abs(training - lagged(training, lag))
