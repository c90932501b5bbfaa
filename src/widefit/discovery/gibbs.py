"""The Gibbs sampler over a pool of terms, which sees the data only through inner products.

A model is a row of slots, each empty (-1) or holding a term. A step redraws one slot among all terms and "empty", with
the coefficients integrated out, so near copies of a feature take each other's place freely. prior.py has
the model. With gradient d and pivot q, as `Scratch` defines them, a term has the Bayes factor

    sqrt(ridge / q) exp(d^2 / (2 s2 q))
"""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import kernel, summing_helper
from widefit.discovery.prior import FIRST_OUTLIER, FIRST_TERM, NEXT_OUTLIER, NOISE_FREEDOM, SIZE_DECAY, SIZE_SHAPE
from widefit.discovery.terms import OUTLIER

PROPOSALS = 4  # of a new setting or slab, each sweep


class TermPool(NamedTuple):
    gram: Array  # settings x terms x terms
    log_weights: Array  # of the settings
    slabs: Array  # a grid for the variance of a coefficient, over that of the noise
    slab_priors: Array  # logs
    odds: Array  # of each term within its kind, if all its features are in the model already
    kinds: Array
    kind_weights: Array  # the Dirichlet prior on the shares of the kinds
    first: Array  # each term's features, numbered from 1; 0 is none
    second: Array
    new_feature_odds: float  # the factor on the odds for each feature that is not yet in the model
    ridges: Array  # one over an outlier's own slab; 0 for other terms
    freedom: float
    noise_prior: float  # a sum of squares


class Scratch(NamedTuple):
    """The swept form of the current model: every term regressed on the members, with the slab as a ridge."""

    slopes: Array  # slots x terms
    inverse: Array  # slots x slots
    coefficients: Array
    pivot: Array  # of each term, its square that the members leave, plus its ridge
    gradient: Array  # its product with the residual
    ridge: Array
    weights: Array  # of each term for a free slot
    column: Array  # the members' gradients, solved by `factor`
    feature_odds: Array  # each feature's factor on the prior odds
    counts: Array  # of the members by kind
    kind_odds: Array  # each kind's factor on the prior odds
    members: Array
    factor: Array  # Cholesky's, of the members' products

    @classmethod
    def of(cls, slots: int, terms: int) -> Scratch:
        return cls(
            slopes=np.zeros((slots, terms)),
            inverse=np.zeros((slots, slots)),
            coefficients=np.zeros(slots),
            pivot=np.zeros(terms),
            gradient=np.zeros(terms),
            ridge=np.zeros(terms),
            weights=np.zeros(terms),
            column=np.zeros(slots),
            feature_odds=np.ones(2 * terms + 1),
            counts=np.zeros(OUTLIER + 1),
            kind_odds=np.zeros(OUTLIER + 1),
            members=np.zeros(slots, dtype=np.int64),
            factor=np.zeros((slots, slots)),
        )


@summing_helper
def _evidence(
    pool: TermPool, work: Scratch, size: int, gradients: Array, total: float, setting: int, slab: int
) -> tuple:
    """The log posterior of a setting and slab, and the residual sum of squares. Leaves the Cholesky factor behind."""
    factor = work.factor
    log_weight = pool.log_weights[setting] + pool.slab_priors[slab]
    left = total
    for i in range(size):
        term = work.members[i]
        ridge = pool.ridges[term] if pool.ridges[term] > 0 else 1 / pool.slabs[slab]
        pivot = pool.gram[setting, term, term]
        gradient = gradients[term]
        for j in range(i):
            value = pool.gram[setting, term, work.members[j]]
            for k in range(j):
                value -= factor[i, k] * factor[j, k]
            factor[i, j] = value / factor[j, j]
            pivot -= factor[i, j] ** 2
            gradient -= factor[i, j] * work.column[j]
        pivot = max(pivot, 0.0) + ridge
        factor[i, i] = np.sqrt(pivot)
        work.column[i] = gradient / factor[i, i]
        left -= work.column[i] ** 2
        log_weight += np.log(ridge / pivot) / 2
    left = max(left, 0.0) + pool.noise_prior
    return log_weight - (pool.freedom + NOISE_FREEDOM) / 2 * np.log(left), left


