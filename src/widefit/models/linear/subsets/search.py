"""Searches that give a subset of each size, from 0 up to a limit or until the features or the residual run out."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.models.linear.design import Fold
from widefit.models.linear.subsets.branch_and_bound import improve_to_exact, worth_trying
from widefit.models.linear.subsets.updating_qr import Span

_OVERSHOOT = 2


class SubsetFit(NamedTuple):
    members: Array
    beta: Array
    rss: float  # a share of the target's sum of squares


class _Ledger:
    """A span, and the best fit that it has held at each size."""

    def __init__(self, fold: Fold, most: int, seed: int) -> None:
        self.most = min(most, len(fold.usable), fold.rank_left)
        self.span, self.fits = Span(fold.columns, self.most, seed), dict[int, SubsetFit]()
        self.note()

    def note(self) -> bool:
        span = self.span
        better = self.improves(len(span.members), span.rss)
        if better:
            self.fits[len(span.members)] = SubsetFit(np.array(span.members, dtype=np.int64), span.beta(), span.rss)
        return better

    def improves(self, size: int, rss: float) -> bool:
        return size not in self.fits or rss < self.fits[size].rss * (1 - 1e-9)

    def grow(self) -> bool:
        return len(self.span.members) < self.most and self.span.add_best()

    def path(self, most: int) -> list[SubsetFit]:
        return [self.fits[size] for size in range(min(most, max(self.fits)) + 1)]


def forward(fold: Fold, most: int, seed: int) -> list[SubsetFit]:
    ledger = _Ledger(fold, most, seed)
    while ledger.grow():
        ledger.note()
    return ledger.path(most)


def backward(fold: Fold, most: int, seed: int) -> list[SubsetFit]:
    """From all the features. If they are too many to fit, from as many as forward selection finds for half the rows."""
    fits_all = len(fold.usable) < fold.rank_left
    ledger = _Ledger(fold, len(fold.usable) if fits_all else max(most, fold.rank_left // 2), seed)
    span = ledger.span
    while ledger.grow():
        pass
    while span.members:
        ledger.note()
        span.drop(span.cheapest_drop()[0])
    return ledger.path(most)


def both_ways(fold: Fold, most: int, seed: int) -> list[SubsetFit]:
    """Forward, and after each step backward for as long as that gives the best subset yet of the smaller size."""
    ledger = _Ledger(fold, most, seed)
    span = ledger.span
    while ledger.grow():
        ledger.note()
        while len(span.members) > 2:
            position, cost = span.cheapest_drop()
            if not ledger.improves(len(span.members) - 1, span.rss + cost):
                break
            span.drop(position)
            if not ledger.note():
                break
    return ledger.path(most)


def with_swaps(fold: Fold, most: int, seed: int) -> list[SubsetFit]:
    """Up the sizes with swaps at each, then down again: features that work only together are found late."""
    ledger = _Ledger(fold, most + _OVERSHOOT, seed)
    span = ledger.span
    while ledger.grow():
        span.swap_until_stable()
        ledger.note()
    while span.members:
        span.drop(span.cheapest_drop()[0])
        if set(span.members) != set(ledger.fits[len(span.members)].members):
            span.swap_until_stable()
            ledger.note()
    return ledger.path(most)


def best_subsets(fold: Fold, most: int, seed: int, max_work: float) -> tuple[list[SubsetFit], bool]:
    """The best subsets that the budget allows, and whether they are proved to be the best."""
    fits, usable, target = with_swaps(fold, most, seed), fold.usable, fold.columns.target
    if len(fits) <= 2 or not worth_trying(len(usable), len(fits) - 1, fold.rank_left, max_work):
        return fits, len(fits) <= 2
    block, known = fold.columns.take(usable), [np.searchsorted(usable, fit.members) for fit in fits]
    subsets, exact = improve_to_exact(
        block, target, fold.rank_left, known, np.array([fit.rss for fit in fits]), max_work
    )
    for size, subset in enumerate(subsets):
        if not np.array_equal(subset, known[size]):
            beta = np.linalg.lstsq(block[subset].T, target)[0]
            found = SubsetFit(usable[subset], beta, float(np.sum((target - beta @ block[subset]) ** 2)))
            fits[size] = min(fits[size], found, key=lambda fit: fit.rss)
    return fits, exact
