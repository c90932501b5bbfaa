"""Signs that a table is not what its owner thinks: a leaked target, a stray column, a corrupted sample."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.wording import listing
from widefit._runtime.threads import blocks
from widefit.comparison.scores import Scorer
from widefit.discovery.targets import class_names
from widefit.matrix import Matrix
from widefit.matrix.scaling import unit_columns
from widefit.tables import Dataset
from widefit.tables.wavelengths import wavelengths

_TIME = re.compile(r"time|surv|follow|days|weeks|months|years|(?<![a-z])(?:os|[dpr]fs|dss)(?![a-z])", re.IGNORECASE)
_STATUS = re.compile(r"status|event|censor|dead|death|died|alive|relapse", re.IGNORECASE)
_ALL_BUT_EQUAL = 0.99
_MOST_COPIES = 5  # More columns than this that follow the target are a band or a pathway, and no leak.
_CELLS_IN_A_BLOCK = 2**18
_CELLS_SURVEYED = 2**24
_FEWEST_ROWS_SURVEYED = 100
_SWAYING_SHARE = 0.45  # A sample that doubles the error has half of it.
_ALARMINGLY_FAR = 30.0  # Rare taxa or descriptors put a sound sample at up to about 20.
_FAR_OUT = 3.0  # times the distance of all but the furthest tenth of the samples


class _Survey(NamedTuple):
    mean: Array
    spread: Array
    with_next: Array  # the size of each column's correlation with the next
    with_target: Array


def _survey(X: Matrix, targets: Array) -> _Survey:
    n, p = X.shape
    found, units = _Survey(*np.zeros((4, p))), unit_columns(targets)
    for part in blocks(p, _CELLS_IN_A_BLOCK // n):
        block, size = X.dense(slice(part.start, part.stop + 1)), part.stop - part.start
        columns = unit_columns(block)
        found.mean[part] = block.mean(axis=0)[:size]
        found.spread[part] = np.einsum("ij,ij->j", columns, block - block[0])[:size] / np.sqrt(n)
        found.with_next[part] = np.abs(np.r_[np.einsum("ij,ij->j", columns[:, 1:], columns[:, :-1]), 0])[:size]
        found.with_target[part] = np.abs(units.T @ columns).max(axis=0)[:size]
    return found


def _ranks(values: Array) -> Array:
    return unit_columns(pd.DataFrame(values).rank().to_numpy(copy=True))


def _copies_of_target(X: Matrix, targets: Array, correlation: Array) -> Array:
    """Columns that follow the target, or its order as a logarithm of it would."""
    likely = np.argsort(-correlation)[:50]
    by_rank = np.abs(_ranks(targets).T @ _ranks(X.dense(likely))).max(axis=0)
    copies = likely[np.maximum(correlation[likely], by_rank) >= _ALL_BUT_EQUAL]
    return copies if len(copies) <= _MOST_COPIES else copies[:0]


def _copies_of_labels(X: Matrix, y: Array, correlation: Array) -> Array:
    """Columns that are constant within each class. A good marker separates the classes too, but it varies."""
    likely = np.argsort(-correlation)[:50]
    columns = pd.DataFrame(X.dense(likely))
    usual = columns.groupby(y).transform("median")
    agreement = (columns == usual).mean().to_numpy()
    return likely[(agreement >= _ALL_BUT_EQUAL) & (correlation[likely] > 0.5) & (usual.nunique() == len(set(y)))]


def _beyond_a_gap(values: Array, few: int, least: float) -> Array:
    """The few highest values, if a gap wider than `least` and than the range of the others sets them apart."""
    ordered = np.sort(values)
    gaps = np.diff(ordered[-few - 1 :]) > max(least, ordered[-few - 1] - ordered[few])
    return values > ordered[-few - 1 :][gaps.argmax()] if gaps.any() else np.zeros(len(values), dtype=bool)


def _odd_columns(survey: _Survey, names: Array, numeric: Array) -> Array:
    """A few columns that are not named as the wavelengths are, or differ from all the rest in level, spread, or in
    not following their neighbours. A column that is named as a wavelength is one, however it behaves."""
    few, varying = min(10, int(numeric.sum()) // 20), np.flatnonzero(numeric & (survey.spread > 0))
    if len(varying) < 30 or len(varying) <= 3 * few:
        return varying[:0]
    unnamed = np.isnan(wavelengths(names))[varying]
    if unnamed.sum() <= few:
        return varying[unnamed]
    level, scale, usual = survey.mean[varying], np.log(survey.spread[varying]), np.median(survey.spread[varying])
    odd = _beyond_a_gap(scale, few, np.log(3)) | _beyond_a_gap(-scale, few, np.log(10))
    if scale.std() < 1:  # Among counts or abundances, the commonest few are far above the rest.
        odd |= _beyond_a_gap(level, few, 3 * usual) | _beyond_a_gap(-level, few, 3 * usual)
    follows = np.maximum(survey.with_next, np.roll(survey.with_next, 1))[varying]
    odd |= (follows < 0.8) & ((follows < 0.8).sum() <= few) & (np.median(follows) > 0.95)
    # A stray column is pasted before or after the measurements. One in their midst is a measurement.
    places = np.arange(len(varying))
    return varying[odd & unnamed & (np.minimum(places, places[::-1]) < 2 * few)]


def column_alerts(X: Matrix, data: Dataset, names: Array, numeric: Array) -> list[str]:
    """X is the encoded table before any preprocessing; `names` and `numeric` describe its columns."""
    n, p = X.shape
    rows = slice(None, None, max(1, n // max(_FEWEST_ROWS_SURVEYED, min(2000, _CELLS_SURVEYED // p))))
    y = data.y[rows]
    X, alerts, labelled = X.subset(rows), [], data.family.has_labels
    targets = data.family.scores(y, np.ones(len(y))) if labelled else y.reshape(len(y), -1)
    survey = _survey(X, targets)
    copies = (_copies_of_labels if labelled else _copies_of_target)(X, y if labelled else targets, survey.with_target)
    if len(copies):
        alerts.append(
            f"All but equal to the target (correlation {_ALL_BUT_EQUAL} or more): "
            f"{listing(dict.fromkeys(names[copies]))}. If that is the target in another form, these scores mean "
            "nothing: leave it out with --drop."
        )
    if len(odd := _odd_columns(survey, names, numeric)):
        alerts.append(
            f"Unlike all the other columns: {listing(names[odd], 10)}. "
            "If that is a second response or a label rather than a feature, leave it out with --drop."
        )
    return alerts


def censoring_alerts(data: Dataset) -> list[str]:
    """A time with a status column beside it is a survival target, even if nobody said so."""
    if not data.family.is_least_squares or not _TIME.search(data.target):
        return []
    names = data.schema.names[: data.schema.width]
    named = np.flatnonzero(pd.Series(names, dtype=object).str.contains(_STATUS))
    status = [names[j] for j in named[:20] if pd.Series(data.values.dense(np.array([j]))[:, 0]).nunique() == 2]
    cure = "If so, these results are wrong: name it with --event."
    return [f"{listing(status)} may say whether each time is censored. {cure}"] if status else []


def lone_class_alerts(data: Dataset, groups: Array | None) -> list[str]:
    if groups is None or not data.family.has_labels:
        return []
    spread = pd.Series(groups).groupby(data.y).nunique()
    lone = class_names(spread.index[spread == 1].to_numpy(), data.family)
    text = (
        f"Classes that occur in one group only: {listing(lone)}. No method can learn them while that group is held "
        "out, or tell them from the group itself."
    )
    return [text] if lone else []


def overlap_alerts(data: Dataset, test: Dataset, training_rows: Array, test_rows: Array) -> list[str]:
    """The rows are some of the columns of each set."""
    seen = {row.tobytes() for row in training_rows}
    telling = np.count_nonzero(test_rows, axis=1) >= 20
    repeated = np.array([row.tobytes() in seen for row in test_rows]) & telling
    if data.groups is not None and test.groups is not None:
        repeated |= np.isin(test.groups, data.groups)
    text = (
        "Test samples that repeat a training sample or share its group, which flatters the scores: "
        f"{listing(test.ids[repeated])}."
    )
    return [text] if repeated.any() else []


def sample_table(ids: Array, distances: Array, scorer: Scorer, best: str, baseline: str) -> pd.DataFrame:
    """How far out each sample's features lie, and its share of the best method's held-out loss."""
    usual = np.quantile(distances, 0.9, axis=0)
    distance = (distances / np.where(usual > 0, usual, np.inf)).max(axis=1)
    rows, weights = scorer.held_out.rows, scorer.held_out.weights
    totals = np.bincount(rows, weights * np.maximum(scorer.losses[best], 0), len(ids))
    share = totals / (totals.sum() or 1.0)
    # Of n normal errors the largest holds about 2 ln(n) / n of their squares. Twice that is rare, even with long tails.
    sways = share > max(_SWAYING_SHARE, 4 * np.log(len(ids)) / len(ids))
    # Beside an all but perfect fit any one error is a large share, and one wrong label always is.
    harm = 0.1 if scorer.family.has_labels else 0.005
    sways &= totals > harm * (weights @ scorer.losses[baseline])
    columns = {"distance": distance, "loss_share": share, "outlying": distance > _FAR_OUT, "sways": sways}
    return pd.DataFrame({"id": ids, **columns})


def sample_alerts(samples: pd.DataFrame, method: str) -> list[str]:
    alerts = []
    for sample in samples[samples.sways].itertuples():
        cause = "Its features are far from all the others'" if sample.outlying else "Check its target and its features"
        alerts.append(
            f"The sample {sample.id!r} alone makes up {sample.loss_share:.0%} of the error of {method}, "
            f"so the scores lean on it. {cause}."
        )
    if len(far := samples[~samples.sways & (samples.distance > _ALARMINGLY_FAR)]):
        alerts.append(
            f"Far from all the other samples in their features: {listing(far.sort_values('distance').id[::-1])}. "
            "Check for a failed measurement or other units."
        )
    return alerts
