"""What every estimator shares: checked input, seeds, and importances as shares and ranks."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from widefit.errors import InputError, ParameterError, listing

Array = NDArray[Any]
Parts = list[tuple[float, Any]]
_NUMBER_TYPES = [np.float64, np.float32, np.int8, np.uint8, np.int64]


class Regressor(RegressorMixin, BaseEstimator):
    """A scikit-learn regressor that works in float64."""

    def _training_data(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[Array, Array, Array]:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_all_finite=False)
        return require_finite(X), np.array(y, dtype=np.float64), checked_weights(sample_weight, len(y))

    def _unchecked(self, X: Any) -> Array:
        """New data in their own number type, which may hold NaN."""
        plain = type(X) is np.ndarray and X.dtype == np.float64 and not hasattr(self, "feature_names_in_")
        if plain and X.shape[1:] == (getattr(self, "n_features_in_", None),) and len(X):
            return X  # The general check takes longer than most predictions.
        check_is_fitted(self)
        return validate_data(self, X, dtype=_NUMBER_TYPES, reset=False, ensure_all_finite=False)

    def _new_data(self, X: Any) -> Array:
        return require_finite(self._unchecked(X).astype(np.float64, copy=False))

    def parts(self) -> Parts:
        """The fitted model as weighted records of arrays, each with a `predict`. A saved model holds these."""
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        X = self._new_data(X)
        return np.sum([weight * part.predict(X) for weight, part in self.parts()], axis=0)

    def _columns(self, name: str, value: Any) -> Array:
        """The positions of the features that a parameter gives as positions, names or a mask."""
        given = np.atleast_1d([] if value is None else value)
        if given.dtype.kind in "OU":
            names = feature_names(self)
            if unknown := set(given.tolist()) - set(names):
                raise InputError(f"{name} names {listing(sorted(unknown))}, which X does not have.")
            return np.flatnonzero(np.isin(names, given))
        try:
            return np.unique(np.arange(self.n_features_in_)[given if len(given) else []])
        except IndexError as error:
            raise InputError(
                f"{name} must hold names or positions of the {self.n_features_in_} features: {error}"
            ) from error


def feature_names(model: Any) -> Array:
    """Those of the frame that a model was fitted to, or else x0, x1, ..."""
    if hasattr(model, "feature_names_in_"):
        return model.feature_names_in_
    return np.char.add("x", np.arange(model.n_features_in_).astype(str)).astype(object)


def require_finite(X: Array) -> Array:
    """A sum of squares reads the cells at the speed of memory, and is finite for all but bad or huge values."""
    if not (X.flags.forc and X.dtype.kind == "f" and math.isfinite(np.vdot(cells := X.ravel("K"), cells))):
        assert_all_finite(X, input_name="X")
    return X


def checked_weights(sample_weight: Any, n: int) -> Array:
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


def group_codes(groups: Any, n: int) -> Array | None:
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


def seed_from(random_state: Any) -> int:
    """An integer seed from anything scikit-learn accepts as random_state. None leaves NumPy's global state alone."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    return whole_number("random_state", random_state, 0)


def shares(scores: Array) -> Array:
    """Scores as non-negative shares that sum to 1, or all zero."""
    scores = np.maximum(scores, 0.0)
    total = scores.sum()
    return scores / total if total > 0 else scores


def ranking(importance: Array, seed: int = 0) -> Array:
    """The features with positive importance, best first. Ties, up to rounding, are broken at random."""
    order = np.random.default_rng(seed).permutation(len(importance))
    order = order[importance[order] > 0]
    return order[np.argsort(-importance[order].astype(np.float32), kind="stable")]
