"""Scores, their intervals and paired tests, from held-out predictions."""

from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, stdtrit

from widefit._core.arrays import Array
from widefit.comparison.targets import target_of
from widefit.comparison.targets.base import HeldOut
from widefit.families import Family
from widefit.tuning.stacking import as_independent_rows

# Cross-validated losses of different rows are correlated, since each row trains the fits that predict the others. That
# multiplies the variance of their mean by 1 for a stable method and by up to 2 for an unstable one.
_DEPENDENCE = 1.5
_JACKKNIFE_PARTS = 20
_RESAMPLES = 1000
_MOST_RESAMPLED = 2000


def sign_flip_test(differences: Array, inflation: float = 1.0) -> float:
    """The two-sided p-value of a sum among those with its terms' signs flipped, by the saddlepoint method.

    Unlike a t-test it does not lose its power to one huge term that agrees with the rest.
    """
    size = np.abs(differences).max()
    if not size:
        return 1.0
    terms = differences / size
    total, most = abs(terms.sum()), 1e6

    def excess(tilt: float) -> float:
        return float(terms @ np.tanh(tilt * terms)) - total

    tilt = brentq(excess, 0, most) if excess(most) > 0 else most
    exponent = max(tilt * total - (np.logaddexp(tilt * terms, -tilt * terms) - np.log(2)).sum(), 0)
    root, wald = np.sqrt(2 * exponent), tilt * np.sqrt(terms**2 @ (1 - np.tanh(tilt * terms) ** 2))
    # With few terms the signed root is too bold. Barndorff-Nielsen's r* mends that, up to Chernoff's bound.
    exact = min(ndtr(-root - np.log(max(wald, 1e-9) / root) / root), np.exp(-exponent)) if root > 1 else 0.0
    return float(2 * max(exact, ndtr(-root / np.sqrt(inflation))))


