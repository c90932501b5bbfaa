"""Two or more classes, under log loss. `y` holds positions in `labels`; of two, the second is the case class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from widefit._core.arrays import Array
from widefit.families.base import Family
from widefit.families.batched import Logistic
from widefit.families.likelihood import BINOMIAL, MULTINOMIAL, SMALLEST_PROBABILITY, Likelihood
from widefit.families.ranks import concordance


@dataclass(frozen=True)
class Classes(Family):
    name = "classes"
    loss = "log_loss"
    loss_label = "log loss"
    baseline_label = "the class frequencies"
    has_dispersion = False
    deviance_scale = 1.0
    has_labels = True

    labels: tuple[Any, ...] = (0, 1)

    @property
    def outputs(self) -> int:
        """Two classes have one log-odds. More have one eta each, so that a penalty treats them alike."""
        return 1 if len(self.labels) == 2 else len(self.labels)

    def indicators(self, y: Array) -> Array:
        return np.eye(len(self.labels))[y]

    def strata(self, y: Array) -> Array:
        """Numbered as they first appear, so that the classes' names do not move the folds."""
        _, first, codes = np.unique(y, return_index=True, return_inverse=True)
        return first.argsort().argsort()[codes]

    def null(self, y: Array, weights: Array) -> Array:
        return self.link(np.bincount(y, weights, len(self.labels))[None] / weights.sum())[0]

    def limits(self, y: Array, weights: Array) -> tuple[float, float]:
        """n rows cannot rule a class out: Jeffreys' prior leaves one that was never seen a chance of 1 / (2n + 2)."""
        return 1 / (2 * len(y) + 2) / (len(self.labels) - 1), 1.0

    def response(self, eta: Array) -> Array:
        return expit(eta * [-1, 1]) if len(self.labels) == 2 else softmax(eta, axis=1)

    def link(self, prediction: Array) -> Array:
        logs = np.log(np.maximum(prediction, SMALLEST_PROBABILITY))
        return np.diff(logs, axis=1) if len(self.labels) == 2 else logs - logs.mean(axis=1, keepdims=True)

    def contrasts(self, y: Array) -> dict[int, Array]:
        """Each class against the rest. Of two, that is the later one."""
        present = np.unique(y)
        return {int(label): 1.0 * (y == label) for label in (present if len(present) > 2 else present[1:])}

    def batched(self, y: Array) -> Logistic:
        return Logistic(y)

    def quadratic(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        probability = self.response(eta)[:, -self.outputs :]
        residuals = self.indicators(y)[:, -self.outputs :] - probability
        return weights[:, None] * residuals, weights[:, None] * probability * (1 - probability)

    def likelihood(self, y: Array, weights: Array) -> Likelihood:
        kind = BINOMIAL if self.outputs == 1 else MULTINOMIAL
        return Likelihood.of(kind, self.indicators(y).T[-self.outputs :], weights / weights.sum())

    def losses(self, y: Array, prediction: Array, weights: Array | None = None) -> Array:
        return -np.log(np.maximum(prediction[np.arange(len(y)), y], SMALLEST_PROBABILITY))

    def auc(self, y: Array, prediction: Array, weights: Array, parts: Array) -> float:
        """For more than two classes, the mean over the classes of each against the rest."""
        areas = [
            concordance(1.0 * (y != k), y == k, prediction[:, k], weights, parts)
            for k in range(len(self.labels))[-self.outputs :]
        ]
        known = [area for area in areas if not np.isnan(area)]
        return float(np.mean(known)) if known else np.nan

    def metrics(self, y: Array, prediction: Array, weights: Array, parts: Array) -> dict[str, float]:
        right = prediction.argmax(axis=1) == y
        totals = np.bincount(y, weights)
        recalls = np.bincount(y, weights * right)[totals > 0] / totals[totals > 0]
        misses = (prediction - self.indicators(y))[:, -self.outputs :]  # Of two classes, only the case counts.
        return {
            "brier": float(np.average((misses**2).sum(axis=1), weights=weights)),
            "auc": self.auc(y, prediction, weights, parts),
            "accuracy": float(np.average(right, weights=weights)),
            "balanced_accuracy": float(recalls.mean()),
        }

    def sample(self, eta: Array, rng: np.random.Generator) -> Array:
        return (self.response(eta).cumsum(axis=1)[:, :-1] < rng.random((len(eta), 1))).sum(axis=1)
