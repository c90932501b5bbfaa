"""Finding the views and kernels that predict a target, with most of the effort on those that do well on a sample."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit.families import Numeric
from widefit.matrix import Matrix
from widefit.matrix.survey import evenly
from widefit.models.kernels.posterior import Posterior, Regression, group_blocks
from widefit.models.kernels.process import KERNELS, Process, ProcessMean, ViewProcesses, covariance, distances
from widefit.models.kernels.views import View, ViewChoice
from widefit.tuning.stacking import StackingRows, WeightPrior, as_independent_rows, clear_bias, resistance, stack
from widefit.tuning.workspace import Workspace

# The rows of each round but the last, and the candidates that go on from it. A fit's time grows with the cube of rows.
_ROUNDS = ((300, 4), (1200, 2))
_SLACK = 1.3  # A round is skipped if the table is hardly larger.
_PRIOR = WeightPrior(rows=6.0, temperature=3.0)  # Of the many candidates, it favours only those close to the best.
_MARGIN = 0.02  # of the target's range, between its extreme and the zero of the root, where that is infinitely steep


class Candidate(NamedTuple):
    """`rooted` fits the square root of the target, which suits a noise or a slope that grows with it."""

    choice: ViewChoice
    kernel: str
    rooted: bool = False


class Geometry(NamedTuple):
    """A view in which the typical distance between rows is 1, with their inner products and distances."""

    view: View
    gram: Array
    distance: Array

    @classmethod
    def of(cls, choice: ViewChoice, X: Matrix) -> Geometry:
        view, gram = choice.learn(X)
        distance = distances(gram, gram.diagonal(), gram.diagonal())
        some = evenly(len(gram), 300)
        apart = distance[np.ix_(some, some)]
        unit = np.median(apart[apart > 0]) if apart.any() else 1.0
        gram /= unit**2
        distance /= unit
        return cls(view._replace(scale=view.scale / unit), gram, distance)


class KernelFit(NamedTuple):
    candidate: Candidate
    resistant: bool
    view: View
    norms: Array
    noise: float
    mean: ProcessMean
    held_out: Array


class KernelAverage(NamedTuple):
    """The fits that earned a weight, on some of the workspace's rows."""

    rows: Array
    fits: list[KernelFit]
    weights: Array

    def held_out(self) -> Array:
        return np.tensordot(self.weights, [fit.held_out for fit in self.fits], 1)

    def heaviest(self, count: int) -> list[KernelFit]:
        """In their order, which keeps those of a view together."""
        return [self.fits[k] for k in np.sort(np.argsort(-self.weights, kind="stable")[:count])]

    def table(self) -> pd.DataFrame:
        rows = [
            (choice.name, kernel, weight, rooted, fit.resistant, 1 / (1 + fit.noise))
            for fit, weight in zip(self.fits, self.weights)
            for choice, kernel, rooted in [fit.candidate]
        ]
        columns = ["view", "kernel", "weight", "rooted", "resistant", "signal_share"]
        return pd.DataFrame(sorted(rows, key=lambda row: -row[2]), columns=columns)

    def process(self, X: Matrix) -> Process:
        terms = []
        for choice in dict.fromkeys(fit.candidate.choice for fit in self.fits):
            own = [k for k, fit in enumerate(self.fits) if fit.candidate.choice == choice]
            first = self.fits[own[0]]
            terms.append(
                ViewProcesses(first.view, first.norms, self.weights[own], tuple(self.fits[k].mean for k in own))
            )
        return Process(X.subset(self.rows).stored(), tuple(terms), self.rows)


def _sample(workspace: Workspace, size: int, seed: int) -> Array:
    """At most `size` rows of positive weight, in whole groups as far as those are small."""
    rows, groups = np.flatnonzero(workspace.weights), workspace.groups
    if len(rows) <= size:
        return rows
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    if groups is None or np.bincount(groups).max() > size / 10:
        return np.sort(rows[:size])
    rows = rows[np.argsort(rng.permutation(groups.max() + 1)[groups[rows]], kind="stable")]
    return np.sort(rows[:size][groups[rows[:size]] != groups[rows[size]]])


