"""Cross-validating a path, and ending a default path once its loss has settled."""

from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks
from widefit.models.linear.design import Fold
from widefit.models.linear.nets.path import FoldPaths
from widefit.models.linear.nets.problem import PenalisedProblem, Solutions, is_cohort_sized
from widefit.tuning.curves import Curve

_FREE_DOUBLES = 2**23  # 67 MB, which solvers may hold however small the data


class ValidatedPath(NamedTuple):
    """One path, with the curve of its best relaxation. The last fold and solutions are the whole data's."""

    problem: PenalisedProblem
    folds: list[Fold]
    alphas: Array
    curve: Curve
    relax: float
    solutions: list[Solutions]


class CrossValidation:
    """The last fold is the whole data; the others have `tests`.

    Folds advance together, in groups if they would otherwise take more memory than the data. The first group finds
    where an open-ended path may end. If all the folds together disagree, the path is run again to a greater depth.
    """

    def __init__(self, problem: PenalisedProblem, folds: list[Fold], tests: list[Array], n_jobs: int | None) -> None:
        self._problem = problem
        self._tests = tests
        self._n_jobs = n_jobs
        n, p = folds[0].design.matrix.shape
        self._folds = problem.prepared(folds)
        self.whole = self._folds[-1]
        self.top = problem.largest_alpha(self.whole)
        together = max(_FREE_DOUBLES, 3 * n * p // 4) // problem.footprint(self.whole)
        self._groups = blocks(len(folds), max(together, effective_n_jobs(n_jobs or 1)))
        weights = np.array([problem.fold_weight(fold, test) for fold, test in zip(folds, tests)])
        self._weights = weights if weights.any() else np.ones(len(tests))

    def _score(self, paths: FoldPaths, group: slice, start: int, stop: int) -> None:
        for k, path in zip(range(len(self._tests))[group], paths.folds):
            losses = self._problem.losses(self._folds[k], self._tests[k], path.kept.solutions(start, stop))
            self._training[k, start:stop], self._held_out[k, :, start:stop] = losses

    def _mean_losses(self, group: slice, known: int) -> tuple[Array, Array]:
        """Held out, for relaxations x alphas, and in training."""
        weights = self._weights[group] / (self._weights[group].sum() or 1.0)
        return np.tensordot(weights, self._held_out[group, :, :known], 1), weights @ self._training[group, :known]

    def _settled_at(self, group: slice, known: int) -> int | None:
        """The length at which a default path may end."""
        held_out, training = self._mean_losses(group, max(known, 0))
        ends = np.flatnonzero(self._problem.is_settled(held_out.min(axis=0), training))
        return int(ends[0]) + 1 if len(ends) else None

    def _advance(self, group: slice, alphas: Array, least: int) -> list[Solutions]:
        """To the last alpha, or to where the group has settled if that is after at least `least`."""
        paths = FoldPaths(self._problem.solver, self._folds[group], [*self._tests, None][group], alphas, self.top)
        interval = 1 if is_cohort_sized(self.whole.design.matrix) else self._problem.points_in_a_decade // 5
        margin = interval if len(self._groups) > 1 else 0  # Other groups may settle a little later.
        scored = 0
        while scored < len(alphas):
            paths.advance(self._n_jobs, abreast=least < len(alphas))
            known = min(path.kept.reached for path in paths.folds)
            if known >= min(len(alphas), max(least, scored + interval)):
                self._score(paths, group, scored, known)
                scored = known
                if known < len(alphas) and self._settled_at(group, known - margin):
                    break
        return [path.kept.solutions(0, scored) for path in paths.folds]

    def run(self, alphas: Array, *, open_ended: bool) -> ValidatedPath:
        problem = self._problem
        self._held_out = np.empty((len(self._tests), len(problem.relaxations), len(alphas)))
        self._training = np.empty((len(self._tests), len(alphas)))
        least = 0 if open_ended else len(alphas)
        end = None
        while end is None:
            solutions = self._advance(self._groups[0], alphas, least)
            depth = len(solutions[0].losses)
            for group in self._groups[1:]:
                solutions += self._advance(group, alphas[:depth], depth)
            settled = self._settled_at(slice(None), depth) if open_ended else None
            end = settled or (depth if depth == len(alphas) else None)
            least = depth + problem.points_in_a_decade
        best = int(self._mean_losses(slice(None), end)[0].min(axis=1).argmin())
        counted = self._weights > 0
        curve = Curve.from_blocks([(self._held_out[counted, best, :end], self._weights[counted])])
        solutions = [some.at(slice(end)) for some in solutions]
        return ValidatedPath(problem, self._folds, alphas[:end], curve, float(problem.relaxations[best]), solutions)
