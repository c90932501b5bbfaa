"""Elastic-net paths for several folds at once.

Each fold solves a few alphas on a working set of likely features. One matrix product then checks all features
for all those alphas and folds, and a fold goes on from the first alpha at which a feature outside should have joined.
"""

import warnings
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf
from sklearn.exceptions import ConvergenceWarning

from widefit.base import Array
from widefit.linear import active_set
from widefit.linear.design import Columns, Fold
from widefit.linear.dual import DualSolver
from widefit.threads import thread_map

DEPTH = 1e-7  # how far below the largest useful alpha a default path can go
_LARGEST_STEP = 0.7
_STRIDE = 8
_FEWEST_CANDIDATES = 160


class Mix(NamedTuple):
    """The penalty is alpha (l1 |b| + l2 b^2 / 2)."""

    l1: float
    l2: float


class Stretch(NamedTuple):
    """Consecutive solutions of one fold: a row for each alpha, a column for each of some features."""

    features: Array
    effects: Array
    unshrunk: Array  # least squares on each solution's support, if asked for
    misfit: Array  # the length of each residual, where the target's is 1

    def part(self, rows: Any, columns: Any = slice(None)) -> "Stretch":
        return Stretch(
            self.features[columns], self.effects[rows][:, columns], self.unshrunk[rows][:, columns], self.misfit[rows]
        )


def largest_alpha(fold: Fold, mix: Mix) -> float:
    """The smallest alpha at which every penalised effect is zero; for ridge, one where they are all small."""
    pull = np.abs(fold.columns.correlate(fold.columns.target)) / fold.penalty_weights(1)
    return float(pull.max() * fold.target_scale / (mix.l1 or 1e-3 * mix.l2 * fold.target_scale)) or 1.0


def _compressed(fold: Fold) -> Columns:
    """For tall data, columns with the same inner products and only as many rows as features."""
    columns, usable = fold.columns, fold.usable
    p, n = columns.Z.shape
    if n < 4 * p:
        return columns
    gram = np.empty((len(usable) + 1, len(usable) + 1))
    gram[:-1, :-1], gram[-1, -1] = fold.gram(), columns.target @ columns.target
    gram[-1, :-1] = gram[:-1, -1] = columns.correlate(columns.target)[usable]
    values, vectors = np.linalg.eigh(gram)
    root = vectors * np.sqrt(np.maximum(values, 0))
    Z = np.zeros((p, len(root)))
    Z[usable] = root[:-1]
    return Columns(Z, np.ones(len(root)), (columns.inverse > 0) * 1.0, np.zeros((0, len(root))), root[-1].copy())


