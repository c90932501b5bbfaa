"""Choosing a working set, and checking that no coordinate outside it has a gradient that exceeds its penalty.

Products in single precision, which take half the time, rule out nearly all coordinates. They carry a bound on their
rounding, and any coordinate that they leave in doubt is checked in double precision.
"""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import summing_helper, summing_kernel
from widefit.models.linear.design import Fold
from widefit.models.linear.nets.problem import Batch

TOLERANCE = 1e-9  # by which share a gradient may exceed its penalty
SINGLE_EPS = 2.0**-24


@summing_helper
def rounding_bound(residual: Array, terms: int) -> float:
    """The most that single precision can change the product with a column of unit length, in any order of summing."""
    squares = 0.0
    for i in range(len(residual)):
        squares += residual[i] * residual[i]
    return np.sqrt(squares) * (terms + 4) * SINGLE_EPS


@summing_kernel
def _find_suspects(
    batch: Batch, products: Array, scale: Array, w1: Array, terms: int, start: int, suspects: Array
) -> tuple[int, int]:
    """The first alpha from `start` on at which some coordinates may violate, and how many it put in `suspects`.

    The count is zero if one violates for certain. `scale` is outputs x features, and zero in the working set.
    """
    p = len(w1)
    for t in range(start, len(batch.l1)):
        limit, count = batch.l1[t], 0
        for output in range(len(scale)):
            row, unit = products[t, output], scale[output]
            margin = rounding_bound(batch.residuals[t, output], terms)
            doubts = 0
            for j in range(p):
                doubts += (abs(row[j]) + margin) * unit[j] > limit
            for j in range(p if doubts else 0):
                if (abs(row[j]) + margin) * unit[j] > limit:
                    if ((abs(row[j]) - margin) * unit[j] - limit * (1 + TOLERANCE)) * w1[j] > batch.floors[t]:
                        return t, 0
                    suspects[count] = output * p + j
                    count += 1
        if count:
            return t, count
    return len(batch.l1), 0


@summing_kernel
def _prioritise(products: Array, l1: Array, valid: int, scale: Array, priority: Array) -> None:
    """Score each coordinate by the largest share of its penalty that its gradient has reached or is heading for.

    That is at the alpha that failed, at the last one, or half a batch further along the line from the middle one.
    """
    last = len(l1) - 1
    failed, middle = min(valid, last), last // 2
    per_failed, per_middle, per_last = 1 / (l1[failed] + 1e-150), 1 / (l1[middle] + 1e-150), 1 / (l1[last] + 1e-150)
    for output in range(len(priority)):
        at_failed, at_middle, at_last = products[failed, output], products[middle, output], products[last, output]
        score = priority[output]
        for j in range(len(scale)):
            now = at_last[j] * per_last
            ahead = 2 * now - at_middle[j] * per_middle
            score[j] = max(abs(now), abs(ahead), abs(at_failed[j]) * per_failed) * scale[j]


class Screen:
    """One fold's view of all the penalised coordinates. `products` are a matrix's `single_products`."""

    def __init__(self, fold: Fold, first_products: Array) -> None:
        self._matrix = fold.design.matrix
        self._terms = self._matrix.most_terms
        self._inverse = fold.columns.inverse
        self._w1 = fold.penalty_weights(1)
        # It turns a product into a gradient over w1, and is zero for a feature that takes no part.
        self._scale = self._inverse * self._matrix.lengths / self._w1
        outputs = len(first_products)
        self._by_coordinate = np.zeros(outputs * (len(self._w1) + 1))  # The intercepts, at the end, stay zero.
        self._priority = self._by_coordinate[:-outputs].reshape(outputs, -1)
        np.multiply(np.abs(first_products), self._scale, out=self._priority)
        self._priority /= self._priority.max() or 1.0

    def count_due(self, active: Array) -> int:
        """Rule out the active coordinates, and count the others whose gradient is heading past its penalty."""
        self._by_coordinate[active] = 0.0
        return int(np.count_nonzero(self._by_coordinate > 1))

    def likeliest(self, count: int) -> Array:
        """About `count` of those others that are likely to be needed next."""
        priority = self._by_coordinate
        chosen = (priority > np.partition(priority, -count)[-count]).nonzero()[0]
        return chosen if len(chosen) else np.flatnonzero((priority == priority.max()) & (priority > 0))  # tied

    def _violates(self, batch: Batch, t: int, coordinates: Array) -> bool:
        outputs, features = np.divmod(coordinates, len(self._w1))
        gradient = self._matrix.products_with(features, batch.residuals[t])[outputs, np.arange(len(features))]
        excess = np.abs(gradient) * self._inverse[features] - batch.l1[t] * self._w1[features] * (1 + TOLERANCE)
        return bool(excess.max() > batch.floors[t])

    def count_valid(self, batch: Batch, products: Array) -> int:
        """How many solutions come before the first that a coordinate outside the working set would change."""
        outside = self._priority  # It is about to be replaced.
        outside[:] = self._scale
        self._by_coordinate[batch.coordinates] = 0.0
        suspects, start = np.empty(outside.size, np.int64), 0
        while True:
            valid, count = _find_suspects(batch, products, outside, self._w1, self._terms, start, suspects)
            if not count or self._violates(batch, valid, suspects[:count]):
                break
            start = valid + 1
        _prioritise(products, batch.l1, valid, self._scale, self._priority)
        if count:  # Their violation may be too small to show in single precision.
            self._by_coordinate[suspects[:count]] += 1.0
        return valid
