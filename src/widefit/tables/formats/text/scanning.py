"""The kernel that splits a block of lines into cells and reads the short numbers among them.

A number of at most 18 digits is a whole number that int64 holds, over a power of ten that float64 holds exactly. Any
other number, and any word, is set aside as a string.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from widefit._core.arrays import Array
from widefit._core.jit import helper, kernel

_NEWLINE, _SPACE, _ZERO, _PLUS, _MINUS, _POINT, _LOWER_E, _UPPER_E, _N, _A = b"\n 0+-.eENA"
_MOST_DIGITS = 18
_LARGEST_EXACT = 2**53
_MARGIN = 1e-12  # far above the rounding of a correction, which is 2e-16 of it
_POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])
_ONE = np.uint64(1)  # Unsigned positions spare the test for a negative index.
IRREGULAR = -1


class Strings(NamedTuple):
    """Cells that were set aside, laid out as Arrow lays out strings."""

    filled: Array  # one number: how many there are
    places: Array
    offsets: Array
    characters: Array

    @classmethod
    def for_block(cls, size: int) -> Strings:
        return cls(
            np.zeros(1, np.int64), np.empty(size, np.int64), np.zeros(size + 1, np.int64), np.empty(size, np.uint8)
        )


@helper
def _set_aside(strings: Strings, place: int, data: Array, start: int, stop: int, mark: int) -> None:
    k = strings.filled[0]
    offset = np.uint64(strings.offsets[k])
    if k == len(strings.places) or offset + stop - start > len(strings.characters):
        raise IndexError("There is no room for more strings.")
    for i in range(stop - start):
        character = data[start + np.uint64(i)]
        strings.characters[offset + np.uint64(i)] = _POINT if character == mark else character
    strings.places[k] = place
    strings.offsets[k + 1] = offset + stop - start
    strings.filled[0] = k + 1


@helper
def _digits(data: Array, at: Any, value: Any) -> tuple[Any, Any]:
    """Appends the digits that follow to a value, and returns where they end. Too many wrap around, and are not used."""
    while np.uint8(data[at] - _ZERO) <= 9:
        value = value * 10 + np.int64(data[at]) - _ZERO
        at += _ONE
    return at, value


@intrinsic
def _fused_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda context, builder, signature, arguments: builder.fma(*arguments)


@helper
def _quotient(whole: int, divisor: float) -> float:
    """Correctly rounded, or infinity if it is too near the middle of two floats to be sure."""
    rounded = float(whole)
    quotient = rounded / divisor
    if whole <= _LARGEST_EXACT:
        return quotient
    remainder = _fused_multiply_add(-quotient, divisor, rounded) + (whole - np.int64(rounded))
    correction = remainder / divisor
    value = quotient + correction * (1 - _MARGIN)
    return value if value == quotient + correction * (1 + _MARGIN) else np.inf


@helper
def _number(data: Array, start: int, mark: int) -> tuple[int, float]:
    """Where the number that starts here ends, and its value: NaN if there is none, and infinity if it is long."""
    negative = data[start] == _MINUS
    first = start + np.uint64(negative | (data[start] == _PLUS))
    at, whole = _digits(data, first, 0)
    count = np.int64(at - first)
    power = np.int64(0)
    if data[at] == mark:
        point = at + _ONE
        at, whole = _digits(data, point, whole)
        power = -np.int64(at - point)
        count -= power
    if count == 0:
        return start, np.nan
    if data[at] == _LOWER_E or data[at] == _UPPER_E:
        sign = data[at + _ONE]
        first = at + _ONE + np.uint64((sign == _MINUS) | (sign == _PLUS))
        at, exponent = _digits(data, first, 0)
        if at == first:
            return start, np.nan
        power += 999 if at - first > 3 else -exponent if sign == _MINUS else exponent
    if count > _MOST_DIGITS or power > 0 or -power >= len(_POWERS_OF_TEN):
        return at, np.inf
    value = _quotient(whole, _POWERS_OF_TEN[np.uint64(-power)])
    return at, value if value == np.inf else value * (1 - 2 * negative)


@kernel
def scan(data: Array, separator: int, mark: int, verbatim: Array, numbers: Array, long: Strings, text: Strings) -> int:
    """Fills `numbers` by rows, and returns how many cells there are; or IRREGULAR for a blank or ragged line.

    The block ends with a newline. `mark` is the decimal mark. `verbatim` has a flag for each column, whose cells all go
    to `text`. Elsewhere NA, the commonest word, is not kept.
    """
    if len(data) and data[len(data) - 1] != _NEWLINE:  # Nothing else stops the loops below.
        raise IndexError("The block does not end with a newline.")
    if len(numbers) < len(data):  # A cell takes at least a byte.
        raise IndexError("There is no room for the numbers.")
    at, place = np.uint64(0), 0
    padding = _SPACE if separator != _SPACE else -1
    while at < np.uint64(len(data)):
        filled = False
        for column in range(len(verbatim)):
            while data[at] == padding:
                at += _ONE
            start = at
            stop, value = _number(data, start, mark)
            at = stop
            while data[at] != separator and data[at] != _NEWLINE:
                if data[at] != padding:
                    stop, value = at + _ONE, np.nan
                at += _ONE
            if (data[at] == _NEWLINE) != (column == len(verbatim) - 1):
                return IRREGULAR
            at += _ONE
            filled |= stop > start
            if verbatim[column] or not value < np.inf:
                is_na = stop - start == 2 and data[start] == _N and data[start + _ONE] == _A
                is_long = value == np.inf and not verbatim[column]
                if is_long or (stop > start and (verbatim[column] or not is_na)):
                    _set_aside(long if is_long else text, place, data, start, stop, mark if is_long else -1)
            numbers[np.uint64(place)] = value
            place += 1
        if not filled:
            return IRREGULAR
    return place
