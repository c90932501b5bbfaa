"""The terms that one step of a chain chooses among: from sites to settings and basis functions.

A site is a shape and two features, which are the same for a shape on one. Of a site's settings only the few that
correlate best with the residual are scored exactly, except at the site of the term that the step took out.
"""

import math

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, kernel, summing_helper
from widefit.models.additive.axes import LINEAR
from widefit.models.additive.shapes import (
    BENT_PRODUCT,
    CORNER,
    CREASE,
    GATE,
    HINGE,
    SHAPES,
    SPARE_ROWS,
    STEP,
    WAVE,
    write_basis,
)

# The columns of the table of candidates. VARIANCE is the sum of the basis functions' variances.
SITE, START, WIDTH, FIRST, SECOND, VARIANCE, PRIOR = range(7)
COLUMNS = 7
_KEPT_SETTINGS = 3
_FEWEST_ON_A_SIDE = 5  # A bend with fewer rows on one side is a line on the training rows, and a guess beyond them.
# How finely one step searches. A step in the target needs its cut exactly, and a bend only roughly.
_STEP_CUTS, _BEND_CUTS, _CORNER_CUTS = 48, 12, 6
_FEW_TRIES, _MANY_TRIES, _LARGEST_MOVE = 10, 18, 0.8
_NEAR = 11  # settings tried around the current one
_WIDTH, _LEAST_VALUES, _SETTINGS, _ORDERED = (
    np.array([int(getattr(SHAPES[code], field)) for code in range(len(SHAPES))])
    for field in ("width", "least_values", "settings", "ordered")
)


@helper
def _jitter(chance: float, k: int) -> float:
    """Numbers from -1 to 1 for k = 0, 1, ..., all from one uniform draw."""
    value = chance * (k + 3.0) * (k + 1009.0)
    return 2 * (value - math.floor(value)) - 1


@helper
def _some_cuts(cuts: Array, count: int, most: int, current: float, chance: float, out: Array) -> int:
    """Write the cuts near the current one, unless that is NaN, then at most `most` evenly spaced ones."""
    stride = (count + most - 1) // most
    if _NEAR + most > len(out):
        raise IndexError("There is no room for the cuts.")
    written = 0
    if stride > 1 and not math.isnan(current):
        at = 0
        while at < count - 1 and cuts[at] < current:
            at += 1
        for k in range(_NEAR if stride > 4 else 5):
            near = at + (k - 2 if k < 5 else int(stride * _jitter(chance, k)))
            if 0 <= near < count:
                out[written] = cuts[near]
                written += 1
    at = int(chance * stride)
    while at < count:
        out[written] = cuts[at]
        written += 1
        at += stride
    return written


