"""Discoveries and associations of a table, under its features' names."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.wording import listing
from widefit.comparison.analysis import Analysis
from widefit.comparison.problem import Problem
from widefit.discovery.mixed_model import Heritability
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
