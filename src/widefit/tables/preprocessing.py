"""Steps that change each sample by itself, so that they learn nothing from other rows; and the axis of a spectrum."""

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import suggestion
from widefit.matrix import Matrix, as_matrix
from widefit.matrix.scaling import standardised

_STEPS = ("snv", "savgol", "log", "log1p")
_NUMBERED = r"^(?P<prefix>\D*)(?P<number>\d+(?:[.,]\d+)?)(?P<unit>\D*(?:cm.?\^?-?1\W?)?)$"
_FEWEST_WAVELENGTHS = 10
_MOST_WAVELENGTHS = 100_000  # Larger tables are arrays or genotypes, whose names are not worth parsing.


def mixes_features(steps: tuple[str, ...]) -> bool:
    """Whether a feature's value after the steps depends on other features."""
    return not set(steps) <= {"log", "log1p"}


def keeps_zeros(steps: tuple[str, ...]) -> bool:
    return set(steps) <= {"log1p"}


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


def _savgol(step: str, X: Array) -> Array:
    from scipy.signal import savgol_filter

    given = step.split(":")[1:]
    try:
        window, order, derivative = [*map(int, given), *(11, 2, 0)[len(given) :]]
        if not 0 <= derivative <= order:
            raise ValueError("the derivative must be from 0 to the order")
        return savgol_filter(X, window, order, derivative, axis=1)
    except ValueError as error:
        form = "Write savgol or savgol:WINDOW:ORDER:DERIVATIVE, as in savgol:11:2:1."
        raise InputError(f"Cannot apply {step!r} to {X.shape[1]} features: {error}. {form}") from error


def _logarithm(step: str, X: Matrix, names: Array) -> Matrix:
    lows = X.range[0]
    if lows.min(initial=1) <= (0 if step == "log" else -1):
        cure = "For counts with zeros, use log1p." if lows.min() == 0 else "Leave the step out, or put it first."
        raise InputError(f"Cannot take {step} of {lows.min():g}, a value of {names[lows.argmin()]!r}. {cure}")
    return as_matrix(np.log(X.dense())) if step == "log" else X.mapped(_log1p)


def _log1p(cells: Array, _rows: Array, _features: Array) -> Array:
    return np.log1p(cells)


def apply_step(step: str, X: Matrix, names: Array) -> Matrix:
    if step.partition(":")[0] == "savgol":
        return as_matrix(_savgol(step, X.dense()))
    if step == "snv":
        return as_matrix(standardised(X.dense()))
    if step not in _STEPS:
        raise InputError(f"--preprocess has no step {step!r}. {suggestion(step, _STEPS)}")
    return _logarithm(step, X, names)
