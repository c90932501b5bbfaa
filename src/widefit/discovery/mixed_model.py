"""Associations of genotypes, which allow for relatedness and populations.

The mixed model is fitted to each row's score in the model of the covariates alone: for a number, its residual. So one
model serves every family. The shapes of the marker and of the residuals then correct the far tail.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from widefit._core.arrays import Array, reciprocal
from widefit.discovery.associations import with_q_values
from widefit.discovery.left_out import Scan, scan, stretches_of
from widefit.discovery.regressions import Regressions
from widefit.discovery.saddlepoint import lowered_for_shape
from widefit.discovery.samples import AnalysisRows
from widefit.families import Family
from widefit.matrix import Matrix
from widefit.matrix.scaling import orthonormal
from widefit.matrix.survey import evenly
from widefit.models.genomic.heritability import fit_mixed_model
from widefit.models.genomic.kinship import Kinship
from widefit.models.records import saved

FEWEST_MARKERS = 100  # The kinship of two unrelated rows errs by one over the root of their number.
_FEWEST_FREE_ROWS = 10
_EXPLAINED = 1e-4  # A marker with less than this share of its variance left is one of the covariates.
_UNINFORMATIVE = 0.3  # a standard error as large as that of a guess between 0 and 1
_FOR_GROUPS = 500  # markers, which measure the groups' effect on the scores' variance within a few percent


@saved("heritability")
class Heritability(NamedTuple):
    """The markers' share of the variance that the covariates leave. For other targets than numbers, of their scores."""

    estimate: float
    se: float

    def in_words(self, family: Family) -> str:
        if self.se > _UNINFORMATIVE:
            return "These samples are too few, or too little related, to show the heritability."
        scale = "" if family.is_least_squares else " on the observed scale"
        return f"The heritability{scale} is {self.estimate:.2f} (standard error {self.se:.2g})."


class MarkerTests(NamedTuple):
    table: pd.DataFrame
    heritability: Heritability | None
    inflation: float  # of the tests of each class or category, before they are joined


def inflation(p_values: pd.Series) -> float:
    """The median chi-squared statistic over the one that chance would give."""
    return float(stats.chi2.isf(p_values.median(), 1) / stats.chi2.isf(0.5, 1))


def _marker_shapes(X: Matrix) -> tuple[Array, Array]:
    """Skewness and excess kurtosis. For three evenly spaced values, they follow from the range, mean and variance."""
    (low, high), (shift, deviation) = X.range, X.standard
    half, scale = (high - low) / 2, reciprocal(deviation)
    mean = (shift + X.origin - low) * reciprocal(half)
    both = (((deviation * reciprocal(half)) ** 2 + mean**2 - mean) / 2).clip(0)
    chances = np.array([1 - mean + both, mean - 2 * both, both]).clip(0)
    values = (np.arange(3)[:, None] - mean) * half * scale
    return (chances * values**3).sum(axis=0), (chances * values**4).sum(axis=0) - 3


def _excess_within_groups(
    kinship: Kinship, null: Regressions, found: Scan, stretches: Array, variances: Array
) -> float:
    """How much the scores vary beyond the model because a group, such as a cage, shares more than its genes."""
    if null.clusters is None:
        return 1.0
    counted = np.flatnonzero(kinship.counted)
    chosen = counted[evenly(len(counted), _FOR_GROUPS)]
    terms = kinship.projected(kinship.matrix.standardised(chosen)) * found.residuals[stretches[chosen]]
    return max(1.0, np.sum((null.clusters @ terms.T) ** 2) / variances[chosen].sum())


def _test(kinship: Kinship, null: Regressions, stretches: Array) -> tuple[Array, Heritability | None]:
    """Each marker's effect, error and p-value for one contrast."""
    X, freedom = kinship.matrix, kinship.freedom - 1
    residuals, curvatures = null.likelihood.residuals(null.eta[None], null.weights[None])
    y = kinship.projected(residuals[0])
    if (
        freedom < _FEWEST_FREE_ROWS
        or not kinship.counted.any()
        or np.linalg.norm(y) <= 1e-9 * np.linalg.norm(null.likelihood.y)
    ):
        return np.full((3, X.shape[1]), np.nan), None
    unit = np.linalg.norm(y) / np.sqrt(len(y))
    fit = fit_mixed_model(kinship, y := y / unit)
    found = scan(kinship, fit, y, stretches)
    information = np.where(found.information > _EXPLAINED * len(y), found.information, np.nan)
    totals = (found.residuals @ y)[stretches]
    excess = _excess_within_groups(kinship, null, found, stretches, totals / freedom * found.information)
    variances = excess * (totals - found.scores**2 / information).clip(1e-12) / freedom / information
    slopes, (skewness, kurtosis) = found.scores / information, _marker_shapes(X)
    skewness *= stats.skew(found.residuals, axis=1)[stretches]
    kurtosis *= stats.kurtosis(found.residuals, axis=1)[stretches]
    squares = lowered_for_shape(np.nan_to_num(slopes**2 / variances), freedom, len(y), skewness, kurtosis)
    per_allele = unit * reciprocal(X.standard[1]) / curvatures.mean()  # one step of Newton's method from no effect
    estimates = [slopes * per_allele, np.sqrt(variances) * per_allele, stats.f.sf(squares, 1, freedom)]
    return np.array(estimates), Heritability(fit.heritability, fit.se)


def mixed_associations(
    X: Matrix,
    y: Array,
    family: Family,
    *,
    covariates: Array | None = None,
    groups: Array | None = None,
    weights: Array | None = None,
    sources: Array | None = None,
    chromosomes: Array | None = None,
    n_jobs: int | None = None,
    passed: Callable[[], None] = lambda: None,
) -> MarkerTests:
    """The table of `associations`, for rows that all have a weight and no gap. `chromosomes` is by column.

    With more than two classes there is no one heritability. The clearest class or category gives a feature's row, and
    Bonferroni's rule its p-value.
    """
    samples = AnalysisRows.of(X, y, covariates, None, weights, sources)
    if groups is not None and groups.max() + 1 < len(y):
        samples = replace(samples, groups=groups)
    contrasts, stretches = family.contrasts(samples.y), stretches_of(chromosomes, X.shape[1])
    tests, heritability = [pd.DataFrame(columns=["effect", "se", "p_value", "feature", "place"], dtype=float)], None
    for place, target in enumerate(contrasts.values()):
        null = Regressions(samples, family, target)
        fixed = orthonormal(np.vstack([np.ones(len(y)), null.shared]).T)
        (effect, se, p_value), heritability = _test(Kinship(X, fixed, n_jobs, passed), null, stretches)
        columns = {"effect": effect, "se": se, "p_value": p_value, "feature": samples.sources, "place": place}
        tests.append(pd.DataFrame(columns).dropna())
    every = pd.concat(tests).astype({"feature": int})
    table = every.sort_values("p_value").drop_duplicates("feature").set_index("feature")
    table = table.assign(p_value=(table.p_value * every.feature.value_counts()).clip(upper=1))
    table = table.reindex(range(samples.features))
    places = table.pop("place").to_numpy()
    table = with_q_values(table, places, list(contrasts), family)
    return MarkerTests(table, heritability if family.outputs == 1 else None, inflation(every.p_value))
