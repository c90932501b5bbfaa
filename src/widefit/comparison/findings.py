"""Discoveries and associations of a table, under its features' names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.checks import group_codes
from widefit._core.wording import listing
from widefit.comparison.problem import Problem
from widefit.comparison.training import covariate_basis, usable_rows
from widefit.discovery.associations import associations
from widefit.discovery.mixed_model import FEWEST_MARKERS, Heritability, MarkerTests, inflation, mixed_associations
from widefit.discovery.sets import Sets, find_sets
from widefit.matrix import Matrix, as_matrix
from widefit.models.records import saved


@saved("findings", 2)
class Findings(NamedTuple):
    """Features are positions here."""

    sets: pd.DataFrame
    details: pd.DataFrame  # of each set, as `Sets` has them
    inclusion: Array
    associations: pd.DataFrame | None
    corrupt: tuple[int, ...] = ()  # the rows that the discoveries leave out
    is_genomic: bool = False  # whether the associations are from the mixed model
    heritability: Heritability | None = None
    inflation: float = np.nan

    def notes(self, ids: Array) -> list[str]:
        if not self.corrupt:
            return []
        names = listing(ids[list(self.corrupt)], len(self.corrupt))
        return [f"Left out of the discoveries, for being wild in a quarter of the features or more: {names}."]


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


def find(problem: Problem, fdr: float, with_associations: bool = True) -> Findings:
    analysis = Analysis(problem)
    found = analysis.sets(fdr)
    corrupt = tuple(analysis.rows[list(found.corrupt)].tolist())
    findings = Findings(found.table, found.details, found.inclusion, None, corrupt, analysis.is_genomic)
    if not with_associations:
        return findings
    tests = analysis.associations()
    return findings._replace(associations=tests.table, heritability=tests.heritability, inflation=tests.inflation)


def heritability_table(target: str, found: Heritability | None) -> pd.DataFrame | None:
    return None if found is None else pd.DataFrame([(target, *found)], columns=["target", "heritability", "se"])


def named_sets(sets: pd.DataFrame, names: Array) -> pd.DataFrame:
    members = [names[list(features)].tolist() for features in sets.features]
    return sets.assign(lead=names[sets.lead.to_numpy(dtype=np.intp)], features=pd.Series(members, sets.index, object))


def annotated(table: pd.DataFrame, key: str, about: pd.DataFrame | None) -> pd.DataFrame:
    """With what is known of the feature that the column `key` names. `about` has the names in its column `feature`."""
    if about is None:
        return table
    renamed = {name: f"{name} (annotation)" for name in table}
    return table.join(about.set_index("feature").rename(columns=renamed), on=key)
