"""Folds, cross-validation curves and the rules that pick a point on them: one copy for every model."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from widefit.base import Array, one_of, seed_from, whole_number
from widefit.errors import InputError, ParameterError, counted

Split = tuple[Array, Array]


def shuffled_folds(n: int, k: int, groups: Array | None, seed: int) -> list[Split]:
    """k folds of near-equal size that keep each group whole; fewer if there are fewer rows or groups than k."""
    units = np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(units)
    if len(sizes) < 2:
        found = counted(len(sizes), "sample" if groups is None else "group")
        raise InputError(f"Cross-validation needs at least 2 samples in different groups, and got {found}.")
    k = min(k, len(sizes))
    order = np.random.default_rng(seed).permutation(len(sizes))
    fold_of = np.empty(len(sizes), dtype=np.intp)
    if np.ptp(sizes) == 0:
        fold_of[order] = np.arange(len(sizes)) % k
    else:
        filled = np.zeros(k)
        for unit in order:
            fold_of[unit] = filled.argmin()
            filled[fold_of[unit]] += sizes[unit]
    return labelled_folds(fold_of[units])


def labelled_folds(labels: Array) -> list[Split]:
    """One split for each distinct label, which is held out."""
    return [(np.flatnonzero(labels != label), np.flatnonzero(labels == label)) for label in np.unique(labels)]


def make_splits(cv: Any, X: Array, y: Array, weights: Array, groups: Array | None, random_state: Any) -> list[Split]:
    """The splits that `cv` stands for, leaving out any whose held-out rows all have zero weight."""
    rows = np.arange(len(y))
    if isinstance(cv, Integral):
        rows = np.flatnonzero(weights)
        kept_groups = None if groups is None else groups[rows]
        splits = shuffled_folds(len(rows), whole_number("cv", cv, 2), kept_groups, seed_from(random_state))
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ParameterError(f"cv must be a number of folds, a splitter or a list of (train, test) pairs, not {cv!r}.")
    else:
        splits = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    try:
        splits = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in splits]
    except IndexError as error:
        raise InputError(f"cv holds a split that is empty or does not fit the {len(y)} rows: {error}") from error
    splits = [(train, test) for train, test in splits if weights[test].any()]
    if not splits or not all(weights[train].any() for train, _ in splits):
        raise InputError("cv needs splits with rows of positive weight on both sides.")
    return splits


def training_weights(weights: Array, train: Array) -> Array:
    """The weights of one fold's fit: zero outside its training rows."""
    return weights * np.bincount(train, minlength=len(weights))


def held_out_error(predictions: Array, y: Array, weights: Array) -> Array:
    """The weighted MSE of each row of predictions."""
    return (predictions - y) ** 2 @ (weights / weights.sum())


class Curve(NamedTuple):
    """Cross-validated error along settings that run from the simplest model to the most complex."""

    mean: Array
    se: Array

    @classmethod
    def from_errors(cls, errors: Array) -> "Curve":
        """From a folds x settings table. A setting that some fold did not reach (NaN) has no mean."""
        return cls.from_blocks([(errors, np.ones(len(errors)))])

    @classmethod
    def from_blocks(cls, blocks: Iterable[tuple[Array, Array]]) -> "Curve":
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
