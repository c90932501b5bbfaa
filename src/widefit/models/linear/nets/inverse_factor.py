"""Kernels on a lower-triangular L with L'L = inverse(H), as rows and columns of H come and go.

Unlike a Cholesky factor, it solves a system in one pass whose rows do not wait for each other. The rows are packed,
each padded with zeros to whole cache lines; those past the `size` in use are zero.
"""

from typing import Any

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, summing_helper
from widefit._core.simd import DOUBLES, load, multiply_add, store, where, zeros_for
from widefit.models.linear.products import add_four, four_dots

TOGETHER = 8  # new rows that share a pass over the old ones, which is what a large factor spends its time on
_LANE = np.arange(float(DOUBLES))


def packed_length(size: int) -> int:
    return (size + 2 * DOUBLES) ** 2 // 2


@helper
def most_entrants(size: int) -> int:
    """How many coordinates should join at once. Of many correlated violators, most would soon leave again."""
    return TOGETHER + size // 8


@helper
def row_start(k: int) -> int:
    """Rows come in runs of eight, and those of the m-th run take m cache lines each."""
    lines = (k >> 3) + 1
    return DOUBLES * lines * (4 * (lines - 1) + (k & 7))


@helper
def _add_rows(L: Array, k: int, x: Array, out: Array) -> float:
    """Add to `out` the share of inverse(H) x that comes from rows k to k + 3. Returns their share of x' out."""
    first, length = row_start(k), (k | 7) + 1
    starts = first, first + length, first + 2 * length, first + 3 * length
    a, b, c, d = four_dots(L, starts, x, length, DOUBLES)
    add_four(out, (a, b, c, d), L, starts, length, DOUBLES)
    return (a * a + b * b) + (c * c + d * d)


@summing_helper
def solve(L: Array, size: int, x: Array, out: Array) -> float:
    """Set out = inverse(H) x, and return x' out."""
    for i in range(0, size, DOUBLES):
        store(out, i, zeros_for(out))
    quadratic_form = 0.0
    for k in range(0, size, 4):
        quadratic_form += _add_rows(L, k, x, out)
    return quadratic_form


@summing_helper
def append(L: Array, size: int, borders: Array, solved: Array, pivots: Array, least: float) -> None:
    """Border H with some rows, each up to its diagonal. `pivots` gets the squared pivots, raised to `least` in L.

    One pass over the old rows of L serves all the borders. `solved` is scratch space like `borders`.
    """
    count, shared = len(borders), size & -4
    if row_start((size + count + 7) & -8) + DOUBLES > len(L):  # Readers take whole runs of rows, and a vector more.
        raise IndexError("The factor has no room for more rows.")
    for b in range(count):
        pivots[b] = borders[b, size + b]
        for i in range(0, size + b, DOUBLES):
            store(solved[b], i, zeros_for(L))
    for k in range(0, shared, 4):
        for b in range(count):
            pivots[b] -= _add_rows(L, k, borders[b], solved[b])
    for b in range(count):
        for k in range(shared, size + b, 4):
            pivots[b] -= _add_rows(L, k, borders[b], solved[b])
        scale, row = 1 / np.sqrt(max(pivots[b], least)), row_start(size + b)
        for i in range(0, size + b, DOUBLES):
            store(L, row + i, load(solved[b], i) * -scale)
        L[row + size + b] = scale


@helper
def clear(L: Array, start: int, stop: int) -> None:
    for i in range(row_start(start), row_start(stop), DOUBLES):
        store(L, i, zeros_for(L))


@helper
def _without(L: Array, k: int, i: int, position: int) -> Any:
    """The numbers from i on of row k, once it has lost its entry at `position`."""
    index, at = load(_LANE, 0) + i, row_start(k) + i
    return where(index <= position - 1, load(L, at), where(index <= k - 1, load(L, at + 1), 0.0))


@summing_helper
def delete(L: Array, size: int, position: int, carry: Array) -> None:
    """Remove one row and column of H. Plane rotations gather that column of L into one row, which is dropped."""
    for i in range(0, size, DOUBLES):
        store(carry, i, load(L, row_start(position) + i) if i <= position else zeros_for(L))
    gathered, carry[position] = carry[position], 0.0
    squares = gathered * gathered
    for k in range(position + 1, size):
        entry, new = L[row_start(k) + position], row_start(k - 1)
        squares += entry * entry
        length = np.sqrt(squares)
        cos, sin, gathered = gathered / length, entry / length, length
        for i in range(0, k, DOUBLES):
            row, carried = _without(L, k, i, position), load(carry, i)
            store(L, new + i, multiply_add(row, cos, carried * -sin))
            store(carry, i, multiply_add(row, sin, carried * cos))
    clear(L, size - 1, size)
