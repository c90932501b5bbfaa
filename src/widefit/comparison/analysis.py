"""A table made ready for the questions about its features."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widefit._core.checks import group_codes
from widefit.comparison.problem import Problem
from widefit.comparison.training import covariate_basis, usable_rows
from widefit.discovery.associations import associations
from widefit.discovery.mixed_model import FEWEST_MARKERS, MarkerTests, inflation, mixed_associations
from widefit.discovery.sets import Sets, find_sets
from widefit.matrix import Matrix, as_matrix


class Analysis:
    """A table's usable rows, as the search for sets and the tests of single features take them."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.rows = rows = usable_rows(problem, np.arange(len(problem.y)))
        table = problem.table(rows)
        encoder, filled = problem._replace(values=table).encode()
        self._with_gaps = encoder.expand(table)
        if problem.steps:
            is_whole = self._with_gaps.observed()[0].min() == len(rows)
            self._with_gaps = filled if is_whole else _open_gaps(filled, self._with_gaps)
        self.is_genomic = problem.assay == "genotypes" and filled.shape[1] >= FEWEST_MARKERS
        self._filled = filled if self.is_genomic else None
        covariates = None
        if problem.covariates.shape[1]:
            covariates = covariate_basis(problem, rows, filled).columns(problem.covariates[rows])
        weights, self._y = problem.weights[rows], problem.y[rows]
        self._given: dict[str, Any] = {
            "covariates": covariates,
            "groups": None if problem.groups is None else group_codes(problem.groups[rows], len(rows)),
            "weights": None if np.all(weights == 1) else weights,
            "sources": encoder.source,
        }

    def sets(self, fdr: float) -> Sets:
        problem = self._problem
        exposure = None if problem.exposure is None else problem.exposure[self.rows]
        seed = problem.seed_for(2)
        return find_sets(
            self._with_gaps, self._y, self._problem.family, exposure=exposure, fdr=fdr, seed=seed, **self._given
        )

    def associations(self, n_jobs: int | None = None, passed: Callable[[], None] = lambda: None) -> MarkerTests:
        """For genotypes, `passed` is called after each pass over them, which takes `n_jobs` threads."""
        if self._filled is None:
            table = associations(self._with_gaps, self._y, self._problem.family, **self._given)
            return MarkerTests(table, None, inflation(table.p_value))
        codes = self._problem.chromosomes
        codes = None if codes is None else codes[self._given["sources"]]
        return mixed_associations(
            self._filled, self._y, self._problem.family, chromosomes=codes, n_jobs=n_jobs, passed=passed, **self._given
        )


def _open_gaps(filled: Matrix, with_gaps: Matrix) -> Matrix:
    return as_matrix(np.where(np.isnan(with_gaps.dense()), np.nan, filled.dense()))
