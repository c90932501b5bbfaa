"""Whether the features helped: a test that no method can pass without them.

A lower loss than the baseline's does not show it, since a robust centre or shrunken class frequencies earn one too.
Those give every row of a fold the same prediction. So this test asks whether, among the rows that one fit predicted,
the predictions are in the order of what the baseline leaves unexplained. It works on ranks, which no wild value sways.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit.comparison.scores import Scorer, sign_flip_test

# In cross-validation two rows each help to predict the other, so their agreement is counted twice.
_DEPENDENCE = 2.0
_FEWEST_IN_A_FOLD = 3  # units. Ranks among fewer say next to nothing, and the folds of a repeat are then pooled.
# Even groups that all agree give p below 0.05 only from six on, and a test on twice as many has little power.
_FEW_GROUPS = 12
_HEAVIEST = 3.0  # times the median weight. Two rows that outweigh their fold would get one sign from its centring.
_FAR = 2.0  # times the ninth decile of the residuals' sizes: 3.3 deviations of a normal


class Skill(NamedTuple):
    p_value: float  # two-sided, and 1 if the predictions run the wrong way
    within_groups: bool  # whether it takes rows as the units, and so speaks only of the groups that were seen


def _ranks(values: Array, blocks: Array, weights: Array) -> Array:
    """Each column's ranks as shares within the blocks, and centred there."""
    ranks = pd.DataFrame(values).groupby(blocks).rank(pct=True).to_numpy()
    totals = np.maximum(np.bincount(blocks, weights), np.finfo(float).tiny)
    means = np.column_stack([np.bincount(blocks, weights * column) / totals for column in ranks.T])
    return np.round(ranks - means[blocks], 12)


def _tamed(values: Array) -> Array:
    limit = _FAR * np.quantile(np.abs(values), 0.9)
    return np.clip(values, -limit, limit)


def _without(values: Array, nuisance: Array, blocks: Array) -> Array:
    """What least squares on the nuisance leaves in each block, where a fit may have weighed it in its own way."""
    left = values.copy()
    for rows in pd.Series(blocks).groupby(blocks).indices.values():
        columns = nuisance[rows] - nuisance[rows[0]]
        if columns.any():
            columns = np.c_[columns, np.ones(len(rows))]
            left[rows] -= columns @ np.linalg.lstsq(columns, values[rows])[0]
    return np.round(left / (np.abs(values).max() or 1.0), 10)  # Differences of rounding are ties.


def _p_value(scorer: Scorer, label: str, baseline: str, blocks: Array, units: Array) -> float:
    weights = scorer.held_out.weights
    weights = np.minimum(weights, _HEAVIEST * np.median(weights[weights > 0]))
    method, base, mean = (scorer.family.link(scorer.predictions[name]) for name in (label, baseline, "mean"))
    unexplained, from_features = (_without(part, base - mean, blocks) for part in (scorer.residuals(baseline), method))
    # Ranks of residuals would not average 0 at each value of the covariates, and features could follow what they do.
    unexplained = _ranks(unexplained, blocks, weights) if baseline == "mean" else _tamed(unexplained)
    from_features = _ranks(from_features, blocks, weights)
    agreement = np.bincount(units, weights * (unexplained * from_features).sum(axis=1))
    return sign_flip_test(agreement, _DEPENDENCE if scorer.is_cross_validated else 1.0) if agreement.sum() > 0 else 1.0


def skill_of(scorer: Scorer, label: str, baseline: str) -> Skill:
    held_out, units = scorer.held_out, scorer.units
    unit_in_fold = np.unique(held_out.parts * (units.max() + 1) + units, return_inverse=True)[1]
    has_large_folds = unit_in_fold.max() + 1 >= _FEWEST_IN_A_FOLD * (held_out.parts.max() + 1)
    between = _p_value(scorer, label, baseline, held_out.parts if has_large_folds else held_out.repeats, units)
    if not scorer.has_groups or units.max() >= _FEW_GROUPS:
        return Skill(between, False)
    within = _p_value(scorer, label, baseline, unit_in_fold, held_out.rows)
    return Skill(min(1.0, 2 * between, 2 * within), within < between)
