"""Each family's likelihood for kernels: its gradient, its exact Hessian as a product, and its loss.

Arrays over the rows are outputs x width, where the width may be padded beyond the rows; the padding is never touched.
Rows of zero weight have no part in anything, however far out their eta lies.

Cox's likelihood has a term for each event, whose denominator is the hazard of the rows at risk. With the rows in
`order` (latest first, and of equal times the censored first), that is a cumulative sum up to the end of the event's
ties. Efron's method takes a fraction of those ties out again, so the denominator mixes the sums at their two ends.
"""

import math
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, summing_helper

GAUSSIAN, BINOMIAL, MULTINOMIAL, POISSON, COX = range(5)
# The layers of a `point`, which holds what the derivatives need at one eta. RESIDUAL is the first derivative.
# CURVATURE is the diagonal part of minus the second. MEAN is the means or the probabilities; for two
# classes the odds against, and for Cox the weighted hazards. DENOMINATOR is Cox's, one for each event.
RESIDUAL, CURVATURE, MEAN, DENOMINATOR = range(POINT_LAYERS := 4)
SMALLEST_PROBABILITY = 1e-12  # A probability of zero would make one row's loss infinite.
LARGEST_ETA = 300.0  # The square of its exponential is still finite.
_LARGEST_LOG_LOSS = -math.log(SMALLEST_PROBABILITY)
_LARGEST_EXPONENT = 600.0  # Nearly unpenalised hazards span more than other means, and are never squared.
_TAYLOR = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_BITS_OF_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))


class RiskSets(NamedTuple):
    order: Array
    bounds: Array  # for each event, where its ties start and stop in `order`
    fractions: Array  # of those ties that its denominator leaves out
    weights: Array  # of its term: the mean weight of the ties

    @classmethod
    def none(cls) -> RiskSets:
        return cls(np.empty(0, np.int64), np.empty((0, 2), np.int64), np.empty(0), np.empty(0))


class Likelihood(NamedTuple):
    kind: int
    y: Array  # outputs x rows: numbers, indicators of classes, or indicators of events
    weights: Array  # They sum to 1.
    offset: Array  # the part of eta that is not fitted, which a solver adds
    constant: float  # the part of the loss that does not depend on eta
    risk_sets: RiskSets
    scratch: Array

    @classmethod
    def of(
        cls, kind: int, y: Array, weights: Array, constant: float = 0.0, risk_sets: RiskSets | None = None
    ) -> Likelihood:
        y = np.array(y, dtype=np.float64, order="C", ndmin=2)
        n = len(weights)
        return cls(kind, y, weights, np.zeros(n), float(constant), risk_sets or RiskSets.none(), np.zeros((2, n + 1)))