@summing_helper
def _add_multiple(target: Array, factor: float, source: Array) -> None:
    for a in range(len(target)):
        target[a] += factor * source[a]


@summing_helper
def _exchange(work: Scratch, slots: Array, slot: int, sign: float) -> None:
    """Bring the rest up to date with a slot that comes (sign 1) or goes (-1), whose own entries are in place."""
    own = work.slopes[slot]
    pivot = sign / work.inverse[slot, slot]
    coefficient = work.coefficients[slot]
    for a in range(len(own)):
        work.pivot[a] -= pivot * own[a] * own[a]
        work.gradient[a] -= pivot * own[a] * coefficient
    for t in range(len(slots)):
        if slots[t] >= 0:
            share = work.inverse[slot, t] * pivot
            _add_multiple(work.slopes[t], share, own)
            _add_multiple(work.inverse[t], share, work.inverse[slot])
            work.inverse[t, slot] = work.inverse[slot, t]
            work.coefficients[t] += share * coefficient


@summing_helper
def _enter(work: Scratch, gram: Array, slots: Array, slot: int, term: int) -> None:
    own = work.slopes[slot]
    scale = 1 / max(work.pivot[term], work.ridge[term])
    for a in range(len(own)):
        own[a] = gram[term, a] * scale
    for t in range(len(slots)):
        work.inverse[slot, t] = 0.0
        if slots[t] >= 0:
            _add_multiple(own, -gram[term, slots[t]] * scale, work.slopes[t])
            work.inverse[slot, t] = -work.slopes[t, term] * scale
    work.inverse[slot, slot] = scale
    work.coefficients[slot] = work.gradient[term] * scale
    _exchange(work, slots, slot, 1.0)
    slots[slot] = term


@summing_helper
def _priors(pool: TermPool, work: Scratch, slots: Array) -> int:
    """Set the factors that the members put on the next term's kind and features. Returns how many slots are free."""
    counts = work.counts
    for kind in range(len(counts)):
        counts[kind] = 0.0
    for feature in range(len(work.feature_odds)):
        work.feature_odds[feature] = pool.new_feature_odds
    work.feature_odds[0] = 1.0
    filled = 0
    for term in slots:
        if term >= 0:
            filled += 1
            counts[pool.kinds[term]] += 1
            work.feature_odds[pool.first[term]] = 1.0
            work.feature_odds[pool.second[term]] = 1.0
    outliers = counts[OUTLIER]
    terms = filled - outliers
    total = terms
    for kind in range(OUTLIER):
        total += pool.kind_weights[kind]
    one_more = SIZE_DECAY * (terms - 1 + SIZE_SHAPE) / terms if terms else FIRST_TERM
    for kind in range(OUTLIER):
        work.kind_odds[kind] = (terms + 1) * one_more * (pool.kind_weights[kind] + counts[kind]) / total
    work.kind_odds[OUTLIER] = (
        (outliers + 1) * (NEXT_OUTLIER if outliers else FIRST_OUTLIER) * (2 * outliers < len(slots))
    )
    return len(slots) - filled


