"""Each feature by itself, adjusted for the covariates and groups but not for other features."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from widefit._core.arrays import Array
from widefit.discovery.regressions import Regressions
from widefit.discovery.samples import AnalysisRows
from widefit.discovery.score_test import ScoreTest
from widefit.discovery.targets import class_names
from widefit.families import Family
from widefit.matrix import Matrix


def _without_reference(levels: Array) -> Array:
    """Indicators of all the categories say one thing twice, so the commonest becomes the reference."""
    totals = levels.sum(axis=1)
    exhaustive = np.flatnonzero((np.isnan(totals) | (np.abs(totals - 1) < 1e-9)).all(axis=1))
    levels[exhaustive, np.nansum(levels[exhaustive], axis=2).argmax(axis=1)] *= 0
    return levels


def _clearest(regressions: list[Regressions], columns: Array) -> Array:
    """Features x (effect, se, contrast): the clearest effect of any column in any of the regressions."""
    fits = [regression.fit(columns) for regression in regressions]
    effects = np.hstack([fit.effects for fit in fits])
    errors = np.hstack([fit.errors for fit in fits])
    with np.errstate(divide="ignore", invalid="ignore"):
        places = np.nan_to_num(np.abs(effects) / errors, nan=-1).argmax(axis=1)
    clearest = np.arange(len(effects)), places
    return np.column_stack([effects[clearest], errors[clearest], places // columns.shape[1]])


def _effects(samples: AnalysisRows, regressions: list[Regressions]) -> Array:
    results = np.full((samples.features, 3), np.nan)
    widths = np.bincount(samples.sources)
    by_feature = np.argsort(samples.sources, kind="stable")
    starts = widths.cumsum() - widths
    for width in np.unique(widths[widths > 0]):
        for block in samples.blocks(np.flatnonzero(widths == width), width):
            columns = samples.read(by_feature[starts[block, None] + np.arange(width)].ravel())
            columns = columns.reshape(len(block), width, -1)
            results[block] = _clearest(regressions, _without_reference(columns) if width > 1 else columns)
    return results


def _p_values(samples: AnalysisRows, regressions: list[Regressions]) -> pd.Series:
    """By feature. Simes's test joins the columns of one."""
    test = ScoreTest.of(samples, regressions)
    blocks = samples.blocks(np.arange(len(samples.sources)), len(regressions))
    by_column = pd.Series(test.p_values([test.summarise(samples.read(block)) for block in blocks]), samples.sources)
    columns = by_column.groupby(level=0)
    return (by_column * columns.transform("count") / columns.rank(method="max")).groupby(level=0).min()


def associations(
    X: Matrix | Array,
    y: Array,
    family: Family,
    *,
    covariates: Array | None = None,
    groups: Array | None = None,
    weights: Array | None = None,
    sources: Array | None = None,
) -> pd.DataFrame:
    """Test each feature in turn, and estimate its effect, on the rows where that feature is observed.

    The arguments are those of `AnalysisRows.of`. The table has one row a feature, in order: `feature` (its position),
    `effect` and `se` per unit on the scale of the link, `p_value`, and Benjamini and Hochberg's `q_value`. A feature
    that cannot be tested has NaN. With more than two classes, `class` names the one that the effect is on.
    """
    samples = AnalysisRows.of(X, y, covariates, groups, weights, sources)
    table = pd.DataFrame(np.nan, range(samples.features), ["effect", "se", "p_value", "q_value"])
    places = np.full(samples.features, np.nan)
    contrasts = family.contrasts(samples.y)
    if samples.features and contrasts:
        regressions = [Regressions(samples, family, target) for target in contrasts.values()]
        table["effect"], table["se"], places = _effects(samples, regressions).T
        table["p_value"] = _p_values(samples, regressions).where(table.effect.notna())
    return with_q_values(table, places, list(contrasts), family)


def with_q_values(table: pd.DataFrame, places: Array, labels: list[int], family: Family) -> pd.DataFrame:
    """The finished table. `places` says which of the contrasts with these labels each effect is on."""
    tested = table.p_value.dropna()
    table["q_value"] = pd.Series(false_discovery_control(tested), tested.index, dtype=float)
    if family.outputs > 1:
        names = pd.Series(class_names(np.array(labels), family), dtype=str)
        table["class"] = names.reindex(np.where(table.effect.isna(), -1, places)).array
    return table.rename_axis("feature").reset_index()
