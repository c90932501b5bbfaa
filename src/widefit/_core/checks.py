"""Checks of parameters and inputs, whose errors name the cause."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, check_array

from widefit._core.arrays import Array
from widefit._core.errors import InputError, ParameterError


def require_finite(X: Any) -> Any:
    """A sum of squares reads the cells at the speed of memory, and is finite for all but bad or huge values."""
    if not (
        isinstance(X, np.ndarray)
        and X.flags.forc
        and X.dtype.kind == "f"
        and math.isfinite(np.vdot(cells := X.ravel("K"), cells))
    ):
        assert_all_finite(X, input_name="X")
    return X


def checked_weights(sample_weight: ArrayLike | None, n: int) -> Array:
    if sample_weight is None:
        return np.ones(n)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight")
    if weights.shape != (n,):
        raise InputError(f"sample_weight has shape {weights.shape}; it needs one weight for each of the {n} rows.")
    if weights.min() < 0:
        raise InputError("sample_weight holds a negative weight.")
    if not weights.any():
        raise InputError("Every weight in sample_weight is zero; at least one must be positive.")
    return weights


def require_weighted_event(y: Array, weights: Array) -> None:
    if not weights[y[:, 1] > 0].any():
        raise InputError("Every event has a sample_weight of zero, so only censored times count. Weight some events.")


def require_time_and_event(shape: tuple[int, ...]) -> None:
    if shape[1:] != (2,):
        entry = " Delayed entry, as in start, stop and event, is not supported." if shape[1:] == (3,) else ""
        raise InputError(f"A survival y needs two columns, time and event, and this one has shape {shape}.{entry}")


def group_codes(groups: ArrayLike | None, n: int) -> Array | None:
    """Group labels of any type as integers 0, 1, ..., in order of first appearance."""
    if groups is None:
        return None
    import pandas as pd

    labels = np.asarray(groups)
    if labels.shape != (n,):
        raise InputError(f"groups has shape {labels.shape}; it needs one label for each of the {n} rows.")
    codes = pd.factorize(labels)[0]
    if codes.min() < 0:
        raise InputError(f"groups has no label for row {codes.argmin()}.")
    return codes


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ParameterError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def real_number(name: str, value: Any, least: float = 0.0, most: float = np.inf) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else np.nan
    if not (np.isfinite(number) and least <= number <= most):
        span = f"of at least {least:g}" if np.isinf(most) else f"from {least:g} to {most:g}"
        raise ParameterError(f"{name} must be a number {span}, not {value!r}.")
    return number


def one_of(name: str, value: Any, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ParameterError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value
