"""The splits on which every method is scored."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.checks import whole_number
from widefit._core.errors import InputError
from widefit._core.wording import listing
from widefit.comparison.problem import Problem
from widefit.comparison.settings import Settings
from widefit.tables import Dataset
from widefit.tuning.splits import labelled_folds, make_splits, shuffled_folds


class Outer(NamedTuple):
    repeat: int
    fold: Any
    train: Array
    test: Array


def _shuffled(problem: Problem, folds: int | None, repeats: int) -> list[Outer]:
    units = problem.units.max() + 1
    folds = min(5, max(units, 3)) if folds is None else whole_number("--folds", folds, 2)
    if folds > units or units < 3:
        have = f"{units} {'rows' if problem.groups is None else 'groups'}"
        raise InputError(
            f"The data have {have}: too few for {folds} folds and tuning inside them. Lower --folds, to no less than 3."
        )
    strata = problem.family.strata(problem.y)
    return [
        Outer(repeat, k, *split)
        for repeat in range(repeats if folds < units else 1)  # Leaving out one at a time has no other order.
        for k, split in enumerate(
            shuffled_folds(len(problem.y), folds, problem.groups, problem.seed_for(0, repeat), strata)
        )
    ]


def _from_splitter(problem: Problem, splitter: Any, groups: Array | None) -> list[Outer]:
    """A new repeat begins whenever a row is held out again."""
    strata, n = problem.family.strata(problem.y), len(problem.y)
    splits: list[Outer] = []
    seen, repeat, fold = np.zeros(n, dtype=bool), 0, 0
    for train, test in make_splits(splitter, problem.y if strata is None else strata, problem.weights, groups, 0):
        if np.isin(test, train).any():
            raise InputError("A split holds out a row that it also trains on.")
        if seen[test].any():
            seen[:] = False
            repeat, fold = repeat + 1, 0
        splits.append(Outer(repeat, fold, train, test))
        seen[test] = True
        fold += 1
    return splits


def outer_splits(problem: Problem, data: Dataset, settings: Settings) -> list[Outer]:
    repeats = whole_number("--repeats", settings.repeats, 1)
    if data.folds is not None:
        if len(set(data.folds)) < 2:
            raise InputError("--fold-column has only one value. It needs a label for each of at least two folds.")
        splits = [Outer(0, data.folds[test[0]], train, test) for train, test in labelled_folds(data.folds)]
    elif settings.folds is None or isinstance(settings.folds, Integral):
        splits = _shuffled(problem, settings.folds, repeats)  # type: ignore[arg-type]
    else:
        splits = _from_splitter(problem, settings.folds, problem.groups)
    units = problem.units
    for split in splits if data.groups is not None else ():
        if (divided := np.isin(units[split.test], units[split.train])).any():
            who = "The splitter" if data.folds is None else "--fold-column"
            names = listing(dict.fromkeys(np.asarray(data.groups)[split.test][divided]))
            raise InputError(f"{who} puts rows of the same group in different folds: {names}. Keep each group in one.")
    if min(len(np.unique(units[split.train])) for split in splits) < 2:
        raise InputError("One fold leaves a single row or group to train on, which is too few to tune. Use more folds.")
    return splits
