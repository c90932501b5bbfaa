"""What a kind of target must know, so that folds, solvers, scores and studies are written once.

Three arrays recur. `y` is the checked target. `eta` is the linear predictor, always rows x `outputs`. A `prediction`
is what a fitted model gives: a mean for numbers and counts, rows x classes of probabilities, or for survival the log of
the relative hazard.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from widefit._core.arrays import Array
from widefit.families.batched import BatchedLikelihood
from widefit.families.likelihood import Likelihood


@dataclass(frozen=True)
class Family(ABC):
    name: ClassVar[str]
    loss: ClassVar[str]  # the name of the mean of `losses` in a table of scores
    loss_label: ClassVar[str]
    baseline_label: ClassVar[str]  # the model without features, in a sentence
    has_dispersion: ClassVar[bool]  # whether the noise has a size of its own, beside the mean
    deviance_scale: ClassVar[float] = 2.0  # `losses` over minus the log-likelihood: 2 for a deviance
    has_intercept: ClassVar[bool] = True
    is_least_squares: ClassVar[bool] = False  # whether the prediction is eta, under squared error
    has_labels: ClassVar[bool] = False  # whether `y` holds positions in `labels`, whose probabilities are predicted

    @property
    def outputs(self) -> int:
        """The columns of eta."""
        return 1

    def strata(self, y: Array) -> Array | None:
        """Codes that every fold should hold in the same proportions."""
        return None

    @abstractmethod
    def null(self, y: Array, weights: Array) -> Array:
        """The eta of the model without features, one value for each output."""

    @abstractmethod
    def limits(self, y: Array, weights: Array) -> tuple[float, float]:
        """The least and the most that a model of these training rows may predict."""

    def response(self, eta: Array) -> Array:
        return eta[:, 0]

    def link(self, prediction: Array) -> Array:
        return prediction[:, None]

    @abstractmethod
    def batched(self, y: Array) -> BatchedLikelihood:
        """The likelihood of one of the `contrasts`, for many small regressions at once."""

    def quadratic(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        """The first derivative of the weighted log-likelihood by eta, and the diagonal of minus the second."""
        first, second = self.batched(y).residuals(eta.T, weights[None])
        return first.T, second.T

    def likelihood(self, y: Array, weights: Array) -> Likelihood:
        """The same for kernels, with the whole Hessian, and per unit of weight. Only the nets need it."""
        raise NotImplementedError(f"The family {self.name!r} has no likelihood for kernels.")

    @abstractmethod
    def losses(self, y: Array, prediction: Array, weights: Array | None = None) -> Array:
        """Each row's loss, before weighting. Only a loss that compares rows with each other reads `weights`."""

    def mean_loss(self, y: Array, prediction: Array, weights: Array | None = None) -> float:
        return float(np.average(self.losses(y, prediction, weights), weights=weights))

    def scores(self, y: Array, weights: Array, eta: Array | None = None) -> Array:
        """The target as numbers for least squares, rows x outputs: the residuals at eta, or of the null model."""
        eta = np.tile(self.null(y, weights), (len(y), 1)) if eta is None else eta
        return self.quadratic(y, eta, weights)[0] / np.where(weights > 0, weights, 1.0)[:, None]

    def regression_scores(self, y: Array, weights: Array) -> Array:
        """The same, or other centred scores that serve a whole fit by least squares better."""
        return self.scores(y, weights)

    def score_slope(self, y: Array, weights: Array) -> float:
        """About how far eta moves for a unit of `regression_scores`."""
        return 1 / self.information(y, weights)

    def information(self, y: Array, weights: Array) -> float:
        """The mean curvature of the null model, for one output of a row of weight 1."""
        curvature = self.quadratic(y, np.tile(self.null(y, weights), (len(y), 1)), weights)[1]
        return float(curvature.sum() / weights.sum() / self.outputs) or 1.0

    def contrasts(self, y: Array) -> dict[int, Array]:
        """The targets to test features against, by their class or else under -1. There is none if y does not vary."""
        return {-1: y} if np.ptp(y) else {}

    def latent(self, y: Array) -> tuple[Array, Array]:
        """The lower and upper bounds that a contrast puts on a standard normal response. Only its order counts."""
        _, place, counts = np.unique(y, return_inverse=True, return_counts=True)
        bounds = ndtri(np.r_[0, counts.cumsum()] / len(y))
        return bounds[place], bounds[place + 1]

    def without(self, y: Array, weights: Array, baseline: Array) -> tuple[Array, Array] | None:
        """The target and weights that are left once a baseline has made its prediction, if it can be taken out."""
        return None

    @abstractmethod
    def metrics(self, y: Array, prediction: Array, weights: Array, parts: Array) -> dict[str, float]:
        """Scores beside the loss. Rows are ranked only against others of their part, which one fit predicted."""

    @abstractmethod
    def sample(self, eta: Array, rng: np.random.Generator) -> Array:
        """A target drawn from the model."""
