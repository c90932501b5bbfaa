"""Kernels on an upper-triangular factor R, with R'R = H, whose leading `size` rows and columns are in use."""

import numpy as np

from widefit.base import Array
from widefit.jit import summing_helper


@summing_helper
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@summing_helper
def add_multiple(out: Array, factor: float, vector: Array) -> None:
    for i in range(len(out)):
        out[i] += factor * vector[i]


@summing_helper
def solve_transposed(R: Array, size: int, x: Array) -> None:
    for k in range(size):
        x[k] /= R[k, k]
        if x[k] != 0:
            add_multiple(x[k + 1 : size], -x[k], R[k, k + 1 : size])


@summing_helper
def solve(R: Array, size: int, x: Array) -> None:
    """Replace x with inverse(H) x."""
    solve_transposed(R, size, x)
    for k in range(size - 1, -1, -1):
        x[k] = (x[k] - dot(R[k, k + 1 : size], x[k + 1 : size])) / R[k, k]


@summing_helper
def append(R: Array, size: int, products: Array, diagonal: float, least: float) -> float:
    """Border H with `products` and `diagonal`. Returns the squared pivot, which is raised to `least` in R."""
    solve_transposed(R, size, products)
    pivot = diagonal - dot(products[:size], products[:size])
    for k in range(size):
        R[k, size] = products[k]
    R[size, size] = np.sqrt(max(pivot, least))
    return pivot


@summing_helper
def delete(R: Array, size: int, position: int, carry: Array) -> None:
    """Remove one row and column of H. Plane rotations fold the deleted row of R into the rows below it."""
    for j in range(position + 1, size):
        carry[j] = R[position, j]
    for k in range(position):
        row = R[k, position:size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for k in range(position + 1, size):
        length = np.sqrt(R[k, k] ** 2 + carry[k] ** 2)
        cos, sin = R[k, k] / length, carry[k] / length
        old, new, rest = R[k, k:size], R[k - 1, k - 1 : size - 1], carry[k:size]
        for j in range(len(old)):
            new[j], rest[j] = cos * old[j] + sin * rest[j], cos * rest[j] - sin * old[j]
