"""What a discovery's lead does: its shape from the sampled models, and its effect from refits of all the leads."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from widefit._core.arrays import Array
from widefit.discovery.oddities import wild_cells
from widefit.discovery.regressions import Regressions
from widefit.discovery.selection import CredibleSet, Inclusions
from widefit.discovery.terms import (
    CURVE,
    INTERACTION,
    KIND_OF,
    KINDS,
    LINE,
    PLAIN,
    STEP,
    Shortlist,
    filled,
    keys_of,
    parts_of,
)
from widefit.families import Family
from widefit.matrix.scaling import centred

_LEVEL = 0.95
_MODELS = 15  # over which an effect is averaged
# The standard errors by which a shape must beat a line on the family's own scale, which is not quite the sampler's.
_CLEARLY_BENT = 2.5
_MONOTONE = 0.5  # the correlation with the ranks from which a curve is said to rise or fall


class Effect(NamedTuple):
    shape: str
    effect: float
    low: float
    high: float
    column: int
    partner: int
    cut: float


def _in_user_units(shortlist: Shortlist, key: int) -> Array:
    """A line as the column itself, an interaction as the product of two centred columns, and others as they are."""
    shape, column, partner = parts_of(np.array([key]))
    if KIND_OF[shape[0]] in (LINE, INTERACTION):
        values = shortlist.samples.read(np.union1d(column, partner))
        return (values - np.nanmean(values, axis=1, keepdims=True)).prod(axis=0)
    return shortlist.raw(np.array([key]))[0].astype(np.float64)


def _usual_terms(key: int, inclusions: Inclusions) -> Array:
    """The commonest combination of terms on a column, among the models that hold this one.

    One curve can be made of different terms, so those that are each common need not add up to it.
    """
    keys, slots, _ = inclusions.draws
    shapes, columns, _ = parts_of(keys)
    own = np.flatnonzero((columns == parts_of(np.array(key))[1]) & (KIND_OF[shapes] < INTERACTION))
    held = np.column_stack([(slots == term).any(axis=1) for term in own])
    combinations, counts = np.unique(held[held[:, keys[own] == key][:, 0]], axis=0, return_counts=True)
    return keys[own[combinations[counts.argmax()]]]


def _whole_curve(key: int, others: Array, inclusions: Inclusions, shortlist: Shortlist, model: Regressions) -> Array:
    """The sum of the terms that a column usually has, with a range of 1, turned to rise or to open upwards."""
    parts = shortlist.terms(_usual_terms(key, inclusions)).astype(np.float64)
    sizes = model.fit(np.vstack([parts, others])[None]).effects[0, : len(parts)] if len(parts) > 1 else np.ones(1)
    curve = np.nan_to_num(sizes) @ parts
    used = model.weights > 0
    if not np.ptp(curve[used]):
        return curve
    ranks = shortlist.ranked[np.searchsorted(shortlist.columns, parts_of(np.array(key))[1]), used]
    shown = centred(curve[used])
    trend = shown @ ranks / len(shown) / shown.std()
    return curve / np.ptp(shown) * np.copysign(1, trend if abs(trend) > _MONOTONE else shown @ np.abs(ranks))


def _are_alike(first: Array, second: Array) -> bool:
    return bool(abs(first @ second) > _MONOTONE * np.linalg.norm(first) * np.linalg.norm(second))


def _cut(shortlist: Shortlist, key: int) -> float:
    """Midway between the values on the two sides of a step."""
    values = shortlist.samples.read(parts_of(np.array([key]))[1])[0]
    above = shortlist.raw(np.array([key]))[0]
    return float(values[above == 0].max() + values[above == 1].min()) / 2


def _unreported(sets: list[CredibleSet], inclusions: Inclusions) -> list[Array]:
    """For some of the models that hold the most sets, the keys of their terms on features outside all sets."""
    keys, slots, _ = inclusions.draws
    hits = np.sum([inclusions.held[np.isin(inclusions.features, found.features)].any(axis=0) for found in sets], axis=0)
    draws = np.flatnonzero(hits == hits.max())
    draws = draws[np.arange(_MODELS) * len(draws) // _MODELS]
    reported = np.isin(inclusions.term_features, np.concatenate([found.features for found in sets])).any(axis=0)
    others = np.flatnonzero(~reported & (inclusions.term_features[0] >= 0))
    return [keys[np.intersect1d(slots[draw], others)] for draw in draws]


def _over_models(terms: Array, others: list[Array], shortlist: Shortlist, model: Regressions) -> tuple[Array, Array]:
    """The terms' effects and margins, from a refit beside each model's other terms, joined by Rubin's rules.

    Features that matter but were too faint to report would otherwise bias the leads that they are correlated with.
    """
    counts = Counter(tuple(keys) for keys in others)
    fits = [model.fit(np.vstack([terms, shortlist.terms(np.array(keys, dtype=np.int64))])[None]) for keys in counts]
    repeats = list(counts.values())
    effects = np.ma.masked_invalid(np.repeat([fit.effects[0, : len(terms)] for fit in fits], repeats, axis=0))
    errors = np.ma.masked_invalid(np.repeat([fit.errors[0, : len(terms)] for fit in fits], repeats, axis=0))
    freedom = np.fmin.reduce([fit.freedom[0] for fit in fits])
    margins = np.ma.sqrt((errors**2).mean(axis=0) + effects.var(axis=0)) * stdtrit(freedom, (1 + _LEVEL) / 2)
    return effects.mean(axis=0).filled(np.nan), margins.filled(np.nan)


def _intervals(terms: Array, others: list[Array], shortlist: Shortlist, model: Regressions) -> Array:
    """Terms x (effect, low, high).

    The fainter terms were chosen for fitting these rows. They would separate classes and inflate every odds ratio, so
    those do without them. So does any effect that they blur or turn round, as near copies of its lead can.
    """
    signs = np.array([0, -1, 1])
    sizes, margins = _over_models(terms, [np.zeros(0)], shortlist, model)
    plain = sizes[:, None] + signs * margins[:, None]
    if model.likelihood.can_separate:
        for place in np.flatnonzero(np.isfinite(sizes)) if model.clusters is None else ():
            plain[place, 1:] = model.profile_interval(terms, int(place), ndtri((1 + _LEVEL) / 2) ** 2 / 2)
        return plain
    joint, joint_margins = _over_models(terms, others, shortlist, model)
    blurred = (np.abs(sizes) > margins) & ~(joint * np.sign(sizes) > joint_margins)
    return np.where(blurred[:, None], plain, joint[:, None] + signs * joint_margins[:, None])


def _terms(keys: Array, shortlist: Shortlist) -> Array:
    """The keys' terms, and then the lines of the products' factors, beside which a product is judged.

    Gaps are filled, since rows that are complete in every lead could be few.
    """
    shapes, columns, partners = parts_of(keys)
    paired = KIND_OF[shapes] == INTERACTION
    factors = np.setdiff1d(np.r_[columns[paired], partners[paired]], columns[~paired])
    terms = np.vstack([*(_in_user_units(shortlist, key) for key in keys), shortlist.samples.read(factors)])
    return filled(terms, shortlist.samples)


def _clearness(keys: Array, shortlist: Shortlist, model: Regressions) -> Array:
    """Each key's effect in standard errors, in a regression on them all."""
    distinct, places = np.unique(keys, return_inverse=True)
    fit = model.fit(_terms(distinct, shortlist)[None])
    return np.nan_to_num(np.abs(fit.effects[0]) / fit.errors[0].clip(1e-300))[places]


