"""Steps that change each sample by itself. Some do so against a reference, which is learned from training rows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import suggestion
from widefit.matrix import Matrix, as_matrix
from widefit.matrix.scaling import centred, standardised
from widefit.tables import depth


class Step(NamedTuple):
    apply: Callable[[Matrix, Array], Matrix]  # to the rows, with the reference
    learn: Callable[[Matrix], Array] | None = None
    lowest: float = -np.inf  # the least value that it takes
    keeps_zeros: bool = False
    mixes_features: bool = True  # whether a feature's new value depends on other features
    removes_depth: bool = False


def _savgol(X: Matrix, settings: Array) -> Matrix:
    from scipy.signal import savgol_filter

    window, order, derivative = [*map(int, settings), *(11, 2, 0)[len(settings) :]]
    if not 0 <= derivative <= order:
        raise ValueError("the derivative must be from 0 to the order")
    return as_matrix(savgol_filter(X.dense(), window, order, derivative, axis=1))


def _log1p(cells: Array, _rows: Array, _features: Array) -> Array:
    return np.log1p(cells)


def _per_million(X: Matrix, _: Array) -> Matrix:
    totals = depth.totals_of(X)
    return depth.divided(X, np.where(totals > 0, totals, 1.0) / 1e6)


def _pseudocount(X: Matrix) -> Array:
    """Half the least amount that was detected."""
    cells = X.dense()
    return np.array([cells[cells > 0].min() / 2 if cells.any() else 1.0])


def _log_ratios(X: Matrix, pseudocount: Array) -> Matrix:
    return as_matrix(centred(np.log(np.maximum(X.dense(), pseudocount))))


def _scatter_corrected(X: Matrix, mean: Array) -> Matrix:
    """Each spectrum less its offset and over its slope, in a regression on the mean spectrum."""
    rows, shape = centred(X.dense()), centred(mean)
    slopes = rows @ shape / (shape @ shape or 1.0)
    return as_matrix(rows / np.where(slopes, slopes, 1.0)[:, None] + mean.mean())


_TINY = np.finfo(float).smallest_subnormal
_OF_COUNTS = partial(Step, lowest=0.0, keeps_zeros=True, removes_depth=True)
STEPS = {
    "snv": Step(lambda X, _: as_matrix(standardised(X.dense())), removes_depth=True),
    "msc": Step(_scatter_corrected, lambda X: X.standard[0] + X.origin, removes_depth=True),
    "savgol": Step(_savgol),
    "log": Step(lambda X, _: as_matrix(np.log(X.dense())), lowest=_TINY, mixes_features=False),
    "log1p": Step(lambda X, _: X.mapped(_log1p), lowest=np.nextafter(-1, 0), keeps_zeros=True, mixes_features=False),
    "cpm": _OF_COUNTS(_per_million),
    "clr": Step(_log_ratios, _pseudocount, lowest=0.0, removes_depth=True),
    "depth": _OF_COUNTS(lambda X, known: depth.divided(X, depth.size_factors(X, known)), depth.learn_reference),
    "thin": _OF_COUNTS(depth.thinned, partial(depth.learn_reference, shallow=True)),
}


def step_of(text: str) -> Step:
    name, _, settings = text.partition(":")
    if name not in STEPS or (settings and name != "savgol"):
        raise InputError(f"--preprocess has no step {text!r}. {suggestion(text, STEPS)}")
    return STEPS[name]


def _checked(text: str, X: Matrix, names: Array) -> Step:
    step = step_of(text)
    if step.lowest > -np.inf and (lows := X.range[0]).min(initial=1) < step.lowest:
        cure = "For counts with zeros, use log1p." if lows.min() == 0 else "Leave the step out, or put it first."
        if text in ("depth", "thin"):
            value = f"{names[lows.argmin()]!r} has {lows.min():g}"
            raise InputError(
                f"Counts cannot be negative, and {value}. If the features are not counts, give --assay other."
            )
        raise InputError(f"Cannot take {text} of {lows.min():g}, a value of {names[lows.argmin()]!r}. {cure}")
    return step


def learn_step(text: str, X: Matrix, names: Array) -> Array:
    learn = step_of(text).learn and _checked(text, X, names).learn
    return learn(X) if learn else np.zeros(0)


def apply_step(text: str, X: Matrix, names: Array, reference: Array) -> Matrix:
    step = _checked(text, X, names)
    if step is not STEPS["savgol"]:
        return step.apply(X, reference)
    try:
        return step.apply(X, np.array(text.split(":")[1:]))
    except ValueError as error:
        form = "Write savgol or savgol:WINDOW:ORDER:DERIVATIVE, as in savgol:11:2:1."
        raise InputError(f"Cannot apply {text!r} to {X.shape[1]} features: {error}. {form}") from error