class Scorer:
    """`overlap` is the size of a held-out fold over that of its training set, or 0 for an external test set.

    For a test set, `validated` has the same methods' losses in cross-validation, which show how large one can be.
    """

    def __init__(
        self,
        family: Family,
        held_out: HeldOut,
        predictions: dict[str, Array],
        overlap: float,
        validated: Scorer | None = None,
    ) -> None:
        self._validated = validated
        self.family = family
        self.held_out = held_out
        self.predictions = predictions
        self._overlap = overlap
        self._inflation = _DEPENDENCE if overlap else 1.0
        self._shares = held_out.weights / held_out.weights.sum()
        self.units = np.unique(held_out.units, return_inverse=True)[1]
        self._repeats = [np.flatnonzero(held_out.repeats == repeat) for repeat in np.unique(held_out.repeats)]
        self.targets = {
            label: target_of(family, (validated.held_out, validated.predictions[label]) if validated else None)
            for label in predictions
        }
        self.losses = {label: self._losses(prediction) for label, prediction in predictions.items()}

    def _losses(self, prediction: Array) -> Array:
        losses = np.empty(len(prediction))
        for rows in self._repeats:
            losses[rows] = self.family.losses(self.held_out.y[rows], prediction[rows], self.held_out.weights[rows])
        return losses

    @property
    def is_cross_validated(self) -> bool:
        return self._overlap > 0

    @property
    def has_groups(self) -> bool:
        return bool(self.units.max() + 1 < len(np.unique(self.held_out.rows)))

    def residuals(self, label: str) -> Array:
        """Rows x outputs of the derivative of each row's log-likelihood by its linear predictor."""
        held_out, eta = self.held_out, self.family.link(self.predictions[label])
        residuals = np.empty(eta.shape)
        for rows in self._repeats:
            residuals[rows] = self.family.scores(held_out.y[rows], held_out.weights[rows], eta[rows])
        return residuals

    def mean(self, label: str) -> float:
        return float(self._shares @ self.losses[label])

    def _spread(self, losses: Array, blocks: Array) -> float:
        """The standard error of the mean loss, were the blocks independent."""
        deviations = np.bincount(blocks, self._shares * (losses - self._shares @ losses))
        size = np.abs(deviations).max() or 1.0  # Squares of losses, which are squares themselves, could overflow.
        return float(size * np.linalg.norm(deviations / size) * np.sqrt(len(deviations) / max(len(deviations) - 1, 1)))

    @cached_property
    def _blocks(self) -> Array:
        return self.held_out.parts if self._overlap and self.held_out.parts.any() else self.units

    def standard_error(self, label: str) -> float:
        """Over folds, with Nadeau and Bengio's correction for their shared training rows; on a test set, over units."""
        return self._spread(self.losses[label], self._blocks) * np.sqrt(1 + (self._blocks.max() + 1) * self._overlap)

    def _metrics(self, label: str, kept: Array | None = None) -> dict[str, float]:
        """The mean over the repeats."""
        found = []
        for rows in self._repeats:
            rows = rows if kept is None else rows[kept[rows]]
            if len(rows):
                prediction, baseline = (self.predictions[name][rows] for name in (label, "mean"))
                found.append(self.targets[label].metrics(self.held_out.take(rows), prediction, baseline))
        means = pd.DataFrame(found).mean().to_dict()
        if "rmse" in means:
            means["rmse"] = float(np.sqrt(np.mean([metrics["rmse"] ** 2 for metrics in found])))
        return means

    @cached_property
    def scores(self) -> pd.DataFrame:
        loss = self.family.loss
        table = pd.DataFrame(
            {"method": label, loss: self.mean(label), f"{loss}_se": self.standard_error(label), **self._metrics(label)}
            for label in self.predictions
        )
        if "correlation" in table:  # The mean's predictions vary only with the fold, against the held-out rows.
            table.loc[table.method == "mean", "correlation"] = np.nan
        return table

    def difference(self, one: str, other: str, *, by_row: bool = False) -> tuple[float, float, float]:
        """One's mean loss less the other's, its standard error, and the p-value. Any groups are the units."""
        units = self.held_out.rows if by_row else self.units
        differences = self.losses[one] - self.losses[other]
        differences[np.abs(differences) <= 1e-9 * np.abs(self.losses[one])] = 0
        by_unit = np.bincount(units, self._shares * differences)
        se = self._spread(differences, units) * np.sqrt(self._inflation)
        return float(by_unit.sum()), se, sign_flip_test(by_unit, self._inflation)

    @cached_property
    def paired(self) -> pd.DataFrame:
        found = {}
        for one, other in combinations(self.predictions, 2):
            difference, se, p_value = found[one, other] = self.difference(one, other)
            found[other, one] = -difference, se, p_value
        labels = self.predictions
        rows = [(one, other, *found[one, other]) for one in labels for other in labels if one != other]
        return pd.DataFrame(rows, columns=["method", "versus", "difference", "se", "p_value"])

    def _by_block(self, label: str) -> tuple[Array, Array]:
        """The shares of the units, or of blocks of them if they are many, and their mean losses."""
        blocks = self.units % _MOST_RESAMPLED
        sizes = np.bincount(blocks, self._shares)
        return sizes, np.bincount(blocks, self._shares * self.losses[label]) / np.where(sizes > 0, sizes, np.inf)

    def _unseen_loss(self, label: str) -> float:
        """The largest of n losses with an exponential tail is about ln n times their mean. The next one is taken to
        exceed the largest by as much as that exceeds its due."""
        losses = self._by_block(label)[1]
        unseen = losses.max() * max(1.0, losses.max() / self.mean(label) / np.log(len(losses) + 2))
        seen = (self._validated or self)._by_block(label)[1]
        return max(seen.max(), losses.max(), min(unseen, target_of(self.family).largest_loss(len(seen))))

    def _loss_interval(self, label: str) -> tuple[float, float]:
        """A Bayesian bootstrap of the units, whose upper limit allows for one more loss beyond the largest seen.

        The mean of a long-tailed loss is usually underestimated, together with its standard error.
        """
        (sizes, losses), mean, rng = self._by_block(label), self.mean(label), np.random.default_rng(0)
        if mean <= 0:
            return mean, mean
        draws = rng.exponential(size=(_RESAMPLES, len(sizes)))
        extra = rng.exponential(sizes.mean(), _RESAMPLES)
        seen, weight = draws @ (sizes * losses), draws @ sizes + extra
        low = np.quantile(seen / weight, 0.025)
        high = np.quantile((seen + extra * self._unseen_loss(label)) / weight, 0.975)
        widening = np.sqrt(self._inflation)
        return mean * (max(low, 0) / mean) ** widening, mean + (high - mean) * widening

    @cached_property
    def _independent_rows(self) -> float:
        """From the number of groups, if their rows share a target, to the number of rows."""
        first = self._repeats[0]
        rows = self.held_out.take(first)
        worth = as_independent_rows(self.family.scores(rows.y, rows.weights), rows.weights, self.units[first]).sum()
        return float(max(worth, self.units.max() + 1))

    def _metric_interval(self, label: str, name: str) -> tuple[float, float]:
        """For a score between 0 and 1: a jackknife over parts of the units, on the logit scale."""
        count = min(_JACKKNIFE_PARTS, int(self.units.max()) + 1)
        parts = np.random.default_rng(0).permutation(self.units.max() + 1)[self.units] % count
        estimate = self.scores.set_index("method")[name][label]
        left_out = pd.Series([self._metrics(label, parts != part)[name] for part in range(count)])
        se = np.sqrt(self._inflation * (count - 1)) * left_out.std(ddof=0)
        edge = 1 / (2 * self._independent_rows)
        if not edge < estimate < 1 - edge:  # With no miss at all, the rule of three bounds their rate.
            return (max(0.0, 1 - 6 * edge), 1.0) if estimate > 0.5 else (0.0, min(1.0, 6 * edge))
        half = stdtrit(max(count - 1, 1), 0.975) * se / (estimate * (1 - estimate))
        return float(expit(logit(estimate) - half)), float(expit(logit(estimate) + half))

    def interval(self, label: str, name: str) -> tuple[float, float]:
        """The 95% interval of one of a method's scores."""
        return self._loss_interval(label) if name == self.family.loss else self._metric_interval(label, name)
