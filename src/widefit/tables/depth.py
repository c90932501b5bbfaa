"""Sequencing depth: each sample's size factor against a reference, and taking it out of the counts.

Dividing by the factor leaves a trace of the depth in small counts, since a shallow sample has more zeros. Where the
depth goes with the target, a method would learn that trace. Deeper samples are then thinned instead: each read is kept
with the chance that brings its sample down to the common depth, which leaves nothing to tell.
"""

import math
from functools import partial

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, kernel
from widefit.matrix import Matrix
from widefit.matrix.survey import evenly

# The median of ratios (Anders and Huber) is not swayed by a few abundant features, as the total is. It needs enough
# features that are seen in nearly every sample and are large enough for their ratios not to be mostly rounding.
_SEEN, _WELL_COUNTED, _FEWEST_STEADY, _MOST_STEADY = 0.9, 10.0, 50, 2000
_SHALLOW = 0.05  # One failed sample must not cost the others their reads, so half this quantile is the lowest depth.
_LARGEST_EXACT = 50.0  # Beyond this mean, a normal draw is as good as a binomial one.


def totals_of(X: Matrix) -> Array:
    return X.combine(np.ones(X.shape[1])) + X.origin.sum()


def size_factors(X: Matrix, reference: Array) -> Array:
    """`reference` is the total of a sample with factor 1, and then its count of each steady feature, or 0."""
    factors, steady = totals_of(X) / reference[0], np.flatnonzero(reference[1:])
    if len(steady):
        medians = np.median(X.subset(features=steady).dense() / reference[1:][steady], axis=1)
        factors = np.where(medians > 0, medians, factors)
    return np.where(factors > 0, factors, 1.0)


def learn_reference(X: Matrix, *, shallow: bool = False) -> Array:
    """That of a typical training sample, or of the shallowest."""
    totals = totals_of(X)
    reference = np.r_[np.median(totals[totals > 0]) if totals.any() else 1.0, np.zeros(X.shape[1])]
    large = np.flatnonzero(X.standard[0] + X.origin >= _WELL_COUNTED)
    large = large[evenly(len(large), _MOST_STEADY)]
    counts = X.dense(large) / size_factors(X, reference)[:, None]
    is_steady = (counts > 0).mean(axis=0) >= _SEEN
    if is_steady.sum() >= _FEWEST_STEADY:
        reference[1 + large[is_steady]] = np.exp(np.log(counts[:, is_steady] + 0.5).mean(axis=0))
    factors = size_factors(X, reference)
    return reference * (max(factors.min(), np.quantile(factors, _SHALLOW) / 2) if shallow else np.median(factors))


@helper
def _uniform(key: np.uint64) -> float:
    """SplitMix64's mixing of the bits, as a number strictly between 0 and 1."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((key >> np.uint64(12)) + 0.5) / 2.0**52


@kernel
def _draw_binomials(counts: Array, chances: Array, keys: Array, out: Array) -> None:
    """By inversion, of the reads that are kept or of those that are lost, whichever are fewer."""
    for i in range(len(counts)):
        count, chance = np.rint(counts[i]), min(chances[i], 1 - chances[i])
        mark, drawn = _uniform(keys[i]), 0.0
        if count * chance > _LARGEST_EXACT:
            normal = math.sqrt(-2 * math.log(mark)) * math.cos(2 * math.pi * _uniform(~keys[i]))
            drawn = min(max(np.rint(count * chance + normal * math.sqrt(count * chance * (1 - chance))), 0.0), count)
        else:
            mass = math.exp(count * math.log1p(-chance))
            while mark > mass > 0 and drawn < count:
                mark -= mass
                drawn += 1
                mass *= (count - drawn + 1) / drawn * chance / (1 - chance)
        out[i] = drawn if chances[i] < 0.5 else count - drawn


def _thinned(factors: Array, totals: Array, cells: Array, rows: Array, features: Array) -> Array:
    """A cell's draw follows from its own sample alone, so a sample always gets the same prediction."""
    keys = (totals.round().astype(np.uint64)[rows] << np.uint64(24)) + features.astype(np.uint64)
    keys = keys * np.uint64(0x9E3779B97F4A7C15) + cells.round().astype(np.uint64)
    flat = [np.ravel(np.broadcast_to(part, cells.shape)) for part in (cells, np.minimum(1 / factors, 1)[rows], keys)]
    kept = np.empty(cells.size)
    _draw_binomials(*(np.require(part, requirements="W") for part in flat), kept)
    return kept.reshape(cells.shape) / np.minimum(factors, 1)[rows]


def _divided(factors: Array, cells: Array, rows: Array, _features: Array) -> Array:
    return cells / factors[rows]


def divided(X: Matrix, factors: Array) -> Matrix:
    return X.mapped(partial(_divided, factors))


def thinned(X: Matrix, reference: Array) -> Matrix:
    return X.mapped(partial(_thinned, size_factors(X, reference), totals_of(X)))
