"""Fitting an elastic net of any family to a workspace, at a fixed or a cross-validated alpha."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widefit._core.checks import one_of, real_number, whole_number
from widefit._core.seeds import Seed
from widefit.models.linear.design import Fold
from widefit.models.linear.model import LinearModel, TunedAlpha, checked_alphas, refined
from widefit.models.linear.nets.cross_validation import CrossValidation, ValidatedPath
from widefit.models.linear.nets.path import FoldPaths
from widefit.models.linear.nets.problem import PenalisedProblem, Solutions
from widefit.tuning.curves import held_out_predictions
from widefit.tuning.splits import Folds
from widefit.tuning.workspace import Workspace


class Net(LinearModel):
    """An elastic net.

    Attributes
    ----------
    support_ : ndarray of shape (p,)
        Whether each feature is in the model.
    """

    takes_compact = True

    def _problem(self, workspace: Workspace, whole: Fold, l1_ratio: Any) -> PenalisedProblem:
        raise NotImplementedError

    def _keep_solution(
        self, problem: PenalisedProblem, fold: Fold, alpha: float, solution: Solutions, relax: float
    ) -> None:
        """`fold` is the whole data as the problem prepared it."""
        self._keep(problem.whole, problem.coefficients(fold, solution, relax))
        self.support_ = np.atleast_2d(self.coef_).any(axis=0)

    def _fit_at(self, workspace: Workspace, l1_ratio: Any) -> None:
        alpha, whole = real_number("alpha", self.alpha), self._design(workspace).whole()
        self._solve(workspace, self._problem(workspace, whole, l1_ratio), alpha)

    def _solve(self, workspace: Workspace, problem: PenalisedProblem, alpha: float) -> None:
        (fold,) = problem.prepared([problem.whole])
        (solution,) = FoldPaths(problem.solver, [fold], [None], np.array([alpha]), problem.largest_alpha(fold)).finish()
        self._keep_solution(problem, fold, alpha, problem.polished(fold, alpha, solution), problem.relaxations[0])


@dataclass(eq=False, repr=False)
class NetCV(Net, TunedAlpha):
    alphas: ArrayLike | None = None
    _: KW_ONLY
    cv: Folds = 5
    rule: str = "min"
    refine: bool = False
    n_jobs: int | None = None
    random_state: Seed = 0

    def _validate_path(self, problem: PenalisedProblem, validation: CrossValidation) -> ValidatedPath:
        if self._has_grid:
            alphas = checked_alphas(self.alphas)
        elif self.alphas is None:
            decades = -np.log10(problem.depth(validation.whole))
            alphas = validation.top * 10 ** -np.arange(0, decades + 1e-9, 1 / problem.points_in_a_decade)
        else:
            last = validation.top * problem.counted_depth(validation.whole)
            alphas = np.geomspace(validation.top, last, whole_number("alphas", self.alphas, 1))
        path = validation.run(alphas, open_ended=self.alphas is None)
        return validation.run(refined(path.alphas, path.curve), open_ended=False) if self.refine else path

    def _tune(self, workspace: Workspace, l1_ratio: Any) -> ValidatedPath:
        """Over alpha, and over l1_ratio if that is a list."""
        one_of("rule", self.rule, ("min", "1se"))
        splits = workspace.splits(self.cv, self.random_state)
        folds = self._design(workspace).folds_then_whole(splits)
        tests = [test for _, test in splits]
        problems = (self._problem(workspace, folds[-1], ratio) for ratio in np.ravel(l1_ratio).tolist() or [l1_ratio])
        paths = (self._validate_path(one, CrossValidation(one, folds, tests, self.n_jobs)) for one in problems)
        path = min(paths, key=lambda path: path.curve.mean.min())
        problem, whole = path.problem, path.folds[-1]
        chosen = self._choose_alpha(path.alphas, path.curve)
        solutions = [some.at(slice(chosen, chosen + 1)) for some in path.solutions]
        etas = (problem.eta(fold, one, path.relax, test) for fold, one, test in zip(path.folds, solutions, tests))
        self.held_out_ = held_out_predictions(len(workspace.y), tests, map(workspace.family.response, etas))
        self._path = problem.path(whole, path.solutions[-1], path.relax)
        self._keep_solution(
            problem, whole, self.alpha_, problem.polished(whole, self.alpha_, solutions[-1]), path.relax
        )
        return path
