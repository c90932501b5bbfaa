"""From sampled models to disjoint sets of features, as many and as small as the expected error rate allows."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.discovery.chains import CHAINS, Draws
from widefit.discovery.prior import BACKGROUND_PRIOR, NO_TERM, Prior
from widefit.discovery.screening import LEAST_CORRELATION, best
from widefit.discovery.terms import (
    CURVE,
    INTERACTION,
    KIND_OF,
    LINE,
    OUTLIER,
    PLAIN,
    STEP,
    Shortlist,
    keys_of,
    parts_of,
)
from widefit.matrix.scaling import spreads

_LARGEST_SET = 50  # A larger set is no finding that anyone could follow up.
_MOST_SEEDS = 150
_TWINS = 0.999999
# The terms only approximate a shape that is not a line, and their misfit could decide between features this alike.
_NEAR_COPIES = 0.995
_LEAST_PROBABILITY = 0.7  # Sure sets leave room in the error rate, which is no reason to report a toss-up.
_LEAST_INCLUSION = 0.02  # In a set of the largest size, the best member has at least about this.
_NEARLY = 0.9  # as probable, up to the sampler's own error
# A stand-in appears mostly when the set does not. An independent feature would be beside it at the set's own chance.
_MOST_TOGETHER = 0.6
_LEAST_GAIN = 0.002  # in probability: a few draws, which is within the sampler's error
_STUCK = 10  # A chain that holds a feature this many times as often as the others is not mixing.
# The share of the error rate that the model may spend. The rest is for what it gets wrong about real data.
_SPENT = 0.9


class CredibleSet(NamedTuple):
    features: Array  # the most probable first
    probability: float
    label: int  # of the class that it is for, or -1


class Inclusions:
    """Which features each sampled model holds, for the features that any holds."""

    def __init__(self, draws: Draws, prior: Prior) -> None:
        self.draws = draws
        draw, slot = np.nonzero(draws.slots >= 0)
        terms = draws.slots[draw, slot]
        self.term_chances = np.bincount(terms, minlength=len(draws.keys)) / len(draws.slots)
        self.term_features = np.array(prior.features(draws.keys))
        self.features = np.setdiff1d(self.term_features[:, self.term_chances > 0], -1)
        self.held = np.zeros((len(self.features), len(draws.slots)), dtype=bool)
        for features in self.term_features[:, terms]:
            self.held[np.searchsorted(self.features, features[features >= 0]), draw[features >= 0]] = True
        self.chances = self.held.mean(axis=1)

    def confirmed(self) -> Array:
        """`held`, without the features that one chain keeps and the others hardly visit.

        Otherwise chains that are each stuck on a different feature would make a sure set of them.
        """
        held = self.held.reshape(len(self.features), len(self.draws.slots) // CHAINS, CHAINS)
        own = held.mean(axis=1, keepdims=True)
        others = (own.sum(axis=2, keepdims=True) - own) / (CHAINS - 1)
        return (held & (own <= _STUCK * others + _LEAST_INCLUSION)).reshape(self.held.shape)

    def columns(self) -> Array:
        """For each feature, the column of its most probable term."""
        order = np.argsort(-self.term_chances, kind="stable")
        features, first = np.unique(self.term_features.T[order], return_index=True)
        columns = np.array(parts_of(self.draws.keys)[1:]).T[order].ravel()
        return columns[first[np.searchsorted(features, self.features)]]

    def main_term(self, feature: int) -> int:
        """The key of the feature's most probable term.

        A line gives way to the bends that most models add to it, but only to an interaction that is about as probable.
        """
        own = np.flatnonzero((self.term_features == feature).any(axis=0))
        kinds = KIND_OF[parts_of(self.draws.keys[own])[0]]
        chances = np.bincount(kinds, self.term_chances[own], OUTLIER)
        is_bent = chances[[CURVE, STEP]].sum() > self.chances[np.searchsorted(self.features, feature)] / 2
        if is_bent or chances[INTERACTION] > _NEARLY * chances[LINE]:
            chances[LINE] = 0
        return int(self.draws.keys[own[(self.term_chances[own] * (kinds == chances.argmax())).argmax()]])

    def outliers(self) -> Array:
        """The rows that most models set aside."""
        shapes, rows, _ = parts_of(self.draws.keys)
        own = KIND_OF[shapes] == OUTLIER
        return np.flatnonzero(np.bincount(rows[own], self.term_chances[own]) > 0.5)

    def signal(self) -> float:
        """The probability that the features matter at all, through terms or the background, from even prior odds."""
        none = np.mean(~self.held.any(axis=0) & (self.draws.backgrounds == 0))
        prior = BACKGROUND_PRIOR[0] * NO_TERM
        return float((1 - none) * prior / ((1 - none) * prior + none * (1 - prior)))


def _grown(seed: int, held: Array, draws: int, similarity: Array) -> list[tuple[list[int], float]]:
    """Nested sets, from packed bits. Each adds the feature that stands in for the set in most of the other models."""
    near = np.flatnonzero(similarity[seed] >= LEAST_CORRELATION)
    counts = np.bitwise_count(held).sum(axis=1)
    members: list[int] = []
    covered = np.zeros_like(held[seed])
    sets = []
    while True:
        joining = near[similarity[seed, near] >= _TWINS]
        members = [*members, *joining]
        covered |= np.bitwise_or.reduce(held[joining])
        chance = np.bitwise_count(covered).sum() / draws
        sets.append((members, float(chance)))
        near = near[similarity[seed, near] < _TWINS]
        gains = np.bitwise_count(held[near] & ~covered).sum(axis=1)
        # A feature that is as often in a model with the set as without it is a finding of its own.
        gains[counts[near] - gains > _MOST_TOGETHER * chance * counts[near]] = 0
        if len(members) >= _LARGEST_SET or gains.max(initial=0) < _LEAST_GAIN * draws:
            return sets
        seed = near[gains.argmax()]


def _near_copies(inclusions: Inclusions, shortlist: Shortlist, feature: int, line: Array) -> Array:
    """The features that must be named with a lead because its shape is not a line."""
    if KIND_OF[parts_of(np.array(inclusions.main_term(feature)))[0]] == LINE:
        return np.zeros(0, dtype=np.intp)
    alike = np.abs(shortlist.lines @ line.astype(np.float32)) >= _NEAR_COPIES * len(line)
    return np.unique(shortlist.samples.sources[shortlist.columns[alike]])


def candidate_sets(inclusions: Inclusions, shortlist: Shortlist, label: int) -> list[CredibleSet]:
    """Sets of correlated features that are probable enough to be reported."""
    lines = shortlist.terms(keys_of(PLAIN, inclusions.columns())).astype(np.float64)
    lines /= spreads(lines)
    similarity = np.abs(lines @ lines.T) / lines.shape[1]
    np.fill_diagonal(similarity, 1)
    confirmed = inclusions.confirmed()
    held = np.packbits(np.pad(confirmed, ((0, 0), (0, -confirmed.shape[1] % 64))), axis=1).view(np.uint64)
    chances = inclusions.chances
    reachable = (similarity >= LEAST_CORRELATION) @ chances >= _LEAST_PROBABILITY
    seeds = best(chances * reachable, _MOST_SEEDS)
    grown = {
        tuple(sorted(members, key=lambda member: (-chances[member], member))): chance
        for seed in np.sort(seeds[(chances[seeds] >= _LEAST_INCLUSION) & reachable[seeds]])
        for members, chance in _grown(seed, held, confirmed.shape[1], similarity)
        if chance >= _LEAST_PROBABILITY
    }
    leads = {members[0] for members in grown}
    copies = {lead: _near_copies(inclusions, shortlist, inclusions.features[lead], lines[lead]) for lead in leads}
    found = []
    for members, chance in grown.items():
        features = inclusions.features[list(members)]
        if len(more := copies[members[0]]) > 1:
            features = np.r_[features, np.setdiff1d(more, features)]
            inside = np.isin(inclusions.features, features)
            chance = np.bitwise_count(np.bitwise_or.reduce(held[inside])).sum() / confirmed.shape[1]
        if len(features) <= _LARGEST_SET:
            found.append(CredibleSet(features, float(chance), label))
    return found


def _disjoint(candidates: list[CredibleSet], values: Array) -> list[int]:
    taken: set[int] = set()
    chosen = []
    for k in np.argsort(-values, kind="stable")[: np.count_nonzero(values > 0)]:
        if taken.isdisjoint(features := candidates[k].features.tolist()):
            taken.update(features)
            chosen.append(k)
    return chosen


def select(candidates: list[CredibleSet], fdr: float) -> list[CredibleSet]:
    """The disjoint sets with the most expected power whose mean chance of being false is within the rate.

    A true set is worth one over its size. Each price on an error gives one greedy choice, and the best that keeps the
    rate is taken.
    """
    chances = np.array([found.probability for found in candidates])
    powers = chances / np.array([len(found.features) for found in candidates])
    excess = 1 - chances - _SPENT * fdr
    choices = [_disjoint(candidates, powers - price * excess) for price in np.geomspace(0.5, 2000, 40)]
    allowed = [chosen for chosen in choices if excess[chosen].sum() <= 0]
    chosen = max(reversed(allowed), key=lambda chosen: powers[chosen].sum(), default=[])
    return sorted((candidates[k] for k in chosen), key=lambda found: (-found.probability, len(found.features)))
