"""A least-squares fit on a subset of the columns that can add, drop and swap a feature without refitting."""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import summing_kernel
from widefit.models.linear.design import Columns
from widefit.models.linear.products import add_multiple, dot

DEPENDENT = 1e-11  # a column with less squared length than this outside the span lies in it
PERFECT = 1e-22  # a smaller share of the sum of squares left over is rounding


@summing_kernel
def _reflect(rows: Array, normal: Array, scratch: Array) -> None:
    """rows -= normal (normal' rows)"""
    for j in range(len(scratch)):
        scratch[j] = 0.0
    for k in range(len(rows)):
        add_multiple(scratch, normal[k], rows[k])
    for k in range(len(rows)):
        add_multiple(rows[k], -normal[k], scratch)


@summing_kernel
def _take_up(
    vector: Array, products: Array, along: float, sign: float, residual: Array, gradient: Array, outside: Array
) -> None:
    add_multiple(residual, -sign * along, vector)
    for j in range(len(products)):
        gradient[j] -= sign * along * products[j]
        outside[j] -= sign * products[j] ** 2


@summing_kernel
def _best_swap(
    directions: Array, products: Array, loss: Array, gradient: Array, outside: Array, column: Array, least: float
) -> tuple[int, int]:
    """The member and the outsider whose exchange lowers the sum of squares the most, and by more than `least`.

    Dropping member i frees directions[i] of the basis, along which the target has loss[i]. A column has at most
    1 - outside of its squared length there, which rules out most columns without looking at them.
    """
    best, out, into, cheapest = least, -1, -1, np.inf
    for i in range(len(loss)):
        cheapest = min(cheapest, abs(loss[i]))
    for j in range(len(gradient)):
        shortfall = cheapest**2 * outside[j] - gradient[j] ** 2
        if outside[j] > 2 or (shortfall > 0 and shortfall**2 > 4 * (gradient[j] * cheapest) ** 2 * (1 - outside[j])):
            continue
        for k in range(len(loss)):
            column[k] = products[k, j]
        for i in range(len(loss)):
            freed = dot(directions[i], column)
            length = outside[j] + freed**2
            gain = (gradient[j] + loss[i] * freed) ** 2 / (length + DEPENDENT) - loss[i] ** 2
            if gain > best and length > DEPENDENT:
                best, out, into = gain, i, j
    return out, into


class Span:
    """The members' columns are factorised as an orthonormal basis times a matrix, whose inverse is kept."""

    def __init__(self, columns: Columns, most: int, seed: int) -> None:
        n, p = columns.matrix.shape
        self._columns, self.members = columns, list[int]()
        self._basis, self._products, self._inverse = np.empty((most, n)), np.empty((most, p)), np.zeros((most, most))
        self._along, self._scratch = np.empty(most), np.empty(max(n, p))
        self.gradient = columns.correlate(columns.target)  # of each column with the residual
        lengths: Array = (columns.inverse > 0) - (columns.correlate(columns.basis[1:]) ** 2).sum(axis=0)
        # The squared length of each column outside the span. A trace of noise decides between duplicates.
        self._outside = np.where(lengths > DEPENDENT, lengths + 1e-13 * np.random.default_rng(seed).random(p), np.inf)
        self._residual = columns.target.copy()

    @property
    def rss(self) -> float:
        return float(self._residual @ self._residual)

    def beta(self) -> Array:
        k = len(self.members)
        return self._inverse[:k, :k] @ self._along[:k]

    def _shift(self, k: int, sign: float) -> None:
        """Bring the k-th basis vector into the span, or take it out."""
        _take_up(self._basis[k], self._products[k], self._along[k], sign, self._residual, self.gradient, self._outside)

    def add(self, j: int) -> bool:
        """Returns False, and changes nothing, if the column lies in the span."""
        k, vector = len(self.members), self._columns.take(np.array([j]))[0]
        inside = np.zeros(k)
        for _ in range(2):  # The second pass removes what rounding left of the first.
            inside += (step := self._basis[:k] @ vector)
            vector = self._columns.project(vector - step @ self._basis[:k])
        length = np.linalg.norm(vector)
        if length**2 <= DEPENDENT / 10:
            return False
        self._basis[k], self._inverse[k, :k], self._inverse[k, k] = vector / length, 0.0, 1 / length
        self._inverse[:k, k] = self._inverse[:k, :k] @ inside / -length
        self._products[k], self._along[k] = self._columns.correlate(self._basis[k]), self._basis[k] @ self._residual
        self._shift(k, 1.0)
        self.members.append(j)
        return True

    def drop(self, position: int) -> None:
        """A reflection turns the direction that only this member gives into the last basis vector."""
        k = len(self.members)
        normal = self._inverse[position, :k] / np.linalg.norm(self._inverse[position, :k])
        normal[-1] += np.copysign(1.0, normal[-1])
        normal *= np.sqrt(2) / np.linalg.norm(normal)
        for rows in (self._basis[:k], self._products[:k], self._along[:k].reshape(k, 1)):
            _reflect(rows, normal, self._scratch[: rows.shape[1]])
        self._inverse[:k, :k] -= np.outer(self._inverse[:k, :k] @ normal, normal)
        self._inverse[position], self.members[position] = self._inverse[k - 1], self.members[-1]
        self.members.pop()
        self._shift(k - 1, -1.0)

    def best_addition(self) -> tuple[int, float]:
        """The column that lowers the sum of squares the most, and by how much; 0 if none is left."""
        gains = self.gradient**2 / np.where(self._outside > DEPENDENT, self._outside, np.inf)
        j = int(gains.argmax())
        return j, float(gains[j])

    def add_best(self) -> bool:
        j, gain = self.best_addition()
        return gain > 0 and self.rss > PERFECT and self.add(j)

    def _freed_directions(self) -> Array:
        inverse = self._inverse[: len(self.members), : len(self.members)]
        return inverse / np.sqrt((inverse * inverse).sum(axis=1, keepdims=True))

    def cheapest_drop(self) -> tuple[int, float]:
        """The position of the member whose loss raises the sum of squares the least, and by how much."""
        costs = (self._freed_directions() @ self._along[: len(self.members)]) ** 2
        return int(costs.argmin()), float(costs.min())

    def swap_until_stable(self) -> None:
        """Exchange a member for an outsider for as long as that helps."""
        while (k := len(self.members)) and (before := self.rss) > PERFECT:
            directions = self._freed_directions()
            loss = directions @ self._along[:k]
            position, j = _best_swap(
                directions, self._products, loss, self.gradient, self._outside, self._scratch, 1e-9 * before
            )
            if position < 0:
                return
            leaving = self.members[position]
            self.drop(position)
            if not self.add(j):
                self.add(leaving)
            if self.rss >= before * (1 - 1e-10):
                return
