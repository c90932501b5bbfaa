"""Products of the working set's columns with vectors over the rows, which are outputs x width.

They take most of a fit's time, which goes into reading the columns. So `single` reads them in single precision.
"""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, summing_helper
from widefit._core.simd import DOUBLES, WIDTH
from widefit.models.linear.nets.newton.table import (
    CARRY,
    FIRST,
    GRADIENT,
    LENGTH,
    OUTPUT,
    SCALE,
    SHIFT,
    SINGLE_SCALE,
    SINGLE_START,
    START,
    W1,
    WorkingColumns,
)
from widefit.models.linear.products import Four, add_four, four_by_two_dots, four_dots, sparse_dot, total


@summing_helper
def _pick(work: WorkingColumns, first: int, stop: int, output: int, least: float) -> int:
    """List the places of one output whose gradient is at least `least` W1, and repeat the last up to a four."""
    count = 0
    for place in range(np.uint64(first), np.uint64(stop)):
        work.picked[np.uint64(count)] = place
        is_near = abs(work.table[GRADIENT, place]) >= least * work.table[W1, place]
        count += (work.indices[OUTPUT, place] == output) & is_near
    for k in range(count, count + 3 if count else 0):
        work.picked[k] = work.picked[count - 1]
    return count


@helper
def _four(values: Array, places: Four) -> Four:
    return values[places[0]], values[places[1]], values[places[2]], values[places[3]]


@helper
def _places(work: WorkingColumns, k: int) -> Four:
    at = np.uint64(k)
    return _four(work.picked, (at, at + np.uint64(1), at + np.uint64(2), at + np.uint64(3)))


@summing_helper
def _round(vector: Array, single: Array) -> float:
    """Returns the vector's total."""
    for i in range(len(vector)):
        single[i] = vector[i]
    return total(vector)


@summing_helper
def _dots(
    work: WorkingColumns, count: int, values: Array, starts: Array, vector: Array, lanes: int, out: Array
) -> None:
    """Of the picked columns, as they are stored."""
    for k in range(0, count if work.is_dense else 0, 4):
        a, b, c, d = places = _places(work, k)
        out[a], out[b], out[c], out[d] = four_dots(values, _four(starts, places), vector, work.n, lanes)
    for place in work.picked[: 0 if work.is_dense else count]:
        out[place] = sparse_dot(values, work.rows, starts[place], work.indices[LENGTH, place], vector)


@summing_helper
def correlate(
    work: WorkingColumns, first: int, stop: int, vectors: Array, out: Array, least: float, single: bool
) -> None:
    """The products of some places' columns with `vectors`, but see `_pick` for `least`."""
    scale, shift = work.table[SINGLE_SCALE if single else SCALE], work.table[SHIFT]
    rounded = work.single_vectors[0, 0]
    for output in range(len(vectors)):
        count = _pick(work, first, stop, output, least)
        if single:
            vector_total = _round(vectors[output], rounded)
            _dots(work, count, work.single_values, work.indices[SINGLE_START], rounded, WIDTH, out)
        else:
            vector_total = total(vectors[output])
            _dots(work, count, work.values, work.indices[START], vectors[output], DOUBLES, out)
        for place in work.picked[:count]:
            out[place] = scale[place] * out[place] + shift[place] * vector_total


@summing_helper
def _paired_dots(
    work: WorkingColumns, count: int, values: Array, starts: Array, vectors: Array, output: int, lanes: int, out: Array
) -> None:
    """`_dots` of dense columns with one output of several `vectors`, two at a time."""
    _, outputs, width = vectors.shape
    for k in range(0, count, 4):
        a, b, c, d = places = _places(work, k)
        for v in range(0, len(vectors), 2):
            pair = (v * outputs + output) * width, ((v + 1) * outputs + output) * width
            first, second = four_by_two_dots(values, _four(starts, places), vectors, pair, work.n, lanes)
            out[v, a], out[v, b], out[v, c], out[v, d] = first
            out[v + 1, a], out[v + 1, b], out[v + 1, c], out[v + 1, d] = second


@summing_helper
def correlate_many(work: WorkingColumns, stop: int, vectors: Array, many: int, out: Array, single: bool) -> None:
    """`correlate` from the first place, for the first `many` vectors. An odd number takes the next one along."""
    if not work.is_dense or many == 1:
        for v in range(many):
            correlate(work, FIRST, stop, vectors[v], out[v], 0.0, single)
        return
    scale, shift, totals = work.table[SINGLE_SCALE if single else SCALE], work.table[SHIFT], work.table[CARRY]
    vectors, rounded = vectors[: many + many % 2], work.single_vectors[: many + many % 2]
    for output in range(vectors.shape[1]):
        count = _pick(work, FIRST, stop, output, 0.0)
        for v in range(many):
            totals[v] = _round(vectors[v, output], rounded[v, 0])
        if single:
            _paired_dots(work, count, work.single_values, work.indices[SINGLE_START], rounded, FIRST, WIDTH, out)
        else:
            _paired_dots(work, count, work.values, work.indices[START], vectors, output, DOUBLES, out)
        for v in range(many):
            for place in work.picked[:count]:
                out[v, place] = scale[place] * out[v, place] + shift[place] * totals[v]


@summing_helper
def _add_stored(work: WorkingColumns, place: int, values: Array, start: int, factor: float, out: Array) -> None:
    column, rows = values[start : start + work.indices[LENGTH, place]], work.rows[0 if work.is_dense else start :]
    multiple = out.dtype.type(factor)
    for i in range(len(column) if work.is_dense else 0):
        out[i] += multiple * column[i]
    for k in range(0 if work.is_dense else len(column)):
        out[np.uint32(rows[k])] += multiple * column[k]


@summing_helper
def add_column(work: WorkingColumns, place: int, factor: float, out: Array) -> None:
    row, shift = out[work.indices[OUTPUT, place]], factor * work.table[SHIFT, place]
    _add_stored(work, place, work.values, work.indices[START, place], factor * work.table[SCALE, place], row)
    for i in range(work.n):
        row[i] += shift


@summing_helper
def _sum(
    work: WorkingColumns, count: int, values: Array, starts: Array, factors: Array, lanes: int, out: Array
) -> None:
    """Of the picked columns, as they are stored, times their factors."""
    for i in range(work.n):
        out[i] = 0.0
    in_fours = count & -4 if work.is_dense else 0
    for k in range(0, in_fours, 4):
        places = _places(work, k)
        add_four(out, _four(factors, places), values, _four(starts, places), work.n, lanes)
    for place in work.picked[in_fours:count]:
        _add_stored(work, np.int64(place), values, starts[place], factors[place], out)


@summing_helper
def combine(work: WorkingColumns, stop: int, factors: Array, out: Array, single: bool) -> None:
    """Set `out` to the sum of the first columns times their factors."""
    scale, shift = work.table[SINGLE_SCALE if single else SCALE], work.table[SHIFT]
    scaled, rounded = work.table[CARRY], work.single_vectors[0, 0]
    for output in range(len(out)):
        row, count = out[output], _pick(work, FIRST, stop, output, 0.0)
        level = 0.0
        for place in work.picked[:count]:
            scaled[place] = factors[place] * scale[place]
            level += factors[place] * shift[place]
        if single:
            _sum(work, count, work.single_values, work.indices[SINGLE_START], scaled, WIDTH, rounded)
        else:
            _sum(work, count, work.values, work.indices[START], scaled, DOUBLES, row)
        for i in range(work.n):
            row[i] = level + (rounded[i] if single else row[i])
