"""Folds for cross-validation: one copy for every model."""

from collections.abc import Iterable
from numbers import Integral
from typing import Protocol, runtime_checkable

import numpy as np

from widefit._core.arrays import Array
from widefit._core.checks import whole_number
from widefit._core.errors import InputError, ParameterError
from widefit._core.seeds import Seed, seed_from
from widefit._core.wording import counted

Split = tuple[Array, Array]


@runtime_checkable
class Splitter(Protocol):
    def split(self, X: Array, y: Array, groups: Array | None) -> Iterable[Split]: ...


type Folds = int | Splitter | Iterable[Split]


def _balanced(counts: Array, order: Array, k: int) -> Array:
    """The fold of each unit, from its rows in each stratum. Each joins the fold that most lacks its strata."""
    fold_of, filled = np.empty(len(counts), dtype=np.intp), np.zeros((k, counts.shape[1]))
    portions = counts / np.maximum(counts.sum(axis=0), 1)
    for unit in order:
        sizes = filled.sum(axis=1)
        fold_of[unit] = np.lexsort((sizes, filled @ portions[unit], sizes > 0))[0]
        filled[fold_of[unit]] += counts[unit]
    return fold_of


def shuffled_folds(n: int, k: int, groups: Array | None, seed: int, strata: Array | None = None) -> list[Split]:
    """k folds of near-equal size that keep each group whole and share out each stratum; fewer if units are fewer."""
    units = np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(units)
    if len(sizes) < 2:
        found = counted(len(sizes), "sample" if groups is None else "group")
        raise InputError(f"Cross-validation needs at least 2 samples in different groups, and got {found}.")
    k = min(k, len(sizes))
    order = np.random.default_rng(seed).permutation(len(sizes))
    strata = np.zeros(n, dtype=np.intp) if strata is None else strata
    counts = np.zeros((len(sizes), strata.max() + 1))
    np.add.at(counts, (units, strata), 1)
    if np.ptp(sizes) > 0 or counts.max(axis=1).min() < sizes[0]:
        return labelled_folds(_balanced(counts, order, k)[units])
    # Equal units of one stratum each are dealt like cards, a stratum at a time.
    fold_of = np.empty(len(sizes), dtype=np.intp)
    fold_of[order[np.argsort(counts.argmax(axis=1)[order], kind="stable")]] = np.arange(len(sizes)) % k
    return labelled_folds(fold_of[units])


def labelled_folds(labels: Array) -> list[Split]:
    """One split for each distinct label, which is held out."""
    return [(np.flatnonzero(labels != label), np.flatnonzero(labels == label)) for label in np.unique(labels)]


def make_splits(
    cv: Folds, y: Array, weights: Array, groups: Array | None, random_state: Seed, strata: Array | None = None
) -> list[Split]:
    """The splits that `cv` stands for, leaving out any whose held-out rows all have zero weight."""
    rows = np.arange(len(y))
    if isinstance(cv, Integral):
        rows = np.flatnonzero(weights)
        kept_groups, kept_strata = (None if codes is None else codes[rows] for codes in (groups, strata))
        splits = shuffled_folds(len(rows), whole_number("cv", cv, 2), kept_groups, seed_from(random_state), kept_strata)
    elif isinstance(cv, str) or not isinstance(cv, Splitter | Iterable):
        raise ParameterError(f"cv must be a number of folds, a splitter or a list of (train, test) pairs, not {cv!r}.")
    else:
        splits = list(cv.split(rows[:, None], y, groups) if isinstance(cv, Splitter) else cv)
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
