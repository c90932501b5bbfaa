"""What an averaged model found: its terms, the importance of each feature, and the features that it selects."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from widefit._core.arrays import Array, shares
from widefit.models.additive.averaging import Average
from widefit.models.additive.features import ScreenedFeatures
from widefit.models.additive.shapes import SHAPES
from widefit.models.additive.terms import Terms

_SELECTED = 0.75  # Above a half, because the search overrates what it has found.
_INTERCHANGEABLE = 0.95  # a correlation at which a hundred rows can hardly tell two features apart
_LISTED = 0.2
_FAINT = 0.05  # A dense part that adds less than this share of the fit's deviation is not listed.


def _fitted_by_kind(model: Terms, features: ScreenedFeatures) -> dict[tuple[int, ...], dict[str, Array]]:
    """What the terms on exactly one column, or one pair, add to each row."""
    bases = model.bases(features.matrix.dense(model.columns), slice(None))[0]
    fitted: dict[tuple[int, ...], dict[str, Any]] = defaultdict(lambda: defaultdict(float))
    columns = model.columns.tolist()
    for shape, a, b, start, stop in model.layout.tolist():
        own = model.coefficients[0, start:stop] @ bases[start:stop]
        fitted[tuple(sorted({columns[a], columns[b]}))][SHAPES[shape].kind] += own
    return fitted


def describe_terms(
    model: Terms, average: Average | None, features: ScreenedFeatures, covariates: Array, name: Callable[[int], str]
) -> tuple[pd.DataFrame, Array]:
    """The table of likely terms, and each feature's importance."""
    variance = (model.slopes * features.deviation) ** 2
    rows: list[Any] = [(name(j), "covariate", 1.0, np.sqrt(variance[j]), (j,)) for j in covariates.tolist()]
    if average is not None:
        fitted = _fitted_by_kind(model, features)
        for group, count in average.on_features.items():
            columns = tuple(features.columns[list(group)].tolist())
            by_kind = fitted[columns]
            effect = float(np.sqrt(np.mean(sum(by_kind.values()) ** 2)))
            variance[list(columns)] += effect**2 / len(group)
            if count >= _LISTED * average.count:
                kind = max(by_kind, key=lambda kind: by_kind[kind] @ by_kind[kind])
                rows.append((" x ".join(map(name, columns)), kind, count / average.count, effect, columns))
        if average.dense_models >= _LISTED * average.count:
            dense = model.slopes.copy()
            dense[covariates] = 0
            if (effect := features.matrix.combine(dense).std()) > _FAINT * np.sqrt(variance.sum()):
                rows.append(("all features", "dense", average.dense_models / average.count, effect, ()))
    rows.sort(key=lambda row: -row[3])
    return pd.DataFrame(rows, columns=["term", "kind", "probability", "effect", "features"]), shares(np.sqrt(variance))


def selected(features: ScreenedFeatures, inclusion: Array) -> Array:
    """Features that can stand in for each other split their probability, so it is added up over them."""
    seen = np.flatnonzero(inclusion)
    Z = features.matrix.standardised(seen)
    alike = np.abs(Z @ Z.T) >= _INTERCHANGEABLE * Z.shape[1]
    support = np.zeros(len(inclusion), dtype=bool)
    support[seen] = (alike @ inclusion[seen] >= _SELECTED) & (inclusion[seen] >= _LISTED)
    return support