def _without_unclear_products(keys: Array, leads: Array, shortlist: Shortlist, model: Regressions) -> Array:
    """A product that shows only on the sampler's scale gives way to its lead's line, if that is the clearer."""
    paired = KIND_OF[parts_of(keys)[0]] == INTERACTION
    if not paired.any():
        return keys
    own = _clearness(keys, shortlist, model)
    lines = np.where(paired & (own < _CLEARLY_BENT), keys_of(PLAIN, leads), keys)
    return np.where(_clearness(lines, shortlist, model) > own, lines, keys)


def effects_of(
    sets: list[CredibleSet], inclusions: Inclusions, shortlist: Shortlist, family: Family, y: Array
) -> list[Effect]:
    """Each lead's effect given the other leads, the covariates and the groups.

    Outliers are left out, and so are rows with a wild value of a lead, each of which could set a slope by itself.
    """
    samples = shortlist.samples
    keys = np.array([inclusions.main_term(found.features[0]) for found in sets])
    _, columns, partners = parts_of(keys)
    leads = np.where(samples.sources[columns] == [found.features[0] for found in sets], columns, partners)
    weights = samples.weights * ~wild_cells(samples.read(np.union1d(columns, partners))).any(axis=0)
    if family.is_least_squares:
        weights[inclusions.outliers()] = 0
    model = Regressions(replace(samples, weights=weights), family, y)
    keys, places = np.unique(_without_unclear_products(keys, leads, shortlist, model), return_inverse=True)
    shapes, columns, partners = parts_of(keys)
    kinds = KIND_OF[shapes]
    terms = _terms(keys, shortlist)
    if family.has_dispersion and not family.is_least_squares:
        model.weigh_as_negative_binomial(terms)
    for place in np.flatnonzero(kinds == CURVE):
        terms[place] = _whole_curve(keys[place], np.delete(terms, place, axis=0), inclusions, shortlist, model)
    for place in np.flatnonzero((kinds == CURVE) | (kinds == STEP)):
        line = filled(samples.read(columns[[place]]), samples)
        both = model.fit(np.vstack([terms, line])[None])
        if abs(both.effects[0, place]) < _CLEARLY_BENT * both.errors[0, place] and _are_alike(terms[place], line[0]):
            terms[place], kinds[place] = line[0], LINE
    intervals = _intervals(terms, _unreported(sets, inclusions), shortlist, model)
    effects = []
    for lead, place in zip(leads, places):
        partner = -1 if columns[place] == partners[place] else columns[place] + partners[place] - lead
        cut = _cut(shortlist, keys[place]) if kinds[place] == STEP else np.nan
        effect, low, high = intervals[place]
        effects.append(Effect(KINDS[kinds[place]], effect, low, high, lead, partner, cut))
    return effects
