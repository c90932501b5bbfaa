"""The methods' views of the features side by side: ranks, clusters and stability."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array, ranking
from widefit.comparison.clusters import correlated_clusters
from widefit.comparison.finished import Finished
from widefit.comparison.fits import Description, MethodFit
from widefit.matrix import Matrix
from widefit.models.records import saved

COLUMNS = ["method", "feature", "rank", "importance", "coefficient", "cluster", "stability", "selected"]
_RANKS_COUNTED = 50


@saved("rankings")
class Rankings(NamedTuple):
    """Arrays have a value for each feature."""

    names: Array
    clusters: Array  # the feature that leads its cluster
    selected: Array
    stability: dict[str, Array]
    leading: Array  # the leads of the discoveries, then the other clusters' by merit
    seed: int

    def table(self, descriptions: dict[str, Description]) -> pd.DataFrame:
        """features.csv."""
        p, numbers = len(self.names), np.unique(self.clusters, return_inverse=True)[1] + 1
        names, tables = pd.array(self.names, dtype="str"), []
        for label, described in descriptions.items():
            importance, coefficient = (np.full(p, np.nan) if part is None else part for part in described[:2])
            best = ranking(np.nan_to_num(importance), self.seed)
            rank = np.full(p, np.inf)
            rank[best] = np.arange(1, len(best) + 1)
            order = np.lexsort((-self.stability[label], rank))
            ranks = pd.arrays.IntegerArray(np.arange(1, p + 1), np.arange(p) >= len(best))
            columns = (importance, coefficient, numbers, self.stability[label], self.selected)
            tables.append(pd.DataFrame(dict(zip(COLUMNS, (label, names[order], ranks, *(c[order] for c in columns))))))
        return (
            pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS).astype({"selected": bool})
        )


def _by_merit(fits: dict[str, list[MethodFit]], gains: dict[str, float], p: int) -> Array:
    """The features that any fit chose or ranked highly, best first. A method that predicts better has more say."""
    merit = np.zeros(p)
    for label, (whole, *folds) in fits.items():
        say = max(gains[label], 0.05)
        for fit in folds:
            merit[fit.chosen if fit.chosen is not None else []] += say / len(folds)
        if whole.description is not None and whole.description.importance is not None:
            best = ranking(whole.description.importance)[:_RANKS_COUNTED]
            merit[best] += say / np.arange(1, len(best) + 1)
    return ranking(merit)


def rank_features(finished: Finished, X: Matrix) -> Rankings:
    """X is the encoded table."""
    problem, source, fits = finished.work.problem, finished.predictor.encoder.source, finished.methods
    losses, sets = finished.validated, finished.findings.sets if finished.findings else None
    gains = {label: 1 - losses.mean(label) / (losses.mean(finished.baseline) or 1.0) for label in fits}
    p = problem.values.shape[1]
    leads, selected = np.zeros(0, dtype=np.intp), np.zeros(p, dtype=bool)
    if sets is not None:
        leads = sets.lead.to_numpy(dtype=np.intp)
        selected[[j for members in sets.features for j in members]] = True
    candidates = pd.unique(np.r_[leads, _by_merit(fits, gains, p)])
    column_of = np.full(p, -1)
    single = np.flatnonzero(np.bincount(source, minlength=p)[source] == 1)
    column_of[source[single]] = single
    columns = column_of[candidates]
    clusters = np.arange(p)
    clusters[source[single]] = source[correlated_clusters(X, columns[columns >= 0], problem.units.max() + 1)[single]]
    stability = {}
    for label, (_, *folds) in fits.items():
        chosen = [np.unique(clusters[fit.chosen]) for fit in folds if fit.chosen is not None]
        counts = np.bincount(np.concatenate(chosen), minlength=p) / len(chosen) if chosen else np.full(p, np.nan)
        stability[label] = counts[clusters]
    others = candidates[(clusters[candidates] == candidates) & ~selected[candidates]]
    return Rankings(
        problem.feature_names, clusters, selected, stability, np.r_[leads, others][:_RANKS_COUNTED], problem.seed
    )
