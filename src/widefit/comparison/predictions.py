"""Held-out and test-set predictions, gathered for scoring and as the rows of predictions.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.checks import group_codes
from widefit.comparison.outer_splits import Outer
from widefit.comparison.scores import Scorer
from widefit.comparison.targets.base import HeldOut
from widefit.tables import Dataset


def _scorer(
    data: Dataset, held_out: HeldOut, rates: dict[str, Array], overlap: float, validated: Scorer | None = None
) -> Scorer:
    if data.exposure is not None:
        rates = {label: rate * data.exposure[held_out.rows] for label, rate in rates.items()}
    return Scorer(data.family, held_out, rates, overlap, validated)


def _weights(data: Dataset) -> Array:
    return np.ones(len(data.y)) if data.weights is None else data.weights


def cross_validated(data: Dataset, units: Array, splits: Sequence[Outer], by_split: dict[str, list[Array]]) -> Scorer:
    rows, sizes = np.concatenate([split.test for split in splits]), [len(split.test) for split in splits]
    repeats, parts = np.repeat([split.repeat for split in splits], sizes), np.repeat(np.arange(len(splits)), sizes)
    held_out = HeldOut(rows, repeats, parts, units[rows], data.y[rows], _weights(data)[rows])
    overlap = sum(sizes) / sum(len(split.train) for split in splits)
    return _scorer(data, held_out, {label: np.concatenate(found) for label, found in by_split.items()}, overlap)


def on_test_set(test: Dataset, predictions: dict[str, Array], validated: Scorer) -> Scorer:
    rows, groups = np.arange(len(test.y)), group_codes(test.groups, len(test.y))
    units = rows if groups is None or groups.max() < 2 else groups
    return _scorer(test, HeldOut(rows, 0 * rows, 0 * rows, units, test.y, _weights(test)), predictions, 0.0, validated)


def prediction_table(scorer: Scorer, ids: Array, folds: Sequence[object], times: Array | None) -> pd.DataFrame:
    """`folds` names each part."""
    held_out = scorer.held_out
    where = {"repeat": held_out.repeats, "fold": pd.Series(folds).to_numpy()[held_out.parts]}
    tables = [
        pd.DataFrame(
            {"id": ids[held_out.rows], "method": label, **where}
            | scorer.targets[label].columns(held_out, prediction, times)
        )
        for label, prediction in scorer.predictions.items()
    ]
    return pd.concat(tables, ignore_index=True)
