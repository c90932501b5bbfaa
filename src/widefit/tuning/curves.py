"""Cross-validation curves, and the rules that pick a point on them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.checks import one_of


def held_out_error(predictions: Array, y: Array, weights: Array) -> Array:
    """The weighted MSE of each row of predictions."""
    return (predictions - y) ** 2 @ (weights / weights.sum())


class Curve(NamedTuple):
    """Cross-validated error along settings that run from the simplest model to the most complex."""

    mean: Array
    se: Array

    @classmethod
    def from_errors(cls, errors: Array) -> Curve:
        """From a folds x settings table. A setting that some fold did not reach (NaN) has no mean."""
        return cls.from_blocks([(errors, np.ones(len(errors)))])

    @classmethod
    def from_blocks(cls, blocks: Iterable[tuple[Array, Array]]) -> Curve:
        """From such a table a few folds at a time, each block with its folds' weights."""
        count, total, mean, spread = 0, 0.0, np.zeros(1), np.zeros(1)
        for errors, weights in blocks:
            before, total, count = total, total + weights.sum(), count + len(errors)
            earlier, mean = mean, (before * mean + weights @ errors) / total
            scale = np.where(mean > 0, mean, 1.0)  # Squares of errors, which are squares themselves, could overflow.
            squares = (
                before * (np.hypot(spread, earlier - mean) / scale) ** 2 + weights @ ((errors - mean) / scale) ** 2
            )
            spread = np.sqrt(squares / total) * scale
        return cls(mean, spread / np.sqrt(max(count - 1, 1)))

    def choose(self, rule: str, *, last_of_equals: bool = False) -> int:
        """The setting with the lowest error, or under "1se" the simplest within one standard error of it."""
        lowest = np.flatnonzero(self.mean <= np.nanmin(self.mean) * (1 + 1e-12))
        best = int(lowest[-1 if last_of_equals else 0])
        if one_of("rule", rule, ("min", "1se")) == "min":
            return best
        return int(np.argmax(self.mean <= self.mean[best] + self.se[best]))


def held_out_predictions(n: int, tests: list[Array], predictions: Iterable[Array]) -> Array:
    """Each fold's predictions in the places of its test rows. A row that was never held out has NaN."""
    stacked = np.concatenate(list(predictions))
    table = np.full((n, *stacked.shape[1:]), np.nan)
    table[np.concatenate(tests)] = stacked
    return table