@helper
def _cut_settings(shape: int, cuts: Array, counts: Array, a: int, b: int, now: Array, chance: float, out: Array) -> int:
    """A new corner tries a grid of both its cuts. One that is in the model moves a cut at a time."""
    is_new = math.isnan(now[0])
    most = _STEP_CUTS if shape == STEP else _CORNER_CUTS if shape == CORNER and is_new else _BEND_CUTS
    first = _some_cuts(cuts[a], counts[a], most, now[0], chance, out[2])
    second = _some_cuts(cuts[b], counts[b], most, now[1], chance, out[3]) if shape == CORNER else 0
    count = first * second if shape == CORNER and is_new else first + second
    for k in range(count):
        if shape != CORNER:
            out[0, k], out[1, k] = out[2, k], 0.0
        elif is_new:
            out[0, k], out[1, k] = out[2, k // second], out[3, k % second]
        else:
            out[0, k], out[1, k] = (out[2, k], now[1]) if k < first else (now[0], out[3, k - first])
    return count


@helper
def _moved(value: float, k: int, count: int, chance: float, draw: int) -> float:
    """The first of `count` tries stays, and the others move by amounts from _LARGEST_MOVE down to a 150th of it."""
    return value + (_LARGEST_MOVE * math.exp(-5.0 * k / count) * _jitter(chance, draw) if k else 0.0)


@helper
def _settings(shape: int, cuts: Array, counts: Array, a: int, b: int, now: Array, chance: float, out: Array) -> int:
    """Write settings to try as the columns of out[:2], and count them. `now` is the current setting, or NaN."""
    if shape in (STEP, HINGE, GATE, CORNER):
        return _cut_settings(shape, cuts, counts, a, b, now, chance, out)
    is_new, count = math.isnan(now[0]), 1
    out[0, 0] = out[1, 0] = 0.0
    if shape == BENT_PRODUCT:
        count = 8  # Each factor has one of three axes, and two plain ones are the PRODUCT.
        for k in range(count):
            out[0, k], out[1, k] = (k + 1) // 3, (k + 1) % 3
    elif shape == WAVE:
        count = _MANY_TRIES if is_new else _FEW_TRIES
        for k in range(count):  # A new wave tries frequencies from 0.8 to about 10.
            out[0, k] = 0.8 + 0.5 * (k + chance) if is_new else max(_moved(now[0], k, count, chance, k), 0.5)
            out[1, k] = 0.0
    elif shape == CREASE:
        count = _FEW_TRIES if is_new else _MANY_TRIES
        for k in range(count):  # A new crease tries both diagonals, at five places from -1.4 to 1.4.
            out[0, k] = 2 * (k // 5) - 1 if is_new else _moved(now[0], k, count, chance, k)
            out[1, k] = 0.7 * (k % 5 - 2) if is_new else _moved(now[1], k, count, chance, k + count)
    return count


@summing_helper
def _is_lopsided(shape: int, a: Array, b: Array, first: float, second: float) -> bool:
    slope, other_slope, cut = (1.0, 0.0, first) if shape == HINGE else (first, 1.0, second)
    above = 0
    for i in range(len(a)):
        above += slope * a[i] + other_slope * b[i] > cut
    return min(above, len(a) - above) < _FEWEST_ON_A_SIDE


@summing_helper
def _variance_and_fit(basis: Array, width: int, gradient: Array) -> tuple[float, float]:
    """The sum of the functions' variances, and how much of the gradient they would explain one at a time."""
    n = len(gradient)
    variance = fit = 0.0
    for k in range(width):
        total = squares = along = 0.0
        for i in range(n):
            total += basis[k, i]
            squares += basis[k, i] * basis[k, i]
            along += basis[k, i] * gradient[i]
        own = squares / n - (total / n) * (total / n)
        if own > 1e-12 * squares / n + 1e-18:
            variance += own
            fit += along * along / own
    return variance, fit


@kernel
def write_candidates(
    sites: Array,
    slots: Array,
    axes: Array,
    cuts: Array,
    counts: Array,
    current: Array,
    chance: float,
    gradient: Array,
    scratch: Array,
    table: Array,
    bases: Array,
) -> tuple[int, int]:
    """Fill a row of `table` and some of `bases` for each candidate, and count the rows of both.

    current[0] is the setting of the first site's term, and NaN if no term was taken out; current[1] is NaN.
    PRIOR is the log of the setting's share of its site's chance.
    """
    candidates = rows = 0
    for site in range(len(sites)):
        shape, a, b = sites[site, 0], slots[sites[site, 1]], slots[sites[site, 2]]
        if (counts[a] if _ORDERED[shape] else max(counts[a], counts[b])) + 1 < _LEAST_VALUES[shape]:
            continue
        now = current[min(site, 1)]
        count = _settings(shape, cuts, counts, a, b, now, (_jitter(chance, site) + 1) / 2, scratch)
        kept = min(count, _KEPT_SETTINGS) if math.isnan(now[0]) else count
        width, fits = _WIDTH[shape], scratch[2]
        if rows + kept * width + SPARE_ROWS + 2 > len(bases) or candidates + kept > len(table):
            continue
        screened = count if kept < count else 0
        for turn in range(screened + kept):  # First each setting is screened, if need be; then the best are written.
            k = turn
            if 0 < screened <= turn:
                k = 0
                for other in range(count):
                    k = other if fits[other] > fits[k] * (1 + 1e-7) else k
            first, second = scratch[0, k], scratch[1, k]
            write_basis(shape, axes[a], axes[b], first, second, bases[rows:])
            variance, fit = _variance_and_fit(bases[rows:], width, gradient)
            if shape in (HINGE, CREASE) and _is_lopsided(shape, axes[a, LINEAR], axes[b, LINEAR], first, second):
                variance = fit = 0.0
            fits[k] = fit if turn < screened else -1.0
            if turn >= screened and variance > 0:
                row = table[candidates]
                row[SITE], row[START], row[WIDTH], row[FIRST], row[SECOND] = site, rows, width, first, second
                row[VARIANCE] = variance
                row[PRIOR] = -math.log(max(_SETTINGS[shape], count))
                candidates += 1
                rows += width
    return candidates, rows