@helper
def _exp(x: float) -> float:
    """To thirteen digits, in operations that have vector instructions, which the C library's has not."""
    x = min(max(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    power = np.floor(x * (1 / math.log(2)) + 0.5)
    rest = x - power * math.log(2)
    c = _TAYLOR
    high = ((((c[0] * rest + c[1]) * rest + c[2]) * rest + c[3]) * rest + c[4]) * rest + c[5]
    series = ((((((high * rest + c[6]) * rest + c[7]) * rest + c[8]) * rest + c[9]) * rest + c[10]) * rest + 1) * rest
    return (series + 1) * np.int64((np.int64(np.int32(power)) + 1023) << 52).view(np.float64)


@helper
def _log(x: float) -> float:
    """Likewise, for x > 0. It is x's power of two, and the series of 2 artanh for the rest, which is near 1."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _BITS_OF_ROOT_HALF) >> 52
    rest = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    square = ratio * ratio
    high = ((square * (1 / 15) + 1 / 13) * square + 1 / 11) * square + 1 / 9
    series = (((high * square + 1 / 7) * square + 1 / 5) * square + 1 / 3) * square + 1
    return np.int32(power) * math.log(2) + 2 * ratio * series


@summing_helper
def _exponentials(values: Array, sign: float, out: Array) -> None:
    for i in range(len(out)):
        out[i] = _exp(sign * values[i])


@summing_helper
def _softmax(likelihood: Likelihood, eta: Array, probability: Array) -> None:
    n = len(likelihood.weights)
    largest, total = likelihood.scratch[0], likelihood.scratch[1]
    for i in range(n):
        largest[i] = eta[0, i]
        total[i] = 0.0
    for k in range(1, len(eta)):
        for i in range(n):
            largest[i] = max(largest[i], eta[k, i])
    for k in range(len(eta)):
        row = probability[k, :n]
        for i in range(n):
            row[i] = largest[i] - eta[k, i]
        _exponentials(row, -1.0, row)
        for i in range(n):
            total[i] += row[i]
    for i in range(n):
        total[i] = 1 / total[i]
    for k in range(len(eta)):
        for i in range(n):
            probability[k, i] *= total[i]


@summing_helper
def _sum_at_risk(likelihood: Likelihood, values: Array, out: Array) -> None:
    """For each event, the sum of `values` over its risk set."""
    sets, cumulative = likelihood.risk_sets, likelihood.scratch[0]
    total = cumulative[0] = 0.0
    for place in range(len(sets.order)):
        total += values[np.uint64(sets.order[place])]
        cumulative[place + 1] = total
    for e in range(len(sets.weights)):
        without_ties, with_ties = cumulative[np.uint64(sets.bounds[e, 0])], cumulative[np.uint64(sets.bounds[e, 1])]
        out[e] = sets.fractions[e] * without_ties + (1 - sets.fractions[e]) * with_ties


@summing_helper
def _sum_over_events(likelihood: Likelihood, terms: Array, out: Array) -> None:
    """The transpose of that: for each row of positive weight, the sum of the terms for which it is at risk."""
    sets, steps = likelihood.risk_sets, likelihood.scratch[0]
    for place in range(len(steps)):
        steps[place] = 0.0
    for e in range(len(sets.weights)):
        steps[np.uint64(sets.bounds[e, 0])] += sets.fractions[e] * terms[e]
        steps[np.uint64(sets.bounds[e, 1])] += (1 - sets.fractions[e]) * terms[e]
    for i in range(len(likelihood.weights)):
        out[i] = 0.0
    total = 0.0
    for place in range(len(sets.order) - 1, -1, -1):
        total += steps[np.uint64(place + 1)]
        out[np.uint64(sets.order[np.uint64(place)])] = total


@summing_helper
def evaluate(likelihood: Likelihood, eta: Array, point: Array) -> None:
    kind, w = likelihood.kind, likelihood.weights
    n = len(w)
    if kind == MULTINOMIAL:
        _softmax(likelihood, eta, point[MEAN])
    elif kind != GAUSSIAN:
        _exponentials(eta[0], -1.0 if kind == BINOMIAL else 1.0, point[MEAN, 0, :n])
    for k in range(len(eta)):
        y, mean, residual, curvature = likelihood.y[k], point[MEAN, k], point[RESIDUAL, k], point[CURVATURE, k]
        if kind == GAUSSIAN:
            for i in range(n):
                residual[i] = w[i] * (y[i] - eta[k, i])
                curvature[i] = w[i]
        elif kind == BINOMIAL:
            for i in range(n):
                probability = 1 / (1 + mean[i])
                residual[i] = w[i] * (y[i] - probability)
                curvature[i] = w[i] * probability * (1 - probability)
        elif kind == COX:
            terms = likelihood.scratch[1]
            for i in range(n):
                mean[i] *= w[i]
            _sum_at_risk(likelihood, mean, point[DENOMINATOR, 0])
            for e in range(len(likelihood.risk_sets.weights)):
                terms[e] = likelihood.risk_sets.weights[e] / point[DENOMINATOR, 0, e]
            _sum_over_events(likelihood, terms, curvature)
            for i in range(n):
                curvature[i] *= mean[i]
                residual[i] = w[i] * y[i] - curvature[i]
        else:
            for i in range(n):
                curvature[i] = w[i] * mean[i]
                residual[i] = w[i] * y[i] - curvature[i]


@summing_helper
def hessian_times(likelihood: Likelihood, point: Array, vector: Array, out: Array) -> None:
    """Minus the second derivative by eta, times a vector. For Cox and many classes it is far from diagonal."""
    n = len(likelihood.weights)
    shared = likelihood.scratch[1]
    if likelihood.kind == COX:
        hazards, denominators, result = point[MEAN, 0], point[DENOMINATOR, 0], out[0]
        for i in range(n):
            result[i] = hazards[i] * vector[0, i]
        _sum_at_risk(likelihood, result, shared)
        for e in range(len(likelihood.risk_sets.weights)):
            shared[e] = likelihood.risk_sets.weights[e] / denominators[e] * (shared[e] / denominators[e])
        _sum_over_events(likelihood, shared, result)
        for i in range(n):
            result[i] = point[CURVATURE, 0, i] * vector[0, i] - hazards[i] * result[i]
        return
    for i in range(n):
        shared[i] = 0.0
    for k in range(len(vector) if likelihood.kind == MULTINOMIAL else 0):
        for i in range(n):
            shared[i] += point[MEAN, k, i] * vector[k, i]
    for k in range(len(vector)):
        for i in range(n):
            out[k, i] = point[CURVATURE, k, i] * (vector[k, i] - shared[i])


@summing_helper
def mean_loss(likelihood: Likelihood, eta: Array, point: Array) -> float:
    """The weighted mean of the family's `losses`. `point` must have been evaluated at eta."""
    kind, y, w = likelihood.kind, likelihood.y, likelihood.weights
    total = likelihood.constant
    for e in range(len(likelihood.risk_sets.weights)):
        total += 2 * likelihood.risk_sets.weights[e] * np.log(point[DENOMINATOR, 0, e])
    is_log_loss = (kind == BINOMIAL) | (kind == MULTINOMIAL)
    for k in range(len(eta) if is_log_loss else 0):
        mean, is_class = point[MEAN, k], y[k]
        for i in range(len(w)):
            if kind == BINOMIAL:
                total += w[i] * min(_log(1 + (mean[i] if is_class[i] else 1 / mean[i])), _LARGEST_LOG_LOSS)
            else:
                total += w[i] * is_class[i] * min(-_log(mean[i]), _LARGEST_LOG_LOSS)
    for i in range(0 if is_log_loss else len(w)):
        value = eta[0, i] if w[i] else 0.0
        if kind == GAUSSIAN:
            total += w[i] * (y[0, i] - value) ** 2
        elif kind == POISSON:
            total += 2 * w[i] * (min(point[MEAN, 0, i], math.exp(LARGEST_ETA)) - y[0, i] * min(value, LARGEST_ETA))
        else:
            total -= 2 * w[i] * y[0, i] * min(max(value, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    return total