class _Round:
    """Fits to one sample of rows."""

    def __init__(self, workspace: Workspace, targets: Array, rows: Array) -> None:
        self.rows = rows
        self.X = workspace.matrix if len(rows) == len(targets) else workspace.matrix.subset(rows)
        self.targets = targets[rows]
        self.weights = workspace.weights[rows]
        groups = None if workspace.groups is None else workspace.groups[rows]
        self.blocks = group_blocks(groups) if groups is not None and np.ptp(groups) else []
        self.counts = as_independent_rows(self.targets, self.weights, groups)
        self.geometries: dict[ViewChoice, Geometry] = {}
        # The root stretches the short tail of the target.
        self.side = 1.0 if np.sum((self.targets - self.targets.mean()) ** 3) >= 0 else -1.0
        self.zero = self.side * ((self.side * self.targets).min() - _MARGIN * np.ptp(self.targets))

    def _geometry(self, choice: ViewChoice) -> Geometry:
        if choice not in self.geometries:
            if len(self.rows) > _SLACK * _ROUNDS[-1][0]:
                self.geometries.clear()
            self.geometries[choice] = Geometry.of(choice, self.X)
        return self.geometries[choice]

    def _mean(self, candidate: Candidate, posterior: Posterior) -> ProcessMean:
        mean = ProcessMean(KERNELS[candidate.kernel], posterior.dual, posterior.intercept, np.array(0.0), np.array(0.0))
        if not candidate.rooted:
            return mean
        # The square of a mean root falls short of the mean, by the variance of the root.
        squares = self.side * np.maximum(posterior.held_out, 0) ** 2
        shift = np.average((self.targets - squares)[:, 0], weights=self.weights)
        return mean._replace(side=np.array(self.side), shift=np.array(shift))

    def fits(self, noises: dict[Candidate, float | None], discounts: Array | None = None) -> list[KernelFit]:
        """A fit of each candidate, with its noise if that is known. `discounts` multiplies the rows' weights."""
        found = []
        for (choice, kernel), candidates in groupby(noises, lambda candidate: candidate[:2]):
            view, gram, distance = self._geometry(choice)
            regression = Regression(
                covariance(KERNELS[kernel], gram, distance), self.weights * (1 if discounts is None else discounts)
            )
            for candidate in candidates:
                targets = np.sqrt(self.side * (self.targets - self.zero)) if candidate.rooted else self.targets
                posterior = regression.fit(targets, self.blocks, noises[candidate])
                if discounts is not None and not candidate.rooted:
                    bias = clear_bias((targets - posterior.held_out)[:, 0], self.counts)
                    posterior = posterior._replace(
                        intercept=posterior.intercept + bias, held_out=posterior.held_out + bias
                    )
                mean = self._mean(candidate, posterior)
                held_out = mean.unwarped(posterior.held_out)
                found.append(
                    KernelFit(
                        candidate, discounts is not None, view, gram.diagonal().copy(), posterior.noise, mean, held_out
                    )
                )
        return found

    def weighed(self, fits: list[KernelFit]) -> KernelAverage:
        """Several outputs are stacked as one long target, in which each row keeps its total weight."""
        outputs = self.targets.shape[1]
        held = StackingRows(Numeric(), self.targets.ravel(), np.repeat(self.counts / outputs, outputs))
        weights = stack(held, np.array([fit.held_out.reshape(-1, 1) for fit in fits]), np.ones(len(fits)), _PRIOR)
        return KernelAverage(self.rows, [fit for fit, weight in zip(fits, weights) if weight], weights[weights > 0])


def search(
    workspace: Workspace, targets: Array, candidates: list[Candidate], most_rows: int, seed: int, *, resist: bool
) -> KernelAverage:
    """Candidates of one view and kernel must stand together. With `resist`, the best also try discounting outliers."""
    rows = _sample(workspace, most_rows, seed)
    noises: dict[Candidate, float | None] = dict.fromkeys(candidates)
    refits = None
    for size, survivors in _ROUNDS:
        if len(rows) > _SLACK * size and len(noises) > survivors:
            trial = _Round(workspace, targets, _sample(workspace, size, seed))
            best = trial.weighed(trial.fits(noises)).heaviest(survivors)
            noises = {fit.candidate: fit.noise if size == _ROUNDS[-1][0] else None for fit in best}
            refits = survivors // 2
    last = _Round(workspace, targets, rows)
    fits = last.fits(noises)
    found = last.weighed(fits)
    discounts = resistance(np.abs(found.held_out() - last.targets)[:, 0] * np.sqrt(last.weights))
    if not resist or discounts.min() == 1:
        return found
    if refits:
        noises = {fit.candidate: noises[fit.candidate] for fit in found.heaviest(refits)}
    return last.weighed(fits + last.fits(noises, discounts))