class _Walker:
    """One fold's progress down the path."""

    def __init__(self, fold: Fold, alphas: Array, mix: Mix, unshrunk: bool) -> None:
        self.columns, self.usable, self.wants_unshrunk = _compressed(fold), fold.usable, unshrunk
        self.l1, self.l2 = alphas * (mix.l1 / fold.target_scale), alphas * mix.l2
        self.w1, self.w2 = fold.penalty_weights(1), fold.penalty_weights(2)
        room = max(1, min(len(self.usable), 3 * fold.rank_left // 2 + 16))
        self.state = active_set.ActiveSet.empty(self.w1, self.w2, len(self.columns.root), room, mix.l2 > 0)
        self.reach = self.columns.inverse / self.w1
        self.pull = np.abs(self.columns.correlate(self.columns.target)) / self.w1
        self.longest = _STRIDE if self.columns is fold.columns else 4 * _STRIDE  # Compressed paths need no checking.
        self.done, self.stride, self.spare, self.dual = 0, self.longest, _FEWEST_CANDIDATES, False
        self.residual = self.columns.target

    def _candidates(self) -> Array:
        active = (self.state.effects != 0) | (self.state.signs != 0)
        count = 3 * np.count_nonzero(active) + self.spare
        if 2 * count >= len(self.usable) or self.columns.basis.size == 0:
            return self.usable
        pull = np.where(active, np.inf, np.where(self.reach > 0, self.pull, -1.0))
        return np.sort(np.argpartition(pull, -count)[-count:])

    def _refactor(self, l2: float) -> None:
        state, size = self.state, self.state.size[0]
        slots = state.slots[:size]
        hessian = state.gram.take(slots, axis=0).take(slots, axis=1)
        hessian.flat[:: size + 1] += np.maximum(l2 * self.w2[state.members[:size]], 1e-12)
        state.factor[:size, :size] = dpotrf(hessian.T, lower=True, overwrite_a=True, clean=False)[0].T

    def _solve_primal(self, l1: Array, l2: Array, stretch: Stretch, residuals: Array) -> int:
        """Returns the number of alphas solved before the active set outgrew its room."""
        run = 1 if self.wants_unshrunk or self.l2.any() else len(l1)
        for t in range(0, len(l1), run):
            if self.l2.any() and self.state.size[0]:
                self._refactor(l2[t])
            outputs = stretch.effects[t:], residuals[t:]
            outcome = active_set.solve_steps(
                self.columns, self.state, stretch.features, l1[t : t + run], l2[t], t == 0, *outputs
            )
            if outcome == active_set.FULL and l2[t] > 0:
                return t
            self._warn_unless(outcome == active_set.SOLVED)
            if self.wants_unshrunk:
                active_set.unshrink(self.state, stretch.features, stretch.unshrunk[t])
        return len(l1)

    def _solve_dual(self, l1: Array, l2: Array, features: Array, effects: Array, residuals: Array) -> None:
        rows = np.flatnonzero(self.columns.root)
        block = self.columns.take(features)[:, rows]
        solver = DualSolver(block, self.columns.target[rows], self.w1[features], self.w2[features])
        residual = self.residual[rows]
        for t in range(len(l1)):
            if l2[t] > 0:  # Else the last solution, at a vanishing penalty, stands for its limit.
                self.state.effects[features], residual, converged = solver.solve(residual, l1[t], l2[t])
                self._warn_unless(converged)
            effects[t], residuals[t] = self.state.effects[features], 0.0
            residuals[t, rows] = residual
        self.state.signs[:] = 0

    @staticmethod
    def _warn_unless(converged: bool) -> None:
        if not converged:
            warnings.warn("The elastic-net solver stopped short of the optimum.", ConvergenceWarning, 2)

    def attempt(self) -> tuple[Stretch, Array]:
        features = self._candidates()
        steps = slice(self.done, self.done + self.stride)
        l1, l2 = self.l1[steps], self.l2[steps]
        effects, unshrunk = np.zeros((2, len(l1), len(features)))
        stretch = Stretch(features, effects, unshrunk, np.zeros(len(l1)))
        residuals = np.zeros((len(l1), len(self.residual)))
        solved = 0 if self.dual else self._solve_primal(l1, l2, stretch, residuals)
        if solved < len(l1):
            self.dual, self.residual = True, residuals[solved - 1] if solved else self.residual
            self._solve_dual(l1[solved:], l2[solved:], features, stretch.effects[solved:], residuals[solved:])
        stretch.misfit[:] = np.linalg.norm(residuals, axis=1)
        return stretch, residuals

    def accept(self, stretch: Stretch, residuals: Array, products: Array | None) -> Stretch:
        """Keep the solutions up to the first that a feature outside the working set would change."""
        tried = valid = len(residuals)
        if products is not None:
            pull = np.multiply(np.abs(products, out=products), self.reach, out=products)
            inside, pull[:, stretch.features] = pull[:, stretch.features], 0.0
            limit = self.l1[self.done : self.done + tried] * (1 + active_set.TOLERANCE)
            floor = active_set.ROUNDING * (1 + np.abs(stretch.effects).sum(axis=1))
            worst = pull.argmax(axis=1)
            violated = (pull[np.arange(tried), worst] - limit) * self.w1[worst] > floor
            valid = int(violated.argmax()) if violated.any() else tried
            pull[:, stretch.features] = inside
            self.pull = (
                pull[-1].copy() if valid == tried else (pull[valid:] / (limit[valid:, None] + 1e-150)).max(axis=0)
            )
        self.spare = 2 * self.spare if valid == 0 else max(_FEWEST_CANDIDATES, 3 * self.spare // 4)
        self.stride = min(self.longest, 2 * self.stride) if valid == tried else max(1, self.stride // 2)
        self.done, self.residual = self.done + valid, residuals[min(valid, tried - 1)]
        return stretch.part(slice(valid))


def _with_small_steps(alphas: Array, top: float) -> tuple[Array, Array]:
    """The alphas with others between them, so that each solution starts near the last; and which are wanted."""
    steps, last = [], top
    for alpha in alphas:
        while last * _LARGEST_STEP > max(alpha, top * DEPTH):
            last *= _LARGEST_STEP
            steps.append((last, False))
        steps.append((alpha, True))
        last = min(last, alpha)
    return np.array([alpha for alpha, _ in steps]), np.array([wanted for _, wanted in steps])


def walk_paths(
    folds: list[Fold],
    alphas: Array,
    mix: Mix,
    top: float,
    unshrunk: bool = False,
    n_jobs: int | None = None,
    finished: Container[int] = (),
) -> Iterator[tuple[int, Stretch]]:
    """Yield (fold number, its next solutions) until every fold has reached the last alpha or the caller stops.

    The folds must come from one design and the alphas must fall. `top` is about where the first feature joins.
    The caller ends one fold early by adding its number to `finished`.
    """
    steps, wanted = _with_small_steps(alphas, top)
    walkers = [_Walker(fold, steps, mix, unshrunk) for fold in folds]
    while going := [(k, walker) for k, walker in enumerate(walkers) if walker.done < len(steps) and k not in finished]:
        attempts = list(thread_map(_Walker.attempt, [walker for _, walker in going], n_jobs))
        unchecked = {
            k: residuals * walker.columns.root
            for (k, walker), (stretch, residuals) in zip(going, attempts)
            if len(stretch.features) < len(walker.usable)
        }
        products = {}
        if unchecked:
            ends = np.cumsum([len(residuals) for residuals in unchecked.values()])
            products = dict(zip(unchecked, np.split(np.vstack(list(unchecked.values())) @ folds[0].design.Z.T, ends)))
        for (k, walker), (stretch, residuals) in zip(going, attempts):
            start, stretch = walker.done, walker.accept(stretch, residuals, products.get(k))
            rows = wanted[start : walker.done]
            if rows.any():
                used = np.flatnonzero(stretch.effects[rows].any(axis=0))
                yield k, stretch.part(rows, used)


def spread_out(stretches: list[Stretch], p: int, relax: float = 0.0) -> Array:
    """The stretches as one alphas x features table, moved by the share `relax` towards least squares."""
    effects, start = np.zeros((sum(len(stretch.effects) for stretch in stretches), p)), 0
    for features, shrunk, unshrunk, _ in stretches:
        effects[start : start + len(shrunk), features] = shrunk + relax * (unshrunk - shrunk)
        start += len(shrunk)
    return effects


def share_among_twins(fold: Fold, effects: Array) -> None:
    """Divide each effect equally among identical columns, between which the lasso cannot choose."""
    columns, usable, w1 = fold.columns, fold.usable, fold.penalty_weights(1)
    probe = columns.project(np.random.default_rng(0).standard_normal(len(columns.root)) * (columns.root > 0))
    prints = np.abs(columns.correlate(probe))
    order, used = usable[np.argsort(prints[usable])], np.flatnonzero(effects.any(axis=0))
    low, high = (np.searchsorted(prints[order], prints[used] + margin) for margin in (-1e-9, 1e-9))
    for j, near in ((j, order[a:b]) for j, a, b in zip(used, low, high) if b - a > 1):
        block, column = columns.take(near), columns.take(np.array([j]))[0]
        signs = np.sign(block @ column)
        same = (np.abs(block - np.outer(signs, column)).max(axis=1) < 1e-9) & np.isclose(w1[near], w1[j], 1e-9, 0)
        effects[:, near[same]] = np.outer(effects[:, near[same]] @ signs[same], signs[same] / same.sum())
