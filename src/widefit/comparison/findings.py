"""Discoveries and associations of a table, under its features' names."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.checks import group_codes
from widefit._core.wording import listing
from widefit.comparison.problem import Problem
from widefit.comparison.training import covariate_basis, usable_rows
from widefit.discovery.associations import associations
from widefit.discovery.sets import find_sets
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

    def notes(self, ids: Array) -> list[str]:
        if not self.corrupt:
            return []
        names = listing(ids[list(self.corrupt)], len(self.corrupt))
        return [f"Left out of the discoveries, for being wild in a quarter of the features or more: {names}."]


def _with_gaps(problem: Problem, rows: Array) -> tuple[Array, Matrix, Matrix]:
    """The source of each encoded column, the columns as they are modelled, and the same with their gaps open."""
    encoder, X = problem.encode(rows)
    expanded = encoder.expand(problem.table(rows))
    if not problem.steps:
        return encoder.source, X, expanded
    if expanded.observed()[0].min() == len(rows):
        return encoder.source, X, X
    return encoder.source, X, as_matrix(np.where(np.isnan(expanded.dense()), np.nan, X.dense()))


def find(problem: Problem, fdr: float, with_associations: bool = True) -> Findings:
    rows = usable_rows(problem, np.arange(len(problem.y)))
    sources, filled, X = _with_gaps(problem, rows)
    covariates = None
    if problem.covariates.shape[1]:
        covariates = covariate_basis(problem, rows, filled).columns(problem.covariates[rows])
    del filled
    y, weights = problem.y[rows], problem.weights[rows]
    given = {
        "covariates": covariates,
        "groups": None if problem.groups is None else group_codes(problem.groups[rows], len(rows)),
        "weights": None if np.all(weights == 1) else weights,
        "sources": sources,
    }
    exposure = None if problem.exposure is None else problem.exposure[rows]
    found = find_sets(X, y, problem.family, exposure=exposure, fdr=fdr, seed=problem.seed_for(2), **given)
    alone = associations(X, y, problem.family, **given) if with_associations else None
    return Findings(found.table, found.details, found.inclusion, alone, tuple(rows[list(found.corrupt)].tolist()))


def named_sets(sets: pd.DataFrame, names: Array) -> pd.DataFrame:
    members = [names[list(features)].tolist() for features in sets.features]
    return sets.assign(lead=names[sets.lead.to_numpy(dtype=np.intp)], features=pd.Series(members, sets.index, object))