@summing_helper
def _weigh(pool: TermPool, work: Scratch, slots: Array, noise: float) -> tuple:
    """Each term's weight for one free slot. Returns their sum, and the weight of leaving the slot empty."""
    free = _priors(pool, work, slots)
    weights = work.weights
    for a in range(len(weights)):
        weights[a] = work.gradient[a] ** 2 / (2 * noise * max(work.pivot[a], work.ridge[a]))
    for term in slots:
        if term >= 0:
            weights[term] = 0.0
    top = 0.0
    for a in range(len(weights)):
        top = max(top, weights[a])
    for a in range(len(weights)):
        # The exponential as the 256th power of a short series, which unlike the library's uses vector instructions.
        x = max(weights[a] - top, -90.0) / 256
        power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
        for _ in range(8):
            power *= power
        weights[a] = power * pool.odds[a] * np.sqrt(work.ridge[a] / max(work.pivot[a], work.ridge[a]))
    for term in slots:
        if term >= 0:
            weights[term] = 0.0
    total = 0.0
    for a in range(len(weights)):
        weights[a] *= (
            work.kind_odds[pool.kinds[a]] * work.feature_odds[pool.first[a]] * work.feature_odds[pool.second[a]]
        )
        total += weights[a]
    return total, free * np.exp(-top)


@summing_helper
def _redraw_slots(pool: TermPool, work: Scratch, gram: Array, slots: Array, noise: float, uniforms: Array) -> None:
    """One step on each slot. The weights for an empty slot hold for the next one too, until the model changes."""
    total = empty = 0.0
    stale = True
    for slot in range(len(slots)):
        if slots[slot] >= 0:
            slots[slot] = -1
            _exchange(work, slots, slot, -1.0)
            stale = True
        if stale:
            total, empty = _weigh(pool, work, slots, noise)
            stale = False
        mark = uniforms[slot] * (total + empty)
        if mark < total:
            term = 0
            while mark >= work.weights[term] and term < len(gram) - 1:
                mark -= work.weights[term]
                term += 1
            _enter(work, gram, slots, slot, term)
            stale = True


@summing_helper
def _list_members(work: Scratch, slots: Array) -> int:
    size = 0
    for term in slots:
        if term >= 0:
            work.members[size] = term
            size += 1
    return size


@kernel
def sweep(
    pool: TermPool,
    work: Scratch,
    gradients: Array,
    totals: Array,
    state: Array,
    uniforms: Array,
    gammas: Array,
    kept: Array,
) -> tuple[float, float]:
    """Run one chain for len(kept) sweeps. A state is the setting, the slab and then the slots; `kept` gets each one.

    `gradients` and `totals` are the response's products with the terms and with itself, by setting. A sweep draws the
    setting and slab by Metropolis steps, then the noise variance from one of `gammas`, then every slot. Returns the
    last noise variance, and the log evidence for the model that the last sweep began with.
    """
    slots = state[2:]
    noise = best = 0.0
    for step in range(len(kept)):
        size = _list_members(work, slots)
        best = -np.inf
        left = 0.0
        for attempt in range(PROPOSALS + 1):
            setting, slab = state[0], state[1]
            choice = uniforms[step, len(slots) + 2 * attempt]
            if attempt % 2:
                setting = int(choice * len(totals))
            elif attempt:
                slab += 1 if choice < 0.5 else -1
            if 0 <= slab < len(pool.slabs):
                value, squares = _evidence(pool, work, size, gradients[setting], totals[setting], setting, slab)
                if value - best >= np.log(uniforms[step, len(slots) + 2 * attempt + 1]):
                    best, left = value, squares
                    state[0], state[1] = setting, slab
        gram = pool.gram[state[0]]
        for a in range(len(gram)):
            work.ridge[a] = pool.ridges[a] if pool.ridges[a] > 0 else 1 / pool.slabs[state[1]]
            work.pivot[a] = gram[a, a] + work.ridge[a]
            work.gradient[a] = gradients[state[0], a]
        for slot in range(len(slots)):
            work.members[slot] = slots[slot]  # The swept form is built afresh, for the new setting and slab.
            slots[slot] = -1
        for slot in range(len(slots)):
            if work.members[slot] >= 0:
                _enter(work, gram, slots, slot, work.members[slot])
        noise = left / (2 * gammas[step])
        _redraw_slots(pool, work, gram, slots, noise, uniforms[step])
        for place in range(len(state)):
            kept[step, place] = state[place]
    return noise, best
