"""Inner products and sums of rows, for kernels.

Rows taken four at a time share their loads of the other vector. They lie at offsets in one array, and are read in
whole cache lines, so they and the vector must be padded.
"""

from typing import Any

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, summing_helper
from widefit._core.simd import load, multiply_add, store, totals, zeros_for

Four = tuple[Any, Any, Any, Any]


@summing_helper
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@summing_helper
def weighted_dot(one: Array, other: Array, weights: Array) -> float:
    result = 0.0
    for k in range(len(one)):
        result += weights[k] * one[k] * other[k]
    return result


@summing_helper
def total(values: Array) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@helper
def sparse_dot(values: Array, rows: Array, start: int, length: int, vector: Array) -> float:
    k, stop = np.uint64(start), np.uint64(start + length)
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    a = b = c = d = vector.dtype.type(0)  # Separate sums do not wait for each other.
    while k + three < stop:
        a += values[k] * vector[np.uint32(rows[k])]
        b += values[k + one] * vector[np.uint32(rows[k + one])]
        c += values[k + two] * vector[np.uint32(rows[k + two])]
        d += values[k + three] * vector[np.uint32(rows[k + three])]
        k += four
    for rest in range(k, stop):
        a += values[rest] * vector[np.uint32(rows[rest])]
    return (a + b) + (c + d)


@summing_helper
def first_to_vanish(beta: Array, direction: Array, sign: Array, limit: Array, length: float) -> tuple[float, int]:
    """How far a step can go, up to `length`, before a coefficient reaches zero; and whose it is, or -1.

    Copies of a column reach zero together, and rounding may leave them just past it. From there they may not move.
    """
    crossing, blocking = 0, -1
    for k in range(len(beta)):
        limit[k] = max(-beta[k] / direction[k], 0.0) if direction[k] * sign[k] < 0 else np.inf
        crossing += limit[k] <= length
    for k in range(len(beta) if crossing else 0):
        if limit[k] <= length:
            length, blocking = limit[k], k
    return length, blocking


@summing_helper
def add_multiple(out: Array, factor: float, vector: Array) -> None:
    for i in range(len(out)):
        out[i] += factor * vector[i]


@helper
def four_dots(rows: Array, starts: Four, vector: Array, length: int, lanes: int) -> Four:
    a = b = c = d = zeros_for(vector)
    for i in range(0, length, lanes):
        x = load(vector, i)
        a, b = multiply_add(load(rows, starts[0] + i), x, a), multiply_add(load(rows, starts[1] + i), x, b)
        c, d = multiply_add(load(rows, starts[2] + i), x, c), multiply_add(load(rows, starts[3] + i), x, d)
    return totals(a, b, c, d)


@helper
def four_by_two_dots(
    rows: Array, starts: Four, vectors: Array, pair: tuple[Any, Any], length: int, lanes: int
) -> tuple[Four, Four]:
    """The products of four rows with two vectors, which takes fewer loads than `four_dots` twice."""
    a = b = c = d = e = f = g = h = zeros_for(rows)
    for i in range(0, length, lanes):
        x, y = load(vectors, pair[0] + i), load(vectors, pair[1] + i)
        r, s = load(rows, starts[0] + i), load(rows, starts[1] + i)
        t, u = load(rows, starts[2] + i), load(rows, starts[3] + i)
        a, b, c, d = multiply_add(r, x, a), multiply_add(s, x, b), multiply_add(t, x, c), multiply_add(u, x, d)
        e, f, g, h = multiply_add(r, y, e), multiply_add(s, y, f), multiply_add(t, y, g), multiply_add(u, y, h)
    return totals(a, b, c, d), totals(e, f, g, h)


@helper
def add_four(out: Array, factors: Four, rows: Array, starts: Four, length: int, lanes: int) -> None:
    for i in range(0, length, lanes):
        x = multiply_add(load(rows, starts[0] + i), factors[0], load(out, i))
        x = multiply_add(load(rows, starts[1] + i), factors[1], x)
        x = multiply_add(load(rows, starts[2] + i), factors[2], x)
        store(out, i, multiply_add(load(rows, starts[3] + i), factors[3], x))
