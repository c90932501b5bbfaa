"""Small sets of features, each very likely to hold one that matters given all the others."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit.discovery.effects import effects_of
from widefit.discovery.oddities import adjusted_for_gaps, with_uneven_noise, without_corrupt_rows
from widefit.discovery.posterior import Candidates, posterior
from widefit.discovery.prior import Prior
from widefit.discovery.samples import AnalysisRows
from widefit.discovery.selection import CredibleSet, select
from widefit.discovery.targets import class_names, latent_regressions
from widefit.families import Family
from widefit.matrix import Matrix, with_gaps
from widefit.matrix.scaling import centred, spreads

_TABLE = {"lead": int, "features": object, "size": int, "probability": float}
_TABLE |= {"shape": str, "effect": float, "low": float, "high": float}
_DETAILS = {"column": int, "partner": int, "cut": float, "label": int}
_FEWEST_FREE_ROWS = 5  # No term could earn its place on fewer.
_AS_PROBABLE = 0.02  # about the sampler's own error
# Of an interval's width. Only a feature that the design balances, such as a scan's number, has so small an effect.
_NIL = 1e-8


class Sets(NamedTuple):
    """`table` has the columns of discoveries.csv, the most probable set first, with features as positions.

    For each of its rows, `details` has the lead's `column` in X, the column of an interaction's `partner` (or -1), the
    `cut` of a step (or NaN), and the `label` of the class whose odds against the rest the effect is on (or -1).
    """

    table: pd.DataFrame
    details: pd.DataFrame
    inclusion: Array  # each feature's probability of mattering given all the others
    corrupt: tuple[int, ...] = ()  # the rows that were left out for being wild in many features


def _result(rows: list[tuple], inclusion: Array) -> Sets:
    types = _TABLE | _DETAILS
    frame = pd.DataFrame(rows, columns=list(types)).astype(types)
    frame = frame.sort_values(["probability", "size"], ascending=[False, True], ignore_index=True)
    return Sets(frame[list(_TABLE)], frame[list(_DETAILS)], inclusion)


def _on_clearest_class(found: CredibleSet, possible: list[CredibleSet], samples: AnalysisRows) -> CredibleSet:
    """Where a set matters to several classes, describe it by the one that differs most in the lead."""
    labels = [
        other.label
        for other in possible
        if other.probability > found.probability - _AS_PROBABLE and np.array_equal(other.features, found.features)
    ]
    if len(set(labels)) == 1:
        return found
    values = centred(samples.read(np.flatnonzero(samples.sources == found.features[0])))
    classes = centred(1.0 * (samples.y == np.array(labels)[:, None]))
    return found._replace(label=labels[np.abs(values @ (classes / spreads(classes)).T).max(axis=0).argmax()])


def _sets(samples: AnalysisRows, family: Family, fdr: float, rng: np.random.Generator) -> Sets:
    inclusion = np.zeros(samples.features)
    latent = latent_regressions(samples, family)
    if not latent or not samples.features or len(samples.y) - latent[0].covariates.shape[1] <= _FEWEST_FREE_ROWS:
        return _result([], inclusion)
    candidates = Candidates.spread_over(samples)
    if not len(candidates.keys):
        return _result([], inclusion)
    factors = candidates.factors()
    if samples.groups is None:  # Groups' own effects would pass for uneven noise.
        latent = [with_uneven_noise(regression, factors) for regression in latent]
    prior = Prior(samples.sources, len(samples.y), len(latent))
    posteriors = {regression.label: posterior(candidates, factors, regression, prior, rng) for regression in latent}
    possible = [found for own in posteriors.values() for found in own.sets]
    chosen = [_on_clearest_class(found, possible, samples) for found in select(possible, fdr)]
    rows = []
    for label, (inclusions, _, shortlist) in posteriors.items():
        np.maximum.at(inclusion, inclusions.features, inclusions.chances)
        if own := [found for found in chosen if found.label == label]:
            target = family.contrasts(samples.y)[label]
            for found, effect in zip(own, effects_of(own, inclusions, shortlist, family, target)):
                if abs(effect.effect) < _NIL * min(effect.high - effect.effect, effect.effect - effect.low):
                    continue
                features = found.features.tolist()
                rows.append((features[0], features, len(features), found.probability, *effect, label))
    return _result(rows, inclusion)


def find_sets(
    X: Matrix | Array,
    y: Array,
    family: Family,
    *,
    covariates: Array | None = None,
    groups: Array | None = None,
    weights: Array | None = None,
    sources: Array | None = None,
    exposure: Array | None = None,
    fdr: float = 0.1,
    seed: int = 0,
) -> Sets:
    """Find disjoint sets of features, of which a share of at most `fdr` is expected to hold none that matters.

    The other arguments are those of `AnalysisRows.of`.
    """
    if not 0 < fdr < 1:
        raise InputError(f"--fdr is a share of false discoveries, so it must be between 0 and 1, not {fdr}. Try 0.1.")
    X = with_gaps(X)
    given = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=np.float64)
    weights = without_corrupt_rows(X, given)
    samples = AnalysisRows.of(X, y, covariates, groups, weights, sources, exposure)
    rng = np.random.default_rng(seed)
    found = _sets(samples, family, fdr, rng)
    if found.table.empty and family.is_least_squares and (adjusted := adjusted_for_gaps(samples)):
        # Failed measurements can mark a batch that shifts the target. A second look gets half the error rate.
        again = _sets(adjusted, family, fdr / 2, rng)
        found = found if again.table.empty else again
    if family.outputs > 1:
        found.table["class"] = pd.Series(class_names(found.details.label.to_numpy(), family), dtype=str)
    return found._replace(corrupt=tuple(np.flatnonzero(weights != given).tolist()))
