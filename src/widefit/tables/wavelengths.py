"""The axis of a spectrum, from its features' names."""

import numpy as np
import pandas as pd

from widefit._core.arrays import Array

_NUMBERED = r"^(?P<prefix>\D*)(?P<number>\d+(?:[.,]\d+)?)(?P<unit>\D*(?:cm.?\^?-?1\W?)?)$"
_FEWEST_WAVELENGTHS = 10
_MOST_WAVELENGTHS = 100_000  # Larger tables are arrays or genotypes, whose names are not worth parsing.


def numbers_in(names: Array) -> Array:
    """The number in each name of the commonest form, such as 1100 or X1100.5nm; NaN unless most names have it."""
    numbers = np.full(len(names), np.nan)
    if not _FEWEST_WAVELENGTHS <= len(names) <= _MOST_WAVELENGTHS:
        return numbers
    parts = pd.Series(names, dtype="string").str.extract(_NUMBERED).dropna()
    forms = parts.prefix + "\0" + parts.unit
    if len(parts):
        parts = parts[forms == forms.mode()[0]]
    if len(parts) >= 0.8 * len(names):
        numbers[parts.index] = parts.number.str.replace(",", ".").astype(float)
    return numbers


def wavelengths(names: Array) -> Array:
    """`numbers_in` the names, if they are spaced as an instrument's axis is, and do not just count the columns."""
    numbers = numbers_in(names)
    axis = np.sort(numbers[~np.isnan(numbers)])
    if len(axis):
        # An axis that is even in wavenumber is uneven in wavelength, by a few times over a usual range.
        narrow, wide = np.quantile(np.diff(axis), [0.1, 0.9])
        counts = axis[0] <= 1 and narrow == wide == 1
        if 0 < wide <= 6 * narrow and not counts:
            return numbers
    return np.full(len(names), np.nan)


def spectral_order(names: Array, steps: tuple[str, ...]) -> Array:
    """The columns, with wavelengths that are out of order (as when sorted as text) put in order."""
    axis = (numbers_in if any(step.startswith("savgol") for step in steps) else wavelengths)(names)
    order, places = np.arange(len(names)), np.flatnonzero(~np.isnan(axis))
    if not np.all(np.diff(axis[places]) <= 0):
        order[places] = places[np.argsort(axis[places], kind="stable")]
    return order
